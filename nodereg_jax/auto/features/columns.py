"""The one matrix of features: keeping its digits, and sorting its columns by kind."""

import numpy as np
import scipy.sparse as sp

from nodereg_jax.auto.features.spec import FeatureSpec
from nodereg_jax.auto.features.transforms import Matrix, sample_rows
from nodereg_jax.data.dataset import FeatureKind

_MIN_BAG_COLUMNS = 64
_MAX_OFFSET = 2**14  # In spreads from zero. Out there, float32 has 1,000 steps left in a spread.


def find_origins(features: Matrix, kinds: np.ndarray) -> np.ndarray:
  """Each column's median where float32 would blur the values around it, and otherwise 0."""
  origins = np.zeros(len(kinds))
  if np.can_cast(features.dtype, np.float32):
    return origins
  sample = sample_rows(features)
  is_candidate = (kinds != FeatureKind.BAG) & (2 * _counts(sample != 0) > sample.shape[0])
  candidates = np.flatnonzero(is_candidate)
  for column, values in zip(candidates, to_dense(sample[:, candidates]).T, strict=True):
    values = values[~np.isnan(values)]
    if len(values) and values.min() < values.max():
      median = np.median(values)
      spread = np.median(abs(values[values != median] - median))
      origins[column] = median if abs(median) > _MAX_OFFSET * spread else 0
  return origins


def to_float32(features: Matrix, origins: np.ndarray) -> Matrix:
  """The features less their origins. Without any, float32 features are not copied."""
  columns = np.flatnonzero(origins)
  if len(columns) and isinstance(features, np.ndarray):
    rounded = features.astype(np.float32)
    rounded[:, columns] = features[:, columns] - origins[columns]
    return rounded
  if len(columns):
    features = features - sp.csr_array(np.ones((features.shape[0], 1))) @ sp.csr_array([origins])
  return features.astype(np.float32, copy=False)


def resolve_kinds(features: Matrix, kinds: np.ndarray) -> np.ndarray:
  """How each column is treated: numbers may prove to be a bag, and few categories are numbers."""
  kinds = np.array(kinds, np.int8)
  kinds[bag_columns(features, kinds == FeatureKind.NUMBER, features.shape[0])] = FeatureKind.BAG
  is_category = kinds == FeatureKind.CATEGORY
  numbers, categories = np.sum(kinds == FeatureKind.NUMBER), is_category.sum()
  # Joined to the numbers, they must neither cost those their bins nor outnumber them.
  narrow = FeatureSpec.narrow_width
  if numbers + categories <= narrow or numbers > max(narrow, categories):
    kinds[is_category] = FeatureKind.NUMBER
  return kinds


def mark_partial_bags(features: Matrix, kinds: np.ndarray) -> np.ndarray:
  """Finds the bags among numbers that only one kind of node has, and the others lack."""
  is_number = kinds == FeatureKind.NUMBER
  if is_number.sum() < _MIN_BAG_COLUMNS:
    return kinds
  present = features.shape[0] - _counts(features != features)
  is_bag = bag_columns(sparse_columns(features, slice(None)), is_number & (present > 0), present)
  return np.where(is_bag, FeatureKind.BAG, kinds)


def bag_columns(features: Matrix, is_candidate: np.ndarray, rows: np.ndarray | int) -> np.ndarray:
  """Those that are binary, or non-negative and mostly zero, if there are many on one scale."""
  if is_candidate.sum() < _MIN_BAG_COLUMNS:
    return np.zeros(len(is_candidate), bool)
  used, positive, ones = _counts(features != 0), _counts(features > 0), _counts(features == 1)
  is_binary = ones == used
  is_like = is_binary | ((positive >= 0.9 * used) & (used <= 0.75 * rows))
  is_like &= is_candidate & (_counts(features < 0) == 0)
  # A bag's rows are scaled to length 1, which would erase an amount and let it drown the words.
  if np.sum(is_like & ~is_binary) < _MIN_BAG_COLUMNS:
    is_like &= 2 * ones >= used
  elif is_like.any():
    sizes = _counts(features * (features > 0)) / np.maximum(positive, 1)
    is_like &= ~(sizes > 100 * np.nanmedian(sizes[is_like & (used > 0)]))
  return is_like & (is_like.sum() >= _MIN_BAG_COLUMNS)


def dense_columns(features: Matrix, chosen: np.ndarray) -> np.ndarray:
  return to_dense(features[:, chosen]).astype(np.float32, copy=False)


def sparse_columns(features: Matrix, chosen: np.ndarray | slice) -> sp.csr_array:
  """A missing value counts as 0."""
  columns = sp.csr_array(features[:, chosen], dtype=np.float32)
  columns.data = np.nan_to_num(columns.data)
  return columns


def _counts(x: Matrix) -> np.ndarray:
  return np.asarray(x.sum(axis=0))


def to_dense(x: Matrix) -> np.ndarray:
  return x if isinstance(x, np.ndarray) else x.toarray()
