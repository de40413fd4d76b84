"""The methods that add nodes, against slow NumPy versions."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special

from nodereg_jax.graph import build_graph
from nodereg_jax.methods.imbalance.bat import BAT
from nodereg_jax.methods.imbalance.graph_smote import GraphSMOTE, reconstruction_error
from nodereg_jax.methods.imbalance.graphsha import GraphSHA
from nodereg_jax.methods.imbalance.neighborhoods import Neighborhoods
from nodereg_jax.methods.imbalance.oversampling import ROS, SMOTE
from nodereg_jax.methods.imbalance.synthesis import draw
from nodereg_jax.training import Batch, Labels
from tests.graphs import assert_close, dense_matrix
from tests.methods.steps import edited_batch, make_step

KEY = jax.random.key(0)


def edges_of(graph):
  return dense_matrix(graph, "sum", self_loops=False)


@pytest.fixture(scope="module")
def scarce(task):
  """8, 3 and 1 labels, then padding."""
  kept = np.concatenate(
    [np.flatnonzero(task.train.classes == c)[-n:] for c, n in enumerate([8, 3, 1])]
  )
  return task.replace(train=jax.tree.map(lambda x: x[kept], task.train).padded(15))


SOURCES = [8, 9, 10, 8, 9] + [11] * 7


def nearest(x):
  """Each of SOURCES' closest other label of its class."""
  peers = {8: [9, 10], 9: [8, 10], 10: [8, 9], 11: [11]}
  return [min(peers[s], key=lambda t: np.linalg.norm(x[s] - x[t])) for s in SOURCES]


def test_draws_follow_the_weights_within_a_range():
  weights, rows = jnp.array([[0.0, 1, 3, 0], [2, 0, 1, 1]]), jnp.arange(40_000) % 2
  drawn = np.asarray(jax.jit(draw)(KEY, weights, rows, (rows, 4 + 0 * rows)))
  for row, expected in enumerate([[0, 0.25, 0.75, 0], [0, 0, 0.5, 0.5]]):
    shares = np.bincount(drawn[row::2], minlength=4) / 20_000
    np.testing.assert_allclose(shares, expected, rtol=0.05)


def test_neighbours_come_from_the_blend_of_two_lists_and_a_hub_is_sampled_evenly():
  # Node 0 has neighbours 2 and 3, node 1 has 3, 4 and 5, node 6 has 100, and the rest have one.
  senders = [2, 3, 3, 4, 5, *range(100, 200), *[0] * 993]
  hoods = Neighborhoods.of(
    build_graph(np.ones((1000, 1)), senders, [0, 0, 1, 1, 1, *[6] * 100, *range(7, 1000)])
  )
  zeros = jnp.zeros(20_000, int)

  @jax.jit
  def run():
    blend = hoods.blend(KEY, zeros, zeros + 1, zeros + 0.7)
    return hoods.draw(KEY, zeros, *blend, False), hoods.lists(KEY, zeros + 6)

  (drawn, used), lists = jax.device_get(run())
  shares = np.bincount(drawn[used > 0]) / 20_000
  np.testing.assert_allclose(shares, [0, 0, 0.35, 0.45, 0.1, 0.1], atol=0.015)
  assert lists.shape[1] == 16 and (np.diff(lists) > 0).all()
  np.testing.assert_allclose(np.bincount(lists.ravel() - 100) / 20_000, [0.16] * 100, atol=0.015)


@pytest.mark.parametrize("edges", ["incoming", "both"])
def test_ros_copies_nodes_with_their_edges(scarce, edges):
  batch, nodes = edited_batch(ROS(edges=edges), scarce), scarce.train.nodes[SOURCES]
  old = edges_of(scarce.graph)
  expected = np.block([[old, old[:, nodes] * (edges == "both")], [old[nodes], np.zeros((12, 12))]])
  assert_close(edges_of(batch.graph), expected)
  assert_close(batch.graph.nodes[150:], np.asarray(scarce.graph.nodes)[nodes])
  assert batch.labels.counts(3).tolist() == [8, 8, 8]


def test_smote_mixes_each_source_with_its_nearest_peer_once(scarce):
  method, x = SMOTE(), np.asarray(scarce.graph.nodes)[scarce.train.nodes]
  kept = method.observe(None, {}, make_step(method, scarce))
  shares = np.asarray(kept["partner_shares"])
  assert len(np.unique(shares)) == 12 and shares.min() > 0 and shares.max() < 1
  for batch in (edited_batch(method, scarce), edited_batch(method, scarce, 7, seed=1, **kept)):
    assert_close(batch.graph.nodes[150:], x[SOURCES] + shares * (x[nearest(x)] - x[SOURCES]))


@pytest.mark.parametrize("edges", ["threshold", "soft"])
def test_graph_smote_links_new_nodes_to_their_parents_accepted_neighbours(scarce, edges):
  rng, method = np.random.default_rng(0), GraphSMOTE(edges=edges)
  hidden, decoder = rng.normal(size=(150, 4)), rng.normal(size=(4, 4))
  step = make_step(method, scarce, params={"edge_decoder": decoder})
  step.state["neighborhoods"] = step.state["neighborhoods"].replace(width=64)
  start = Batch(scarce.graph, step.task.train, KEY)
  batch, grown = jax.jit(lambda h: method.oversample(step, start, h))(hidden)
  nodes, new = scarce.train.nodes, np.asarray(grown[150:])
  first, second = nodes[SOURCES], nodes[nearest(hidden[nodes])]
  lengths = [np.linalg.norm(hidden[end] - new, axis=1) for end in (first, second)]
  assert_close(sum(lengths), np.linalg.norm(hidden[first] - hidden[second], axis=1))
  scores, old = scipy.special.expit(new @ decoder @ (hidden @ decoder).T), edges_of(scarce.graph)
  expected = np.maximum(old[first], old[second]) * (scores if edges == "soft" else scores >= 0.5)
  assert_close(edges_of(batch.graph), np.block([[old, expected.T], [expected, np.zeros((12, 12))]]))


def test_graph_smotes_sampled_reconstruction_error_is_unbiased(task):
  rng = np.random.default_rng(0)
  hidden, decoder = jnp.asarray(rng.normal(size=(150, 4)) + 0.5), rng.normal(size=(4, 4))
  scores, linked = (
    scipy.special.expit(hidden @ decoder @ (hidden @ decoder).T),
    edges_of(task.graph) > 0,
  )
  exact = np.sum((scores[linked] - 1) ** 2) + linked.sum() * np.mean(scores[~linked] ** 2)
  estimate = jax.jit(jax.vmap(lambda key: reconstruction_error(key, task, decoder, hidden)))
  assert estimate(jax.random.split(KEY, 400)).mean() == pytest.approx(exact, rel=0.01)


def test_graphsha_draws_hard_sources_and_targets_that_resemble_them(scarce):
  logits, y = 3 * np.random.default_rng(0).normal(size=(15, 3)), scarce.train.classes[:12]
  p, expected = scipy.special.softmax(logits[:12] / 2, axis=1), np.zeros((15, 15))
  for s in np.flatnonzero(y == 1):
    for t in np.flatnonzero(y != 1):
      source = (1 - p[s, 1]) / np.sum(1 - p[y == 1, 1])
      expected[s, t] = source * p[s, y[t]] / (1 - p[s, 1]) * p[t, 1] / p[y == y[t], 1].sum()
  pairs = jax.jit(GraphSHA().hard_pairs)(KEY, scarce, jnp.ones(40_000, int), logits)
  shares = np.bincount(15 * pairs[0] + pairs[1], minlength=225).reshape(15, 15) / 40_000
  np.testing.assert_allclose(shares, expected, atol=0.007)
  assert not shares[expected == 0].any()


def test_graphsha_fills_to_the_mean_with_edges_from_pagerank(scarce):
  method, node = GraphSHA(), scarce.train.nodes[11]
  ranks = 0.05 * np.linalg.inv(np.eye(150) - 0.95 * dense_matrix(scarce.graph))[node]
  nearby, found = (table[11] for table in method.init_state(scarce)["pageranks"])
  assert_close(found, np.sort(ranks)[::-1][:128], 1e-4)
  assert_close(found, ranks[nearby], 1e-4)
  batch, x = edited_batch(method, scarce, 5), np.asarray(scarce.graph.nodes)
  assert batch.labels.counts(3).tolist() == [8, 4, 4]
  incoming = edges_of(batch.graph)[151:]
  assert incoming.any() and set(np.nonzero(incoming)[1]) <= set(nearby)
  assert incoming.sum(axis=1).max() <= edges_of(scarce.graph)[node].sum()
  gaps = np.abs(np.asarray(batch.graph.nodes)[151:, None] - x[scarce.train.nodes[:11]])
  assert gaps.max(axis=2).min(axis=1).max() < 0.1  # Nearly a node of another class.


@pytest.mark.parametrize("order", [0, 1])
def test_bat_links_risky_nodes_to_virtual_class_means(task, order):
  method, logits = BAT(order=order), 2 * np.random.default_rng(0).normal(size=(150, 3))
  p, old = scipy.special.softmax(logits, axis=1), edges_of(task.graph)
  y, u, expected = p.argmax(axis=1), 1 - p.max(axis=1), np.zeros((150, 3))
  y[task.train.nodes] = task.train.classes
  for v in range(150):
    risk = max(0, u[v] - u[y == y[v]].mean()) * [8, 8, 2][y[v]] / 8
    others = np.bincount(y[old[v] > 0], minlength=3).astype(float) if order else p[v].copy()
    others[y[v]] = 0
    expected[v] = risk * others / (others.sum() or 1)
  step = make_step(method, task, logits=logits)

  def edited(key):
    batch = method.inputs(
      Batch(task.graph, step.task.train, key), dataclasses.replace(step, key=key)
    )
    graph = batch.graph
    matrix = jnp.zeros((153, 153)).at[graph.receivers, graph.senders].add(graph.edges)
    return matrix[:150, 150:], matrix[150:, :150].T, graph.nodes[150:], batch.labels.counts(3)

  into, out_of, means, counts = jax.jit(jax.vmap(edited))(jax.random.split(KEY, 1000))
  assert (into == out_of).all() and not into[:, expected == 0].any()
  np.testing.assert_allclose(into.mean(axis=0), expected, atol=0.05)
  assert into.mean(axis=0).sum() == pytest.approx(expected.sum(), rel=0.05)
  assert_close(means[0], [np.asarray(task.graph.nodes)[y == c].mean(axis=0) for c in range(3)])
  assert counts[0].tolist() == [9, 9, 3]


@pytest.mark.parametrize("method", [SMOTE(), GraphSHA()])
def test_balanced_labels_get_no_new_nodes(task, method):
  balanced = task.replace(train=Labels.of([0, 1, 2], [0, 1, 2]))
  assert len(edited_batch(method, balanced).graph.nodes) == 150
