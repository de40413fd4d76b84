"""Generated graphs whose classes follow a known rule."""

import dataclasses

import numpy as np

from nodereg_jax.adjacency import undirected, without_self_loops
from nodereg_jax.data import Dataset
from nodereg_jax.data.dataset import binary_matrix


def block_graph(
  seed: int,
  *,
  nodes: int = 4000,
  classes: int = 5,
  width: int = 24,
  signal: float = 1.5,
  degree: int = 8,
  homophily: float = 0.05,
) -> Dataset:
  """Gaussian features. An edge stays in its class, goes to the next one, or (25%) goes anywhere."""
  rng = np.random.default_rng(seed)
  labels = rng.choice(classes, nodes, p=rng.dirichlet(np.full(classes, 8.0)))
  senders = rng.integers(nodes, size=nodes * degree // 2)
  draw = rng.random(len(senders))
  wanted = (labels[senders] + (draw >= homophily)) % classes
  members, sizes = np.argsort(labels), np.bincount(labels)
  receivers = members[(np.cumsum(sizes) - sizes)[wanted] + rng.integers(sizes[wanted])]
  receivers = np.where(draw > 0.75, rng.integers(nodes, size=len(senders)), receivers)
  centers = signal * rng.normal(size=(classes, width)) / max(width, 1) ** 0.5
  return _generated(centers[labels] + rng.normal(size=(nodes, width)), senders, receivers, labels)


def counting_graph(seed: int, nodes: int = 4000) -> Dataset:
  """The class is how many neighbours carry a flag: under two, two or three, or more."""
  rng = np.random.default_rng(seed)
  features = np.hstack([rng.random((nodes, 1)) < 0.3, rng.normal(size=(nodes, 7))])
  senders, receivers = rng.integers(nodes, size=(2, 4 * nodes))
  graph = _generated(features, senders, receivers, np.zeros(nodes))
  return dataclasses.replace(graph, labels=np.digitize(graph.adjacency @ features[:, 0], [2, 4]))


def rule_graph(seed: int, nodes: int = 4000) -> Dataset:
  """Thresholds on three of twenty skewed columns decide the class. The edges are random."""
  rng = np.random.default_rng(seed)
  x = rng.normal(size=(nodes, 20))
  labels = ((x[:, 0] > 0.3) ^ (x[:, 1] > -0.4)) * (1 + (x[:, 2] > 0.5))
  labels = np.where(rng.random(nodes) < 0.05, rng.integers(3, size=nodes), labels)
  senders, receivers = rng.integers(nodes, size=(2, 3 * nodes))
  return _generated(np.exp(x), senders, receivers, labels)


def _generated(
  features: np.ndarray, senders: np.ndarray, receivers: np.ndarray, labels: np.ndarray
) -> Dataset:
  adjacency = without_self_loops(undirected(binary_matrix(senders, receivers, (len(labels),) * 2)))
  return Dataset("generated", features.astype(np.float32), adjacency, labels, generated=True)
