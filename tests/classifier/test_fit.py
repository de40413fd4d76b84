import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from sklearn.metrics import f1_score

from nodereg_jax.auto.holdout import stratified_folds
from nodereg_jax.classifier import Fitting, fit, load, save
from nodereg_jax.errors import InputError
from tests.example_tables import make_tables
from tests.labelled_graphs import block_graph

NODES, EDGES, TRUTH = make_tables()


@pytest.fixture(scope="module")
def fitted():
  return fit(NODES, EDGES)


def test_mixed_columns_are_learned_and_scored(fitted):
  assert np.mean(fitted.predictions.labels[60:] == TRUTH[60:]) > 0.9
  kinds = {column.name: column.kind for column in fitted.model.schema.columns}
  assert kinds == {"born": "date", "home": "categorical", "note": "text", "weight_kg": "numeric"}
  held = fitted.summary["held_out"]
  low, high = held["intervals"]["accuracy"]
  assert low < held["scores"]["accuracy"] <= high
  assert held["majority"]["accuracy"] == pytest.approx(1 / 3)
  assert not {node["id"] for node in fitted.summary["label_next"]} & set(NODES.id[:60])


def test_the_order_of_rows_and_columns_changes_no_bit(fitted):
  shuffled = fit(NODES.sample(frac=1, random_state=0).iloc[:, ::-1], EDGES[::-1])
  expected = fitted.predictions.to_frame().set_index("id").loc[shuffled.predictions.ids]
  np.testing.assert_array_equal(shuffled.predictions.confidence, expected.confidence)


def test_a_saved_model_repeats_the_predictions(fitted, tmp_path):
  save(fitted.model, tmp_path)
  again = load(tmp_path).predict(NODES.drop(columns="label").iloc[:, ::-1], EDGES)
  np.testing.assert_allclose(again.probabilities, fitted.predictions.probabilities, atol=1e-5)
  np.testing.assert_allclose(again.embeddings, fitted.predictions.embeddings, atol=1e-4)


def test_a_new_node_with_an_unseen_category_follows_its_neighbours(fitted):
  nodes = pd.concat([NODES, pd.DataFrame({"id": ["new"], "home": ["castle"]})])
  edges = pd.concat([EDGES, pd.DataFrame({"source": "new", "target": NODES.id[1:20:3]})])
  predictions = fitted.model.predict(nodes, edges)
  assert predictions.labels[-1] == TRUTH[1] and "'home' is blank, or" in str(predictions.notes)


def test_another_graph_with_the_same_ids_gets_none_of_the_old_labels(fitted):
  nodes, edges, truth = make_tables(seed=1)
  renamed = dict(zip(nodes.id, np.roll(nodes.id, 1), strict=True))
  same_ids = fitted.model.predict(nodes.assign(id=nodes.id.map(renamed)), edges.map(renamed.get))
  new_ids = fitted.model.predict(nodes.assign(id="x" + nodes.id), "x" + edges)
  np.testing.assert_allclose(same_ids.probabilities, new_ids.probabilities, atol=1e-4)
  assert np.mean(new_ids.labels == truth) > 0.85


def test_a_missing_column_is_named(fitted):
  with pytest.raises(InputError, match="lacks a column.*'home'"):
    fitted.model.predict(NODES.drop(columns="home"), EDGES)


def test_random_labels_are_reported_as_chance():
  labels = NODES.label.copy()
  labels[:60] = np.random.default_rng(0).permutation(labels[:60])
  result = fit(NODES.assign(label=labels), EDGES)
  assert result.summary["held_out"]["intervals"]["accuracy"][0] < 1 / 3
  assert result.predictions.confidence[60:].mean() < 0.45
  assert "no better than always guessing" in result.summary["warnings"][-1]


def test_one_label_per_class_is_enough_to_predict_but_not_to_score():
  result = fit(NODES.assign(label=NODES.label.where(NODES.index < 3, "")), EDGES)
  assert result.summary["held_out"] is None and np.mean(result.predictions.labels == TRUTH) > 0.6


def test_a_separable_class_of_5_labels_is_found_among_2000():
  rng = np.random.default_rng(0)
  truth = (np.arange(3000) >= 2950).astype(int)
  features = rng.normal(size=(3000, 10)) + 7 * np.outer(truth, np.arange(10) == 3)
  known = np.where((np.arange(3000) < 2000) | (np.arange(3000) >= 2995), truth, -1)
  predicted = fit(features, None, known).predictions.labels
  assert f1_score(truth[known < 0], predicted[known < 0]) > 0.9


def test_a_heterophilous_graph_without_features_and_then_with_new_nodes():
  graph = block_graph(0, nodes=600, classes=3, width=0, degree=16, homophily=0)
  model = fit(
    None, graph.adjacency[:550, :550], np.where(np.arange(550) < 90, graph.labels[:550], -1)
  ).model
  is_right = model.predict(None, graph.adjacency).labels == graph.labels
  assert is_right[90:550].mean() > 0.7 and is_right[550:].mean() > 0.7  # Chance is 0.33.


def test_the_score_to_optimise_changes_the_decision_and_not_the_probabilities():
  rng = np.random.default_rng(0)
  truth = (rng.random(3000) < 0.15).astype(int)
  x, known = (
    rng.normal(size=(3000, 3)) + 0.7 * truth[:, None],
    np.where(np.arange(3000) < 450, truth, -1),
  )
  found = {
    score: fit(x, None, known, config=Fitting(optimize=score)).predictions
    for score in ("accuracy", None, "balanced_accuracy")
  }
  accurate, default, balanced = found.values()
  np.testing.assert_array_equal(accurate.probabilities, balanced.probabilities)
  assert accurate.labels.tolist() == accurate.probabilities.argmax(axis=1).tolist()
  assert accurate.labels.mean() < default.labels.mean() < balanced.labels.mean()
  assert default.probabilities[:, 1].mean() == pytest.approx(0.15, abs=0.04)
  assert f1_score(truth, default.labels) > f1_score(truth, accurate.labels)
  assert default.confidence.mean() == pytest.approx(np.mean(default.labels == truth), abs=0.04)


def test_a_named_method_replaces_the_portfolio(tmp_path):
  config = Fitting(method="reweight", regularizer="bound", settings={"backbone": "sage"})
  result = fit(NODES, EDGES, config=config, directed=True)
  assert [expert["name"] for expert in result.summary["experts"]] == ["reweight"]
  save(result.model, tmp_path)
  np.testing.assert_array_equal(
    load(tmp_path).predict(NODES, EDGES).labels, result.predictions.labels
  )
  assert np.mean(result.predictions.labels == TRUTH) > 0.75


@pytest.mark.parametrize("seed", range(5))
def test_every_fold_leaves_each_class_a_label(seed):
  rng = np.random.default_rng(seed)
  classes = rng.permutation(np.repeat([-1, 0, 1, 2, 3], [9, 1, 2, 3, 22]))
  folds = stratified_folds(classes, seed).folds
  assert (folds[classes <= 0] == -1).all() and np.ptp(np.bincount(folds[classes == 3])) <= 1
  assert all(set(classes[folds != fold]) == {-1, 0, 1, 2, 3} for fold in range(5))


@pytest.mark.parametrize("one_hot", [False, True])
def test_an_amount_among_many_categories_keeps_its_size(one_hot):
  rng = np.random.default_rng(0)
  amount = rng.integers(12_000, size=400) * (rng.random(400) < 0.6)
  nodes = pd.DataFrame({name: rng.choice([*"abcdefghijklmnopqrstuv"], 400) for name in "pqr"})
  nodes = (pd.get_dummies(nodes) if one_hot else nodes).assign(id=range(400), amount=amount)
  truth = np.where(amount > 5000, "large", "small")
  edges = pd.DataFrame(rng.integers(400, size=(800, 2)))
  result = fit(nodes.assign(label=np.where(nodes.id < 160, truth, "")), edges)
  assert np.mean(result.predictions.labels[160:] == truth[160:]) >= 0.97


def test_a_threshold_on_one_of_many_columns_is_found():
  x = np.random.default_rng(0).normal(size=(290, 140))
  truth = (abs(x[:, 0]) > 0.67).astype(int)
  predicted = fit(x, None, np.where(np.arange(290) < 190, truth, -1)).predictions.labels
  assert np.mean(predicted[190:] == truth[190:]) > 0.9


def test_the_only_column_is_kept_even_if_its_meaning_flips():
  rng, environments = np.random.default_rng(0), np.arange(200) % 2
  truth = rng.integers(2, size=200)
  x = 2 * (2 * truth - 1) * (2 * environments - 1) + rng.normal(size=200)
  summary = fit(x[:, None], None, truth, environments=environments).summary
  assert summary["shift"]["remedy"] == "keep every column"


def test_numpy_numbers_among_the_settings_are_saved_as_numbers(tmp_path):
  x, known = np.eye(4)[np.arange(40) % 4], np.arange(40) % 2
  config = Fitting(method="erm", settings={"hidden": np.int64(8), "epochs": np.int32(5)})
  result = fit(x, None, known, config=config)
  save(result.model, tmp_path)
  again = load(tmp_path).predict(x, None).probabilities
  np.testing.assert_allclose(again, result.predictions.probabilities, atol=1e-5)


def test_a_small_graph_trains_on_one_blas_thread_and_restores_the_rest():
  def threads():
    libraries = threadpoolctl.threadpool_info()
    return {own["num_threads"] for own in libraries if own["user_api"] == "blas"}

  x, seen = np.random.default_rng(0).normal(size=(40, 200)), set()
  with threadpoolctl.threadpool_limits(2, "blas"):
    before = threads()
    fit(x, None, np.arange(40) % 2, progress=lambda *_: seen.update(threads()))
    assert seen == {1} and threads() == before
