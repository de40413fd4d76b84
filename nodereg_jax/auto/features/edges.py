"""A graph's edges in the forms that features and experts use, each computed once."""

import functools

import numpy as np
import scipy.sparse as sp

from nodereg_jax import adjacency as matrices
from nodereg_jax.auto.features.spec import FeatureSpec, Weights
from nodereg_jax.auto.features.transforms import Transforms, UnitWeights

Nodes = np.ndarray | slice
ALL = slice(None)


class Edges:
  """All of a graph's edges, or those of one relation.

  Attributes:
    adjacency: `[u, v]` is the weight of the edge from u to v. It has no self-loops.
    undirected: Its symmetric form.
    directions: Matrices that sum over a node's neighbours: one, or senders and receivers apart.
  """

  def __init__(
    self, adjacency: sp.csr_array, spec: FeatureSpec, transforms: Transforms, name: str = "weight"
  ) -> None:
    adjacency = without_loops_or_zeros(adjacency)
    if spec.symmetrize:  # First, so that it is all the same whether the reader has done it.
      adjacency = matrices.undirected(adjacency)
    weights = reweighted(transforms.apply(UnitWeights, name, adjacency.data), spec.weights)
    adjacency = matrices.with_weights(adjacency, weights)
    self.undirected = adjacency if spec.symmetrize else matrices.undirected(adjacency)
    is_symmetric = spec.symmetrize or not (adjacency != self.undirected).nnz
    self.adjacency = self.undirected if is_symmetric else adjacency
    self.directions = [self.undirected]
    if spec.directed:
      self.directions = [self.adjacency.T.tocsr(), self.adjacency]

  @functools.cached_property
  def mean(self) -> sp.csr_array:
    """Averages over a node's neighbours."""
    return matrices.row_mean(self.undirected)

  @functools.cached_property
  def smoother(self) -> sp.csr_array:
    """A GCN's normalised adjacency."""
    return matrices.normalized(matrices.with_loops(self.undirected))

  @functools.cached_property
  def walk(self) -> sp.csr_array:
    """Averages over a node and its neighbours."""
    return matrices.row_mean(matrices.with_loops(self.undirected))

  def two_step_means(self, x: np.ndarray, nodes: Nodes = ALL) -> np.ndarray:
    """The average of `x` after two steps of `walk` from some nodes."""
    return matrices.product(_rows(self.walk, nodes), matrices.product(self.walk, x))

  def label_context(self, one_hot: np.ndarray, nodes: Nodes = ALL) -> np.ndarray:
    """The classes one and two steps from some nodes, never counting a node's own label."""
    labels = sp.csr_array(one_hot)
    two_steps = matrices.product(_rows(self.mean, nodes), (self.mean @ labels).toarray())
    two_steps -= self._returning[nodes, None] * one_hot[nodes]
    two_steps[two_steps < 1e-6] = 0  # The subtraction's rounding error would reveal the label.
    counts = [(_rows(direction, nodes) @ labels).toarray() for direction in self.directions]
    shares = [x / (x.sum(axis=1, keepdims=True) + 0.05) for x in (*counts, two_steps)]
    return np.hstack([2 * x for x in shares] + [np.log1p(x) / 2 for x in counts], dtype=np.float32)

  @property
  def context_columns(self) -> int:
    """Those of `label_context`, for each class."""
    return 2 * len(self.directions) + 1

  @functools.cached_property
  def _returning(self) -> np.ndarray:
    """The chance of being back after two steps of `mean`."""
    degrees = np.maximum(self.undirected.sum(axis=1), 1e-30)
    return matrices.with_weights(self.mean, self.mean.data * self.undirected.data) @ (1 / degrees)


def without_loops_or_zeros(adjacency: sp.csr_array) -> sp.csr_array:
  """In float32. The matrix that was given is never changed."""
  adjacency = sp.csr_array(adjacency, dtype=np.float32)
  if adjacency.has_canonical_format and adjacency.data.all() and not adjacency.diagonal().any():
    return adjacency
  adjacency = matrices.without_self_loops(adjacency)
  adjacency.sum_duplicates()
  return adjacency


def reweighted(weights: np.ndarray, meaning: Weights) -> np.ndarray:
  """Weights whose median is 1, as strengths."""
  if meaning == "inverted":
    return 1.1 / (0.1 + weights)
  return np.ones_like(weights) if meaning == "ignored" else weights


def _rows(matrix: sp.csr_array, nodes: Nodes) -> sp.csr_array:
  return matrix if nodes is ALL else matrix[nodes]  # SciPy would copy it all.
