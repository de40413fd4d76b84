"""Adjacency matrices in SciPy, for one-off products that are done before they would be compiled."""

import os
from collections.abc import Callable
from concurrent import futures

import numpy as np
import scipy.sparse as sp

_CACHED_VALUES, _CACHE_LINE = 2**21, 16  # In float32s.


def row_mean(adjacency: sp.sparray) -> sp.csr_array:
  """The matrix that averages over each row's entries."""
  sums = adjacency.sum(axis=1)
  return sp.csr_array(sp.diags_array(1 / np.where(sums > 0, sums, 1)) @ adjacency)


def normalized(undirected: sp.sparray, *, slack: float = 0) -> sp.csr_array:
  """D^-½ A D^-½, with `slack` added to the degrees."""
  scale = sp.diags_array(np.maximum(undirected.sum(axis=1) + slack, 1e-12) ** -0.5)
  return sp.csr_array(scale @ undirected @ scale, dtype=np.float32)


def with_loops(adjacency: sp.sparray) -> sp.csr_array:
  return sp.csr_array(adjacency + sp.eye_array(adjacency.shape[0], dtype=np.float32))


def without_self_loops(adjacency: sp.csr_array) -> sp.csr_array:
  return sp.csr_array(adjacency - sp.diags_array(adjacency.diagonal(), dtype=adjacency.dtype))


def undirected(adjacency: sp.sparray) -> sp.csr_array:
  return sp.csr_array(adjacency.maximum(adjacency.T))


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


def _by_columns(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
  """SciPy's products use one core, and halve their speed once the operand outgrows the cache."""
  threads = os.cpu_count() or 1
  width = min(_CACHED_VALUES // len(x), x.shape[1] // threads)
  width = max(width // _CACHE_LINE, 1) * _CACHE_LINE
  with futures.ThreadPoolExecutor(threads) as pool:
    parts = pool.map(function, np.split(x, range(width, x.shape[1], width), axis=1))
    return np.hstack(list(parts))
