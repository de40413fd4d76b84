import numpy as np
import pandas as pd
import pytest

from nodereg_jax.classifier import fit, load, save
from tests.classifier.tables import CLASSES, accuracy_and_confidence, assert_calibrated, colored

SIZE = 1200
NODES, EDGES, TRUTH = colored(size=SIZE, labels=300)
SHAPES = np.where(np.random.default_rng(0).random(SIZE) < 0.7, TRUTH, np.roll(TRUTH, 1))
NODES["shape"] = pd.Series(SHAPES).map({"blue": "cube", "green": "ball", "red": "cone"})
UNLABELLED = np.arange(SIZE) >= 300


@pytest.fixture(scope="module")
def model(tmp_path_factory):
  folder = tmp_path_factory.mktemp("model")
  save(fit(NODES, EDGES).model, folder)
  return load(folder)


def renamed(nodes, edges):
  return nodes.assign(id=nodes.id + 10_000), edges + 10_000


def test_the_training_graph_and_a_grown_one_use_the_labels_and_need_no_note(model):
  grown = pd.concat([NODES, NODES[-100:].assign(id=range(SIZE, SIZE + 100))])
  links = pd.DataFrame({"source": np.arange(600) // 6 + SIZE, "target": EDGES.source[:600]})
  aged = NODES.assign(a=NODES.a + 0.1)
  for nodes, edges in ((NODES, EDGES), (grown, pd.concat([EDGES, links])), (aged, EDGES)):
    predictions = model.predict(nodes, edges)
    assert not predictions.notes and predictions.was_trained_on.sum() == 300


def test_new_nodes_without_edges_get_the_confidence_that_their_features_earn(model):
  new = NODES[UNLABELLED].assign(id=NODES.id + 10_000)
  predictions = model.predict(pd.concat([NODES, new]), EDGES)
  truth = np.append(TRUTH, TRUTH[UNLABELLED])
  assert_calibrated(predictions, truth, slice(SIZE, None), least=0.8)
  assert "900 of 2,100 nodes have no edges" in predictions.notes[0]


def test_the_same_ids_and_edges_on_another_day_get_no_old_label(model):
  # Each class becomes the next, and takes on that one's values.
  truth = CLASSES[(np.searchsorted(CLASSES, TRUTH) + 1) % 3]
  donors = [np.flatnonzero(name == TRUTH)[index % 300] for index, name in enumerate(truth)]
  nodes = NODES.iloc[donors].assign(id=range(SIZE))
  predictions = model.predict(nodes, EDGES)
  assert not predictions.was_trained_on.any() and "values have changed" in predictions.notes[0]
  expected = model.predict(*renamed(nodes, EDGES))
  assert abs(predictions.probabilities - expected.probabilities).mean() < 1e-3
  assert_calibrated(predictions, truth, slice(None), least=0.9)


def test_other_units_are_converted_where_the_same_nodes_show_them(model):
  predictions = model.predict(NODES.assign(a=NODES.a / 100 - 3), EDGES)
  expected = model.predict(NODES, EDGES)
  np.testing.assert_allclose(predictions.probabilities, expected.probabilities, atol=1e-3)
  assert "'a' is in other units" in predictions.notes[0]
  rounded = model.predict(NODES.assign(a=np.exp(NODES.a + 5).round()), EDGES)
  assert np.mean(rounded.labels == expected.labels) > 0.99 and "'a' is in" in rounded.notes[0]


def test_new_values_that_still_go_with_the_labels_are_the_same_day(model):
  remeasured = NODES.groupby(TRUTH)[["a", "b"]].transform(lambda x: np.roll(x, 1))
  predictions = model.predict(NODES.assign(**remeasured), EDGES)
  assert predictions.was_trained_on.sum() == 300 and not predictions.notes


def test_a_refreshed_noise_column_is_no_other_day_and_a_known_blank_keeps_its_meaning():
  nodes, edges, truth = colored(signal=0)
  nodes["b"] = nodes.b.where((truth != "red") | (nodes.id % 5 == 0))
  model = fit(nodes, edges).model
  assert model.predict(nodes.assign(a=np.roll(nodes.a, 1)), edges).was_trained_on.sum() == 150
  alone = model.predict(pd.DataFrame({"id": [-1], "a": [0.0], "b": [np.nan]}), edges[:0])
  assert alone.labels[0] == "red" and alone.confidence[0] > 0.8


def test_new_nodes_with_one_edge_are_less_sure():
  nodes, edges, truth = colored(size=1000, labels=250, signal=0.3, homophily=0.6, degree=20)
  is_old = (edges < 600).all(axis=1)
  first_edges = edges[(edges.source >= 600) & (edges.target < 600)].drop_duplicates("source")
  model = fit(nodes[:600], edges[is_old]).model
  predictions = model.predict(nodes, pd.concat([edges[is_old], first_edges]))
  accuracy, confidence = accuracy_and_confidence(predictions, truth, slice(600, None))
  assert accuracy > 0.65 and -0.1 < confidence - accuracy < 0.03
  assert "fewer edges" in predictions.notes[-1]


@pytest.mark.parametrize(
  ("column", "values", "problem"),
  [
    ("a", 100 * NODES.a + 500, "far outside"),
    ("a", NODES.a / 1000, "distributed far"),
    ("b", NODES.b.where(NODES.id % 3 > 0, -999), "far outside"),
    ("a", NODES.a.where(NODES.id % 2 > 0), "blank"),
    ("shape", NODES["shape"].where(NODES.id % 2 > 0, "star"), "blank, or has a value never seen"),
  ],
)
def test_unfamiliar_values_count_as_unknown(model, column, values, problem):
  has_edges = problem != "blank"
  nodes, edges = renamed(NODES.assign(**{column: values}), EDGES if has_edges else EDGES[:0])
  predictions = model.predict(nodes, edges)
  assert_calibrated(predictions, TRUTH, (values != NODES[column]).to_numpy(), least=0.6)
  assert f"'{column}' is {problem}" in predictions.notes[-1]


def test_part_of_the_graph_is_recognised_and_the_rest_asked_for():
  is_new = lambda ids: ids >= SIZE - 200
  touches = is_new(EDGES.source) | is_new(EDGES.target)
  nodes = NODES.drop(columns="shape")
  model = fit(nodes[~is_new(nodes.id)], EDGES[~touches]).model
  part = nodes[nodes.id.isin(EDGES[touches].to_numpy().ravel()) | is_new(nodes.id)]
  predictions = model.predict(part, EDGES[touches])
  assert "only part of the training graph" in predictions.notes[0]
  assert "Pass all the training nodes and edges" in predictions.notes[0]
  assert not predictions.is_like_held_out
  assert predictions.was_trained_on.tolist() == part.label.notna().tolist()
  assert_calibrated(predictions, TRUTH[part.id], is_new(part.id).to_numpy(), least=0.8)


@pytest.mark.parametrize("copy_differs_in", ["a column", "everything a little"])
def test_duplicated_nodes_do_not_predict_each_others_random_labels(copy_differs_in):
  nodes, edges, truth = colored(size=400, labels=150, signal=0, homophily=0)
  copies = nodes.assign(id=nodes.id + 400)
  if copy_differs_in == "a column":
    copies["b"] += 0.01
  both = [edges + shift for shift in ([0, 0], [400, 400], [0, 400], [400, 0])]
  if copy_differs_in == "everything a little":
    copies[["a", "b"]] += np.random.default_rng(0).normal(0, 0.003, (400, 2))
    both = [own.sample(frac=0.7, random_state=index) for index, own in enumerate(both)]
  result = fit(pd.concat([nodes, copies]), pd.concat(both))
  assert result.summary["held_out"]["scores"]["accuracy"] < 0.45
  assert result.held_out.groupby(result.held_out.id % 400).fold.nunique().mean() < 1.1
  assert_calibrated(result.predictions, np.tile(truth, 2), np.tile(nodes.label.isna(), 2))
  assert "duplicates" in str(result.summary["warnings"])


def test_components_without_a_label_are_scored_as_they_are_predicted():
  rng, household = np.random.default_rng(0), np.arange(1600) // 8
  truth = rng.integers(3, size=200)[household]
  x = rng.normal(size=(1600, 3)) + rng.normal(size=(200, 3))[household] + np.eye(3)[truth] / 2
  edges = np.array([(i, 8 * (i // 8) + (i + step) % 8) for i in range(1600) for step in (1, 2)])
  is_labelled = (household < 100) & (np.arange(1600) % 8 < 5)
  result = fit(x, edges, np.where(is_labelled, truth, -1))
  accuracy, confidence = accuracy_and_confidence(result.predictions, truth, ~is_labelled)
  low, high = result.summary["held_out"]["intervals"]["accuracy"]
  assert low <= accuracy <= high < 0.8 and abs(confidence - accuracy) < 0.06
