import sys

import numpy as np
import pandas as pd
import pytest

from nodereg_jax.classifier import fit, load, save
from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import read_graph

NAME = "sentence-transformers/all-MiniLM-L6-v2"
ANIMALS = "dog cat horse rabbit tiger sheep monkey wolf deer lion goat zebra fox otter camel"
VEHICLES = "car truck bus tram bicycle tractor van taxi scooter lorry jeep moped sedan ferry jet"
NODES = pd.DataFrame({
  "id": range(30),
  "name": f"{ANIMALS} {VEHICLES}".split(),
  "label": ["animal"] * 7 + [None] * 8 + ["vehicle"] * 7 + [None] * 8,
})  # fmt: skip


@pytest.fixture(scope="module")
def sentence_model():
  return pytest.importorskip("sentence_transformers").SentenceTransformer(NAME)


def test_words_that_no_label_has_are_classified_by_their_meaning(sentence_model, tmp_path):
  steps = []
  result = fit(NODES, text_model=NAME, text_progress=lambda *step: steps.append(step))
  assert np.mean(result.predictions.labels == np.repeat(["animal", "vehicle"], 15)) > 0.9
  assert steps[-1] == (30, 30) and len(result.model.schema.text_model.revision) == 40
  save(result.model, tmp_path)
  assert (tmp_path / "model.msgpack").stat().st_size < 2**21  # The text model has 90 MB.
  later = load(tmp_path).predict(pd.DataFrame({"id": [0, 1], "name": ["kitten", "minibus"]}))
  assert later.labels.tolist() == ["animal", "vehicle"]


def test_a_model_in_a_folder_may_move_but_not_change(sentence_model, tmp_path):
  sentence_model.save(str(tmp_path / "first"))
  found = read_graph(NODES, reading=Reading(text_model=tmp_path / "first"))
  expected = sentence_model.encode(NODES.name.tolist(), normalize_embeddings=True)
  np.testing.assert_allclose(found.dataset.features[found.dataset.rows], expected, atol=1e-5)

  moved = Reading(text_model=(tmp_path / "first").rename(tmp_path / "second"))
  with pytest.raises(InputError, match="no folder.*text_model="):
    read_graph(NODES, schema=found.schema)
  again = read_graph(NODES, reading=moved, schema=found.schema)
  np.testing.assert_array_equal(again.dataset.features, found.dataset.features)

  pooling = tmp_path / "second/1_Pooling/config.json"
  pooling.write_text('{"word_embedding_dimension": 384, "pooling_mode": "max"}')
  with pytest.raises(InputError, match="not the text model that was used in training"):
    read_graph(NODES, reading=moved, schema=found.schema)


def test_a_folder_without_a_model_is_named(sentence_model, tmp_path):
  with pytest.raises(InputError, match="Cannot load the text model"):
    read_graph(NODES, reading=Reading(text_model=tmp_path))


def test_the_extra_is_needed_only_for_a_named_model_and_some_text(monkeypatch):
  monkeypatch.setitem(sys.modules, "sentence_transformers", None)
  assert read_graph(NODES).schema.text_model is None
  without_text = read_graph(NODES.drop(columns="name"), reading=Reading(text_model=NAME))
  assert "text model is unused" in without_text.warnings[0]
  with pytest.raises(InputError, match=r"pip install '.\[text\]'"):
    read_graph(NODES, reading=Reading(text_model=NAME))
