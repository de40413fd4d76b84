import numpy as np
import pandas as pd
import pytest

from nodereg_jax.classifier import fit, load, save
from nodereg_jax.classifier.leaks import find_leaks
from nodereg_jax.classifier.split import hide_test_labels
from nodereg_jax.config import Reading
from nodereg_jax.tables import read_graph
from tests.classifier.tables import CLASSES, assert_calibrated, colored

NODES, EDGES, TRUTH = colored()
CODES, IS_LABELLED = np.searchsorted(CLASSES, TRUTH), NODES.label.notna().to_numpy()
RNG = np.random.default_rng(0)
NOISE, WORDS = RNG.normal(size=600), RNG.choice([f"w{i}" for i in range(40)], (600, 4))
PROSE = np.array([" ".join(own) for own in WORDS], object)


def leaks_of(nodes, edges=EDGES):
  inputs = read_graph(nodes, edges, None, Reading(directed=True))
  dataset, test = hide_test_labels(inputs.dataset)
  return find_leaks(dataset, test.nodes, inputs.schema), dataset


CANNOT_CARRY_OVER = {
  "zero for the rest": np.where(IS_LABELLED, 50 * (1 + CODES) + 9 * NOISE, 0),
  "a default for the rest": np.where(IS_LABELLED, CODES + NOISE, -1),
  "a few strays": np.where(IS_LABELLED | (NODES.id % 50 == 0), 50 * (1 + CODES) + NOISE, 0),
  "only one class has it": np.where(IS_LABELLED & (CODES == 0), 100 + NOISE, 0),
  "blank for the rest": np.where(IS_LABELLED, CODES + NOISE, np.nan),
  "blank for one class": np.where(IS_LABELLED & (CODES == 1), np.nan, NOISE),
  "mostly blank for one class": np.where(
    (IS_LABELLED & (CODES == 1)) | (NODES.id % 100 == 0), np.nan, NOISE
  ),
  "a category blank for one class": np.where(IS_LABELLED & (CODES == 1), None, WORDS[:, 0]),
  "blank for one class, and at random for the rest": np.where(
    np.where(IS_LABELLED, CODES == 1, NODES.id % 3 == 0), np.nan, NOISE
  ),
  "a flag that others have at random": (IS_LABELLED & (CODES == 0)) | (NODES.id % 50 == 0),
  "noise for the rest": np.where(IS_LABELLED, CODES + NOISE / 9, 1 + NOISE),
  "a status": np.where(IS_LABELLED, "closed_" + TRUTH, "open"),
  "categories of their own": np.where(IS_LABELLED, "old_" + TRUTH, "new_" + WORDS[:, 0]),
  "another range": np.where(IS_LABELLED, CODES, 100) + NOISE,
  "earlier dates": pd.Timestamp("2020-01-01") + pd.to_timedelta(NODES.id, "D"),
}


@pytest.mark.parametrize("kind", CANNOT_CARRY_OVER)
def test_a_column_that_cannot_carry_over_is_left_out_and_named(kind):
  leaks, _ = leaks_of(NODES.assign(extra=CANNOT_CARRY_OVER[kind]))
  assert leaks.dropped_columns == ["extra"]
  assert len(leaks.warnings) == 1 and "'extra' was left out" in leaks.warnings[0]


def test_a_label_in_a_text_goes_and_the_other_words_stay():
  natural = np.where(NODES.id % 40 == 0, " red", "")
  leaks, dataset = leaks_of(
    NODES.assign(note=PROSE + np.where(IS_LABELLED, " is " + TRUTH, natural))
  )
  dropped = {name for name, kept in zip(dataset.column_names, leaks.kept, strict=True) if not kept}
  assert dropped == {"note: is", "note: blue", "note: green", "note: red"}
  assert "'note'" in leaks.warnings[0]


@pytest.mark.parametrize("copy", [CODES * 7.5 + NOISE / 9, "x" + TRUTH, PROSE + " " + TRUTH])
def test_a_column_that_restates_the_label_of_every_node_is_kept_and_named(copy):
  leaks, _ = leaks_of(NODES.assign(copy=copy))
  assert leaks.kept.all() and len(leaks.warnings) == 1 and "'copy' restates" in leaks.warnings[0]


def test_a_column_that_test_nodes_have_too_is_still_left_out():
  has_label = NODES.id < 450
  nodes = NODES.assign(
    label=np.where(has_label, TRUTH, None),
    split=np.where(IS_LABELLED, "train", "test"),
    extra=np.where(has_label, 1 + CODES + NOISE / 2, 0),
  )
  assert leaks_of(nodes)[0].dropped_columns == ["extra"]


@pytest.mark.parametrize("seed", range(8))
def test_good_columns_stay_when_a_rare_class_has_half_of_the_labels(seed):
  rng = np.random.default_rng(seed)
  is_rare = rng.random(600) < 0.1
  drawn = [rng.choice(np.flatnonzero(is_rare == own), 5 + 5 * seed, False) for own in (True, False)]
  nodes = pd.DataFrame({
    "id": range(600),
    "label": np.where(NODES.id.isin(np.concatenate(drawn)), is_rare.astype(str), None),
    "amount": np.exp(2 * is_rare + rng.normal(size=600)),
    "flag": rng.random(600) < np.where(is_rare, 0.8, 0.03),
    "claim": np.where(rng.random(600) < np.where(is_rare, 0.95, 0.005), NOISE, np.nan),
    "sparse": np.where(rng.random(600) < 0.3, NOISE, np.nan),
    "kind": WORDS[:, 0],
    "note": PROSE,
  })  # fmt: skip
  leaks, _ = leaks_of(nodes)
  assert leaks.kept.all() and not leaks.doubts


def test_a_decisive_column_stays_where_only_busy_nodes_are_labelled():
  """Bad nodes have fewer edges, so the quiet unlabelled ones would all look bad."""
  is_bad = np.where(IS_LABELLED, CODES == 0, NODES.id % 20 == 0)
  sources = np.repeat(range(150), np.where(is_bad[:150], 15, 40))
  edges = pd.DataFrame({"source": sources, "target": np.resize(RNG.permutation(150), len(sources))})
  edges = pd.concat([edges, pd.DataFrame({"source": range(150, 600), "target": CODES[150:]})])
  nodes = NODES[["id"]].assign(label=np.where(IS_LABELLED, is_bad, None), rating=NOISE - 9 * is_bad)
  assert leaks_of(nodes, edges)[0].kept.all()


def test_a_retired_category_that_follows_no_class_leaves_its_column_alone():
  plan = np.where(NODES.id < 24, "retired", np.where(NOISE > 0, "small", "large"))
  assert leaks_of(NODES.assign(plan=plan))[0].kept.all()


def test_a_node_that_links_one_classs_labels_is_named():
  marks = pd.DataFrame({"source": np.flatnonzero(IS_LABELLED & (CODES == 0)), "target": 599})
  leaks, _ = leaks_of(NODES, pd.concat([EDGES, marks]))
  assert leaks.kept.all() and "the edges to the node 599" in leaks.doubts[0].replace("'", "")


def test_an_edge_column_that_is_blank_for_one_classs_labels_is_left_out():
  edges = pd.concat([EDGES, EDGES[:600].assign(source=range(600))])
  is_blank = (IS_LABELLED & (CODES == 0))[edges.source]
  edges["amount"] = np.where(is_blank, np.nan, np.resize(NOISE, len(edges)))
  assert leaks_of(NODES, edges)[0].dropped_columns == ["amount of edges"]


def test_a_model_needs_no_column_that_was_left_out(tmp_path):
  text = PROSE + np.where(IS_LABELLED, " " + TRUTH, "")
  nodes = NODES.assign(extra=CANNOT_CARRY_OVER["zero for the rest"], note=text)
  result = fit(nodes, EDGES)
  assert_calibrated(result.predictions, TRUTH, ~IS_LABELLED, least=0.85)
  save(result.model, tmp_path)
  again = load(tmp_path).predict(nodes.drop(columns="extra"), EDGES)
  np.testing.assert_allclose(again.probabilities, result.predictions.probabilities, atol=1e-5)


def test_a_leak_in_an_array_is_left_out_too():
  x = np.column_stack([NODES.a, NODES.b, CANNOT_CARRY_OVER["zero for the rest"]])
  result = fit(x, None, np.where(IS_LABELLED, CODES, -1))
  assert "'feature 2' was left out" in result.summary["warnings"][0]
  assert_calibrated(result.model.predict(x), CODES, ~IS_LABELLED, least=0.6)
