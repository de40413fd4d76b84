import dataclasses
import json

import numpy as np
import pytest
import scipy.special
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestCentroid

from nodereg_jax.auto import Overrides
from nodereg_jax.auto import experts as E
from nodereg_jax.auto.network_portfolio import named_network
from nodereg_jax.training import Callbacks
from tests.auto.graphs import features_of
from tests.graphs import assert_close
from tests.labelled_graphs import block_graph


def trained_logits(expert, graph, labels):
  (parameters,) = expert.fit(graph, [labels], 0, Callbacks())
  return expert.predict(graph, parameters, labels).logits


def tabular(num_classes):
  x, y = np.random.default_rng(0).normal(size=(400, 5)), np.arange(200) % num_classes
  x[:200, 0] += y
  return x.astype(np.float32), y  # As all blocks are. A bin's edge may be one of the values.


@pytest.mark.parametrize("num_classes, bins", [(2, 255), (4, 255), (2, 13)])
def test_stored_boosting_predicts_what_scikit_learn_does(num_classes, bins):
  (x, y), expert = tabular(num_classes), E.BoostedTrees("", "", rounds=10, bins=bins)
  options = {"max_leaf_nodes": 12, "min_samples_leaf": 5, "l2_regularization": 1.0}
  model = HistGradientBoostingClassifier(learning_rate=0.15, max_iter=10, max_bins=bins, **options)
  logits = expert.apply(expert.grow(x[:200], y, num_classes, 0), [x])
  assert_close(scipy.special.softmax(logits, axis=1), model.fit(x[:200], y).predict_proba(x))


def test_a_stored_forest_votes_as_scikit_learns_does():
  (x, y), expert = tabular(4), E.RandomForest("", "", trees=10)
  model = RandomForestClassifier(10, class_weight="balanced", random_state=0).fit(x[:200], y)
  logits = expert.apply(expert.grow(x[:200], y, 4, 0), [x[:, :2], x[:, 2:]])
  assert_close(logits, 2 * np.log(model.predict_proba(x) + 0.02))


def test_a_threshold_between_two_float32s_parts_them():
  low = np.nextafter(np.float32(1), 2, dtype=np.float32)  # Their midpoint rounds to the higher.
  y, expert = np.arange(40) % 2, E.BoostedTrees("", "", rounds=10)
  x = np.array([low, np.nextafter(low, 2, dtype=np.float32)])[y, None]
  assert expert.apply(expert.grow(x, y, 2, 0), [x]).argmax(axis=1).tolist() == y.tolist()


def test_without_self_training_the_linear_experts_are_scikit_learns():
  graph = features_of(block_graph(0, nodes=300, classes=3, width=6))
  x, truth = graph.block("own").astype(float), graph.dataset.labels
  nodes = np.concatenate([np.flatnonzero(truth == c)[:30] for c in range(3)])
  labels = np.where(np.isin(np.arange(300), nodes), truth, -1)
  means = E.ClassMeans("", "", ("own",), whitening=0, norm_power=0)
  expected = NearestCentroid().fit(x[nodes], truth[nodes]).predict(x)
  assert trained_logits(means, graph, labels).argmax(axis=1).tolist() == expected.tolist()

  # It scales its inputs to a total variance of 1, and its bias is a column of 0.3.
  x = np.hstack([x / x.var(axis=0).sum() ** 0.5, np.full((300, 1), 0.3)])
  model = LogisticRegression(C=1 / (0.01 * 90), fit_intercept=False, tol=1e-8)
  regression = E.SoftmaxRegression("", "", ("own",), decay=0.01, label_steps=300)
  found = scipy.special.softmax(trained_logits(regression, graph, labels), axis=1)
  assert_close(found, model.fit(x[nodes], truth[nodes]).predict_proba(x), 1e-3)


@pytest.mark.parametrize("kind", [E.ClassMeans, E.SoftmaxRegression])
def test_self_training_gains_from_the_unlabelled_nodes(kind):
  graph = features_of(block_graph(0, nodes=1500, classes=3, width=40, signal=2.5))
  truth, gains = graph.dataset.labels, []
  for start in (0, 3, 6):
    nodes = np.concatenate([np.flatnonzero(truth == c)[start : start + 3] for c in range(3)])
    labels = np.where(np.isin(np.arange(1500), nodes), truth, -1)
    alone, helped = (
      trained_logits(kind("", "", ("own",), rounds=r), graph, labels) for r in (0, 12)
    )
    gains.append(np.mean(helped.argmax(axis=1) == truth) - np.mean(alone.argmax(axis=1) == truth))
  assert np.mean(gains) > 0.05


@pytest.mark.parametrize(
  "expert",
  [
    E.WordRegression("words", ""),
    E.RowNetwork("rows", "", ("own", "labels"), settings={"epochs": 40, "normalization": "batch"}),
  ],
  ids=lambda expert: expert.name,
)
def test_an_expert_for_many_labels_learns_and_survives_its_description(expert, small_dataset):
  graph, truth = features_of(small_dataset), small_dataset.labels
  labels = np.where(np.arange(150) < 90, truth, -1)
  (parameters,) = expert.fit(graph, [labels], 0, Callbacks())
  again = E.expert_from(json.loads(json.dumps(E.describe_expert(expert))))
  logits = again.predict(graph, parameters, labels, np.arange(90, 150)).logits
  assert np.mean(logits.argmax(axis=1) == truth[90:]) > 0.7  # Chance is 0.33.


def test_a_network_predicts_with_the_class_counts_that_it_was_trained_on(small_dataset, task):
  known = np.full(150, -1)
  known[task.train.nodes] = task.train.classes
  graph = features_of(dataclasses.replace(small_dataset, labels=known), lean=True)
  overrides = Overrides({"epochs": 3, "backbone": "mlp"})
  plain, corrected = (named_network(graph, name, overrides) for name in ("erm", "pc_softmax"))
  (parameters,) = corrected.fit(graph, [known], 0, Callbacks())
  a, b = (own.predict(graph, parameters, 0 * known - 1).logits for own in (plain, corrected))
  assert_close(a - b, np.tile(np.log([8, 8, 2]), (150, 1)))
