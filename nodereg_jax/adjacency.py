"""Adjacency matrices in SciPy, for one-off products that are done before they would be compiled."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from nodereg_jax.parallel import cores, in_threads

_CACHED_VALUES, _CACHE_LINE = 2**21, 16  # In float32s.


def row_mean(adjacency: sp.sparray) -> sp.csr_array:
  """The matrix that averages over each row's entries."""
  sums = adjacency.sum(axis=1)
  return _rows_scaled(sp.csr_array(adjacency), 1 / np.where(sums > 0, sums, 1))


def normalized(undirected: sp.sparray, *, slack: float = 0) -> sp.csr_array:
  """D^-½ A D^-½, with `slack` added to the degrees."""
  scale = (np.maximum(undirected.sum(axis=1) + slack, 1e-12) ** -0.5).astype(np.float32)
  matrix = _rows_scaled(sp.csr_array(undirected, dtype=np.float32), scale)
  matrix.data *= scale[matrix.indices]
  return matrix


def with_weights(adjacency: sp.csr_array, weights: np.ndarray) -> sp.csr_array:
  """The same edges, whose indices it shares, with other weights."""
  return sp.csr_array((weights, adjacency.indices, adjacency.indptr), adjacency.shape)


def with_loops(adjacency: sp.sparray) -> sp.csr_array:
  return sp.csr_array(adjacency + sp.eye_array(adjacency.shape[0], dtype=np.float32))


def without_self_loops(adjacency: sp.csr_array) -> sp.csr_array:
  return sp.csr_array(adjacency - sp.diags_array(adjacency.diagonal(), dtype=adjacency.dtype))


def undirected(adjacency: sp.sparray) -> sp.csr_array:
  return sp.csr_array(adjacency.maximum(adjacency.T))


def has_edges(adjacency: sp.csr_array) -> bool:
  """Self-loops and edges of weight 0 are none."""
  return bool(np.count_nonzero(adjacency.data) > np.count_nonzero(adjacency.diagonal()))


def edge_counts(adjacency: sp.csr_array) -> np.ndarray:
  """Each node's edges, in and out."""
  return np.diff(adjacency.indptr) + np.bincount(adjacency.indices, None, adjacency.shape[0])


def returning(walk: sp.csr_array) -> np.ndarray:
  """The diagonal of `walk @ walk`: the chance of being back after two steps."""
  return (walk * walk.T).sum(axis=1)


def product(matrix: sp.csr_array, x: np.ndarray) -> np.ndarray:
  return _by_columns(matrix.__matmul__, x)


def diffused(matrix: sp.csr_array, x: np.ndarray, steps: int, restart: float) -> np.ndarray:
  """As `propagate`."""
  matrix = (1 - restart) * matrix

  def walked(x: np.ndarray) -> np.ndarray:
    h, kept = x, restart * x
    for _ in range(steps):
      h = matrix @ h
      h += kept
    return h

  return _by_columns(walked, x)


def _rows_scaled(matrix: sp.csr_array, factors: np.ndarray) -> sp.csr_array:
  matrix.sum_duplicates()  # Later sorting in place would scramble whatever shares its indices.
  return with_weights(matrix, matrix.data * np.repeat(factors, np.diff(matrix.indptr)))


def _by_columns(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
  """SciPy's products use one core, and halve their speed once the operand outgrows the cache."""
  width = min(_CACHED_VALUES // len(x), x.shape[1] // cores())
  width = max(width // _CACHE_LINE, 1) * _CACHE_LINE
  if width >= x.shape[1]:
    return function(x)
  return np.hstack(in_threads(function, np.split(x, range(width, x.shape[1], width), axis=1)))
