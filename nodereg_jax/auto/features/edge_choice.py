"""Letting the labels choose what the edges' weights and directions mean.

Each reading of the edges is scored by a ridge regression's exact leave-one-out errors, on the
features and labels one step from the labelled nodes. The plain reading stands unless another is
clearly better.
"""

import dataclasses

import numpy as np
import scipy.sparse as sp
import scipy.sparse.csgraph

from nodereg_jax.adjacency import row_mean, with_weights
from nodereg_jax.auto.features.blocks import own_parts
from nodereg_jax.auto.features.edges import reweighted, without_loops_or_zeros
from nodereg_jax.auto.features.spec import FeatureSpec, Weights
from nodereg_jax.auto.features.transforms import FittingTransforms, UnitWeights
from nodereg_jax.auto.holdout import labelled_sample
from nodereg_jax.data import Dataset

_MIN_LABELS, _MAX_LABELS, _WIDTH = 20, 2000, 16
_MAX_NEIGHBORS, _MAX_CLASSES = 50_000, 50
_PENALTIES = (1.0, 10.0, 100.0)
# In standard errors. An undirected table lists its edges one way too, so direction needs more.
_WEIGHTS_MARGIN, _DIRECTION_MARGIN = 2.0, 3.0


def choose_edges(dataset: Dataset, spec: FeatureSpec, directed: bool | None) -> FeatureSpec:
  """Sets the spec's `weights`, `symmetrize` and `directed`. A `directed` of None is chosen too."""
  adjacency = without_loops_or_zeros(dataset.adjacency)
  has_weights = adjacency.nnz > 0 and np.ptp(adjacency.data) > 0
  has_direction = directed is not False and (adjacency != adjacency.T).nnz > 0
  weights: Weights = "given"
  is_directed = has_direction and bool(directed)
  is_open = has_direction and directed is None and _has_cycle(adjacency)
  if (has_weights or is_open) and np.sum(dataset.labels >= 0) >= _MIN_LABELS:
    probe = _Probe(dataset, spec, adjacency)
    if has_weights:
      others: tuple[Weights, ...] = ("ignored", "inverted")
      errors = {name: probe.errors(name, is_directed) for name in (weights, *others)}
      best = min(others, key=lambda name: errors[name].mean())
      weights = best if _advantage(errors[best], errors[weights]) > _WEIGHTS_MARGIN else weights
    if is_open:
      apart, together = probe.errors(weights, True), probe.errors(weights, False)
      is_directed = _advantage(apart, together) > _DIRECTION_MARGIN
  return dataclasses.replace(
    spec, weights=weights, directed=is_directed, symmetrize=not is_directed
  )


def _has_cycle(adjacency: sp.csr_array) -> bool:
  """Undirected edges are often listed from the earlier node to the later, which gives none.

  Their direction would then only tell the nodes' order in the file, which may follow the classes.
  """
  components, _ = scipy.sparse.csgraph.connected_components(adjacency, connection="strong")
  return components < adjacency.shape[0]


class _Probe:
  """The edges of a sample of the labelled nodes, and what lies at their other ends."""

  def __init__(self, dataset: Dataset, spec: FeatureSpec, adjacency: sp.csr_array) -> None:
    labels, labelled = dataset.labels, np.flatnonzero(dataset.labels >= 0)
    most = _MAX_NEIGHBORS * len(labels) // (2 * adjacency.nnz)
    nodes = labelled_sample(labels, int(np.clip(most, 300, _MAX_LABELS)))
    adjacency = with_weights(adjacency, UnitWeights.fit(adjacency.data).transform(adjacency.data))
    sides = adjacency[:, nodes].T.tocsr(), adjacency[nodes]
    near = np.unique(np.concatenate([nodes, *(side.indices for side in sides)]))
    self._sides, own = [side[:, near] for side in sides], np.searchsorted(near, nodes)

    narrow = dataclasses.replace(spec, own_width=_WIDTH, smoothed_width=_WIDTH)
    parts = own_parts(dataset.features[near], narrow, FittingTransforms()).values()
    largest = np.argsort(-np.bincount(labels[labelled]), kind="stable")[:_MAX_CLASSES]
    one_hot = (labels[near, None] == largest).astype(np.float32)
    features = np.hstack([one_hot[:, :0], *(part.shared for part in parts)])
    self._around = np.hstack([features, 3 * one_hot])
    self._own, self._targets = features[own], one_hot[own] - one_hot[own].mean(axis=0)

  def errors(self, weights: Weights, directed: bool) -> np.ndarray:
    """Each node's squared error, under the best penalty."""
    sides = self._sides if directed else [self._sides[0].maximum(self._sides[1])]
    columns = [self._own]
    for side in sides:
      side = with_weights(side, reweighted(side.data, weights))
      columns += [row_mean(side) @ self._around, np.log1p(side.sum(axis=1))[:, None]]
    x = np.hstack(columns, dtype=np.float64)
    vectors, values, _ = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)

    def left_out(penalty: float) -> np.ndarray:
      shrunk = vectors * (values**2 / (values**2 + penalty))
      leverage = np.sum(shrunk * vectors, axis=1, keepdims=True) + 1 / len(x)
      residuals = self._targets - shrunk @ (vectors.T @ self._targets)
      return np.sum((residuals / (1 - leverage)) ** 2, axis=1)

    return min(map(left_out, _PENALTIES), key=np.mean)


def _advantage(errors: np.ndarray, others: np.ndarray) -> float:
  """By how many standard errors the first are smaller; 0 if by under a hundredth."""
  gains = others - errors
  if gains.mean() <= 0.01 * others.mean():
    return 0.0
  return float(gains.mean() * len(gains) ** 0.5 / max(gains.std(), 1e-12))
