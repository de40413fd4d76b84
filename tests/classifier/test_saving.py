import pathlib

import flax.serialization
import numpy as np
import pytest

from nodereg_jax.classifier import load
from nodereg_jax.classifier.saving import to_bytes
from nodereg_jax.errors import InputError

STORED = pathlib.Path(__file__).parent / "stored"


@pytest.mark.parametrize("folder", sorted(STORED.iterdir()), ids=lambda folder: folder.name)
def test_a_model_of_every_released_format_gives_its_predictions(folder):
  predictions = load(folder).predict(folder / "nodes.csv", folder / "edges.csv")
  expected = np.loadtxt(
    folder / "predictions.csv", delimiter=",", skiprows=1, usecols=(3, 4, 5), encoding="utf-8"
  )
  np.testing.assert_allclose(predictions.probabilities, expected, atol=1e-4)


def test_a_model_with_a_zeroed_block_anywhere_is_refused(tmp_path):
  content = to_bytes(load(STORED / "v3_defence"))
  for start in [*range(0, len(content) - 64, len(content) // 20), None]:
    damaged = bytearray(content)
    if start is not None:
      damaged[start : start + 64] = bytes(64)
    (tmp_path / "model.msgpack").write_bytes(damaged)
    if damaged == content:
      assert load(tmp_path).classes == load(STORED / "v3_defence").classes
    else:
      with pytest.raises(InputError, match="damaged"):
        load(tmp_path)


@pytest.mark.parametrize(
  "damage, message",
  [
    (lambda content: content[: len(content) // 2], "damaged"),
    (lambda content: b"id,label\n", "not a model"),
    (lambda content: flax.serialization.msgpack_serialize({"format_version": 99}), "version 99"),
  ],
)
def test_an_unreadable_model_gets_a_message(tmp_path, damage, message):
  (tmp_path / "model.msgpack").write_bytes(damage((STORED / "v1/model.msgpack").read_bytes()))
  with pytest.raises(InputError, match=message):
    load(tmp_path)
