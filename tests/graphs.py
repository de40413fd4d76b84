"""Awkward little graphs, and their dense float64 references."""

import jraph
import numpy as np


def awkward_graph(seed=0, *, weighted=False, nodes=24, width=12, density=1.0):
  """Directed, with a hub, duplicate edges, repeated self-loops and two isolated nodes."""
  rng = np.random.default_rng(seed)
  senders, receivers = rng.integers(nodes - 2, size=(2, 3 * nodes))
  others = np.arange(1, nodes - 2)
  senders = np.concatenate([senders, senders[:5], [3, 3, 4], others, 0 * others])
  receivers = np.concatenate([receivers, receivers[:5], [3, 3, 4], 0 * others, others])
  features = rng.normal(size=(nodes, width)) * (rng.random((nodes, width)) < density)
  return jraph.GraphsTuple(
    nodes=features.astype(np.float32),
    edges=rng.uniform(0.2, 2, len(senders)).astype(np.float32) if weighted else None,
    senders=senders,
    receivers=receivers,
    globals=None,
    n_node=np.array([nodes]),
    n_edge=np.array([len(senders)]),
  )


def dense_matrix(graph, normalization="symmetric", self_loops=True, reverse=False):
  """Receivers × senders, one edge at a time."""
  size = len(graph.nodes)
  weights = np.ones(len(graph.senders)) if graph.edges is None else np.asarray(graph.edges)
  matrix = np.eye(size) * self_loops
  ends = np.asarray(graph.senders), np.asarray(graph.receivers)
  for sender, receiver, weight in zip(*ends, weights, strict=True):
    if not (self_loops and sender == receiver):
      matrix[receiver, sender] += weight
    elif weight > 0:
      matrix[receiver, sender] = weight
  matrix = matrix.T if reverse else matrix
  degrees = matrix.sum(axis=1)
  inverse = np.divide(1, degrees, out=np.zeros(size), where=degrees > 0)
  scales = {"sum": 1, "mean": inverse[:, None], "symmetric": np.outer(inverse, inverse) ** 0.5}
  return matrix * scales[normalization]


def assert_close(actual, expected, tolerance=1e-5):
  np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
