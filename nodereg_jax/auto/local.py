"""Predicting some nodes again with other features, on no more than their neighbourhood."""

import numpy as np
import scipy.sparse as sp

from nodereg_jax.auto.ensemble import Ensemble
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.features.transforms import Matrix

_STEPS = 3


class LocalModel:
  """An ensemble on the subgraph around some nodes.

  Edges that leave the subgraph are lost, so its own logits are only near the whole graph's. Their
  changes are nearer still, and `logits` adds those to the whole graph's.

  Attributes:
    nodes: The subgraph's, in ascending order.
    rows: The targets' positions among them.
    graph: Its blocks.
    labels: Its nodes' labels, as far as the model knows them.
    situations: Its nodes' situations in the whole graph.
  """

  def __init__(
    self,
    ensemble: Ensemble,
    graph: GraphFeatures,
    labels: np.ndarray,
    situations: np.ndarray,
    targets: np.ndarray,
    logits: np.ndarray,
    most_nodes: int,
  ) -> None:
    """`logits` are the targets' on the whole graph."""
    self.nodes = neighborhood(graph.edges().undirected, targets, most_nodes)
    self.rows = np.searchsorted(self.nodes, targets)
    self.graph = graph if len(self.nodes) == len(labels) else graph.subgraph(self.nodes)
    self.labels, self.situations = labels[self.nodes], situations[self.nodes]
    self._ensemble, self._correction = ensemble, np.zeros_like(logits)
    if self.graph is not graph:
      self._correction = logits - self._own_logits(self.graph)

  @property
  def features(self) -> Matrix:
    return self.graph.dataset.features

  def logits(self, features: Matrix) -> np.ndarray:
    """The targets' logits, if the subgraph's nodes had these features."""
    return self._own_logits(self.graph.with_features(features)) + self._correction

  def _own_logits(self, graph: GraphFeatures) -> np.ndarray:
    return self._ensemble.logits(graph, self.labels, self.situations, self.rows)


def neighborhood(undirected: sp.csr_array, targets: np.ndarray, most: int) -> np.ndarray:
  """The targets, and up to `most` nodes in all the ones that a short walk from them visits most."""
  if undirected.shape[0] <= most:
    return np.arange(undirected.shape[0])
  return np.sort(nearest(undirected, targets, most))


def nearest(undirected: sp.csr_array, targets: np.ndarray, most: int) -> np.ndarray:
  """As `neighborhood`, with the most visited first, and never a node that no such walk reaches."""
  degrees = np.maximum(undirected.sum(axis=1), 1e-30)
  mass, visits = np.zeros((2, len(degrees)))
  mass[targets] = 1
  for step in range(_STEPS):
    sources = np.flatnonzero(mass)
    mass = (mass[sources] / degrees[sources]) @ undirected[sources]
    visits += mass / 4**step
  visits[targets] = np.inf
  # A hub's neighbours tie, and those with the first ids are no fair sample of them.
  visited = np.random.default_rng(0).permutation(np.flatnonzero(visits))
  return visited[np.argsort(-visits[visited], kind="stable")[: max(most, len(targets))]]
