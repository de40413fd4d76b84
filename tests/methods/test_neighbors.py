import dataclasses

import jax
import numpy as np
import pytest
import scipy.sparse as sp
import scipy.special
from sklearn.metrics.pairwise import cosine_similarity

from nodereg_jax import models
from nodereg_jax.errors import InputError
from nodereg_jax.graph import prepare, similarity, to_scipy
from nodereg_jax.methods import make_method
from nodereg_jax.methods.imbalance.neighborhoods import Neighborhoods
from nodereg_jax.methods.neighbors import (
  consistency_scores,
  context_features,
  neighbor_consistency,
  training_weights,
)
from nodereg_jax.methods.neighbors.deepwalk import random_walks, skip_gram_loss
from nodereg_jax.training import Labels, Run, Settings, default_settings, train
from tests.graphs import assert_close, awkward_graph, dense_matrix
from tests.methods.steps import edited_batch

QUICK = Settings(hidden=8, epochs=30, learning_rate=0.05)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("context", ["mean", "pagerank"])
def test_contexts_match_the_dense_series_without_the_node_itself(context, seed):
  graph, nodes = awkward_graph(seed, weighted=True), np.array([5, 0, 3, 23, 5])
  walk = dense_matrix(graph, "sum", self_loops=False) * (1 - np.eye(24))
  walk /= np.maximum(walk.sum(axis=1, keepdims=True), 1e-30)
  weights = (walk + (context == "pagerank") * 0.8 * walk @ walk) * (1 - np.eye(24))
  weights /= np.maximum(weights.sum(axis=1, keepdims=True), 1e-30)
  found = context_features(to_scipy(graph), graph.nodes, nodes, context=context, restart=0.2)
  assert_close(found, (weights @ graph.nodes)[nodes])


def test_scores_and_both_forms_of_the_weights():
  scores = consistency_scores([[0.7, 0.3], [0.1, 0.9], [0.4, 0.6]], [0, 0, 1])
  assert_close(scores, [0.7, -0.9, 0.6])
  z = 2 * np.array([0.7, -0.9, 0.6, 0]) + 0.5 * np.array([1, -1, 1, 0])
  padded, where = np.append(scores, [0, 9]), np.arange(5) < 4
  for form, f in {"sigmoid": scipy.special.expit(z), "softmax": np.exp(z)}.items():
    weigh = jax.jit(
      lambda a, form=form: training_weights(padded, alpha=a, beta=0.5, form=form, where=where)
    )
    assert_close(weigh(2.0), [*(f / f.mean()), 0])
    assert_close(weigh(-1e4).sum(), 4)


def test_wrong_labels_score_lowest_and_padding_scores_nothing(task, small_dataset):
  nodes, adjacency = np.arange(90), to_scipy(task.graph)
  classes = (small_dataset.labels[nodes] + (nodes < 9)) % 3
  scores = neighbor_consistency(
    adjacency, np.asarray(task.graph.nodes), Labels.of(nodes, classes).padded(99), 3
  )
  assert scores[:9].mean() < -0.3 and scores[9:90].mean() > 0.3
  assert not scores[90:].any() and not scores[:90][adjacency.sum(axis=0)[:90] == 0].any()


def test_nc_gnn_is_its_backbone_under_other_weights(task):
  def logits(method, **options):
    (result,) = train([Run(task, make_method(method, "nodereg", options), QUICK)])
    return result.logits

  plain = logits("erm")
  assert_close(logits("nc_gnn", **{"nc_gnn.alpha": 0, "nc_gnn.beta": 0}), plain)
  assert np.abs(logits("nc_gnn") - plain).max() > 1e-3


@pytest.mark.parametrize("names", ["nc_gnn+bim", "bim+nc_gnn", "renode+nc_gnn"])
def test_nc_gnn_multiplies_another_methods_weights(task, names):
  prepared = lambda name: make_method(name).prepare(task, np.random.default_rng(0)).train
  both, other = prepared(names), prepared(names.replace("nc_gnn", "").strip("+"))
  factors = both.unpadded().weights / other.unpadded().weights
  assert both.mask.shape == other.mask.shape and factors.std() > 0.01
  assert_close(factors.mean(), 1)


def test_drop_edge_keeps_its_share(task):
  weights = edited_batch(
    make_method("drop_edge", options={"drop_edge.keep": 0.3}), task
  ).graph.edges
  assert set(np.unique(weights)) == {0, 1} and abs(weights.mean() - 0.3) < 0.07


def test_walks_follow_edges_and_the_skip_gram_loss_matches_a_loop(task):
  adjacency = to_scipy(task.graph).toarray()
  walks = np.asarray(random_walks(jax.random.key(0), Neighborhoods.of(task.graph), 200, 6))
  here, there = walks[:, :-1], walks[:, 1:]
  assert np.all(np.where(adjacency.any(axis=0)[here], adjacency[there, here] > 0, here == there))

  centers, contexts, negatives = np.random.default_rng(0).normal(size=(3, 2, 5, 4))
  pairs = [
    np.logaddexp(0, -centers[w, i] @ contexts[w, j])
    for w, i, j in np.ndindex(2, 5, 5)
    for window in (1, 2, 3)
    if 0 < abs(i - j) <= window
  ]
  apart = np.logaddexp(0, centers @ negatives.transpose(0, 2, 1)).mean()
  assert_close(skip_gram_loss(centers, contexts, negatives, 3), np.mean(pairs) + 5 * apart)


def test_deepwalk_learns_without_features(task, small_dataset):
  nodes = np.arange(75, 150)
  blind = task.replace(
    graph=task.graph._replace(nodes=np.zeros((150, 1), np.float32)),
    train=Labels.of(nodes, small_dataset.labels[nodes]),
  )
  method = make_method("deepwalk", options={"deepwalk.length": 10, "deepwalk.share": 0.5})
  (result,) = train([Run(blind, method, Settings(**default_settings(method)))])
  assert result.score > 0.6


def test_similarities_in_chunks_match_scikit_learn(monkeypatch):
  monkeypatch.setattr(similarity, "_CELLS", 200)
  x = np.random.default_rng(0).normal(size=(31, 6))
  cosines = cosine_similarity(x) + np.diag(np.full(31, np.nan))
  nearest, farthest = similarity.extreme_similarities(x, 4, 2)
  np.testing.assert_array_equal(nearest.nodes, np.argsort(-cosines)[:, :4])
  assert_close(farthest.cosines, np.sort(cosines)[:, :2])


def test_simp_gcn_matches_its_dense_formula():
  graph, model = (
    awkward_graph(),
    models.SimPGCN(3, hidden=5, neighbors=4, gate_bias=1, self_weight=0.3),
  )
  variables = jax.jit(model.init)(jax.random.key(0), graph)
  cosines = cosine_similarity(graph.nodes) - 9 * np.eye(24)
  knn = np.maximum(cosines, 0) * (cosines >= np.sort(cosines)[:, -4:-3])
  knn /= np.sqrt(np.outer(knn.sum(axis=1), knn.sum(axis=1)))
  h = graph.nodes
  for p, f in zip(
    variables["params"].values(), (lambda x: np.maximum(x, 0), np.array), strict=True
  ):
    g, d = np.hsplit(h @ p["score_kernel"] + p["score_bias"], 2)
    g, branches = scipy.special.expit(g + 1), (dense_matrix(graph), knn, np.eye(24))
    a, b, c = (f(matrix @ h @ p["kernel"] + p["bias"]) for matrix in branches)
    h = g * a + (1 - g) * b + 0.3 * d * c
  for given in (graph, model.precompute(prepare(graph))):
    assert_close(jax.jit(model.apply)(variables, given).logits, h, 1e-4)


def test_simp_gcn_learns_with_dropped_edges_and_new_nodes(task):
  method = make_method("simp_gcn+ros+drop_edge")
  (result,) = train([Run(task, method, dataclasses.replace(QUICK, epochs=60))])
  assert result.score > 0.55


def test_a_class_between_two_others_on_one_axis_is_consistent():
  classes = np.arange(90) % 3
  ages = 20.0 * (1 + classes[:, None]) + np.random.default_rng(0).normal(size=(90, 1))
  rings = sp.csr_matrix(np.roll(np.eye(90), 3, axis=1))
  assert neighbor_consistency(rings, ages, Labels.of(range(90), classes), 3).min() > 0
  with pytest.raises(InputError, match="class 3"):
    neighbor_consistency(rings, ages, Labels.of(range(90), classes + 1), 3)
