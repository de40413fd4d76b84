"""Hashes that are equal for nodes with equal features, or with equal neighbours."""

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import with_weights
from nodereg_jax.data.dataset import Dataset, FeatureKind

_ROWS_PER_CHUNK = 4096


def feature_hashes(dataset: Dataset) -> np.ndarray:
  """Of each node's own float32 features. Dense and sparse matrices give the same."""
  features = dataset.features
  is_own = dataset.column_kinds != FeatureKind.EDGE_SUMMARY  # Those change as a graph grows.
  factors = scrambled(np.arange(1, len(is_own) + 1, dtype=np.uint64)) * is_own
  if isinstance(features, np.ndarray):
    chunks = np.split(features, range(_ROWS_PER_CHUNK, len(features), _ROWS_PER_CHUNK))
    return scrambled(np.concatenate([_bits(chunk) @ factors for chunk in chunks]))
  return scrambled(with_weights(features, _bits(features.data)) @ factors)


def neighbor_hashes(undirected: sp.csr_array, hashes: np.ndarray) -> np.ndarray:
  """Of each node's neighbours' hashes, in any order."""
  return scrambled(with_weights(undirected, np.ones(undirected.nnz, np.uint64)) @ hashes)


def scrambled(x: np.ndarray) -> np.ndarray:
  """The finaliser of SplitMix64."""
  x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
  x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
  return x ^ (x >> np.uint64(31))


def _bits(values: np.ndarray) -> np.ndarray:
  """One pattern for all NaNs, and one for both zeros."""
  values = values.astype(np.float32, copy=False)
  values = np.where(np.isnan(values), np.float32("inf"), values + np.float32(0))
  return values.view(np.uint32).astype(np.uint64)
