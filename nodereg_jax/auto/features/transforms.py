"""Feature transforms. Each learns its statistics in `fit`, and only applies them in `transform`."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

Matrix: TypeAlias = np.ndarray | sp.csr_array

_SAMPLE_ROWS = 20_000
_ROW_LENGTH = 3.0
_BINS = 8


class Transforms:
  """Applies fitted transforms, whose fields stand in `statistics` as `<name>.<field>`."""

  def __init__(self, statistics: Mapping[str, np.ndarray]) -> None:
    self.statistics = dict(statistics)

  def apply(self, kind: Any, name: str, x: Matrix, **options: Any) -> Any:
    """`options` matter only to fitting."""
    return kind(*(self.statistics[f"{name}.{field}"] for field in kind._fields)).transform(x)


class FittingTransforms(Transforms):
  """For training: fits each transform to the data that it is applied to, and records it."""

  def __init__(self) -> None:
    super().__init__({})

  def apply(self, kind: Any, name: str, x: Matrix, **options: Any) -> Any:
    fitted = kind.fit(x, **options)
    for field, value in fitted._asdict().items():
      self.statistics[f"{name}.{field}"] = np.asarray(value)
    return fitted.transform(x)


class RobustScaling(NamedTuple):
  """Scales columns by their quantiles, and softens their tails. A missing value raises a flag."""

  scales: np.ndarray  # The centres, and the spreads.
  flagged: np.ndarray

  @classmethod
  def fit(cls, x: np.ndarray) -> "RobustScaling":
    sample = sample_rows(x)
    with warnings.catch_warnings(action="ignore"):  # A column may be missing throughout the sample.
      low, center, high = np.nanquantile(sample, [0.16, 0.5, 0.84], axis=0)
      deviation = np.nanstd(sample, axis=0, dtype=np.float64)
    is_binary = np.all((sample == 0) | (sample == 1) | np.isnan(sample), axis=0)
    spread = np.where(is_binary, 0.5, np.where(high > low, (high - low) / 2, deviation))
    scales = np.array([np.nan_to_num(center), np.where(spread > 0, spread, 1)], np.float32)
    return cls(scales, np.isnan(x).any(axis=0))

  def transform(self, x: np.ndarray) -> np.ndarray:
    (center, spread), is_missing = self.scales, np.isnan(x)
    z = np.where(is_missing, 0, 3 * np.arcsinh((x - center) / (3 * spread)))
    return np.hstack([z, is_missing[:, self.flagged]], dtype=np.float32)


class Centering(NamedTuple):
  """Subtracts each column's mean, which also stands in for a missing value."""

  mean: np.ndarray

  @classmethod
  def fit(cls, x: np.ndarray) -> "Centering":
    counts = np.maximum(np.sum(~np.isnan(x), axis=0), 1)
    return cls((np.nansum(x, axis=0, dtype=np.float64) / counts).astype(np.float32))

  def transform(self, x: np.ndarray) -> np.ndarray:
    return np.nan_to_num(x - self.mean, copy=False)


class FromZero(NamedTuple):
  """Shifts each column's smallest values to zero, so that sums of an indicator are counts."""

  least: np.ndarray

  @classmethod
  def fit(cls, x: np.ndarray) -> "FromZero":
    return cls(np.quantile(sample_rows(x), 0.01, axis=0).astype(np.float32))

  def transform(self, x: np.ndarray) -> np.ndarray:
    return x - self.least


class TfIdf(NamedTuple):
  """Weights the binary columns by their rarity, and scales the rows to length 1."""

  idf: np.ndarray

  @classmethod
  def fit(cls, bags: sp.csr_array) -> "TfIdf":
    counts = (bags != 0).sum(axis=0)
    is_binary = (bags == 1).sum(axis=0) == counts
    idf = np.log((1 + bags.shape[0]) / (1 + counts)) + 1
    return cls(np.where(is_binary, idf / idf.mean(), 1).astype(np.float32))

  def transform(self, bags: sp.csr_array) -> sp.csr_array:
    return unit_rows(bags @ sp.diags_array(self.idf))


class TruncatedSVD(NamedTuple):
  """Projects on at most `width` leading singular directions."""

  directions: np.ndarray

  @classmethod
  def fit(cls, x: Matrix, width: int) -> "TruncatedSVD":
    return cls(_leading_directions(sample_rows(x), width))

  def transform(self, x: Matrix) -> np.ndarray:
    return x @ self.directions


class PCA(NamedTuple):
  """Projects on at most `width` principal components."""

  mean: np.ndarray
  directions: np.ndarray

  @classmethod
  def fit(cls, x: np.ndarray, width: int) -> "PCA":
    mean = column_means(x)
    return cls(mean, _leading_directions(sample_rows(x) - mean, width))

  def transform(self, x: np.ndarray) -> np.ndarray:
    return (x - self.mean) @ self.directions


class BlockScaling(NamedTuple):
  """Centres, and gives the rows one typical length, so that blocks of any width count alike."""

  center: np.ndarray
  length: np.ndarray

  @classmethod
  def fit(cls, x: np.ndarray) -> "BlockScaling":
    center = column_means(x)
    return cls(center, np.sqrt(np.square(sample_rows(x) - center).sum(axis=1).mean()))

  def transform(self, x: np.ndarray) -> np.ndarray:
    x = x - self.center
    x *= min(_ROW_LENGTH, x.shape[1] ** 0.5) / self.length if self.length > 1e-6 else 0
    return x.astype(np.float32, copy=False)


class QuantileRamps(NamedTuple):
  """A ramp across each quantile bin, with which a linear model can learn thresholds."""

  edges: np.ndarray

  @classmethod
  def fit(cls, x: np.ndarray) -> "QuantileRamps":
    return cls(np.quantile(sample_rows(x), np.linspace(0, 1, _BINS + 1), axis=0))

  def transform(self, x: np.ndarray) -> np.ndarray:
    bins, columns = np.nonzero(np.diff(self.edges, axis=0) > 1e-6)
    low, high = self.edges[bins, columns], self.edges[bins + 1, columns]
    ramps = x.take(columns, axis=1).astype(np.float32, copy=False)
    ramps -= low.astype(np.float32)
    ramps /= (high - low).astype(np.float32)
    return ramps.clip(0, 1, out=ramps)


class UnitWeights(NamedTuple):
  """Divides the edges' weights by their median."""

  median: np.ndarray

  @classmethod
  def fit(cls, weights: np.ndarray) -> "UnitWeights":
    return cls(np.asarray(np.median(sample_rows(weights)) if len(weights) else 1, np.float32))

  def transform(self, weights: np.ndarray) -> np.ndarray:
    return weights / self.median


def unit_rows(x: Matrix) -> Matrix:
  if isinstance(x, np.ndarray):
    norms = np.sqrt(np.einsum("ij,ij->i", x, x))
    return x / np.where(norms > 1e-12, norms, 1)[:, None]
  norms = np.sqrt((x * x).sum(axis=1))
  return sp.diags_array(1 / np.where(norms > 1e-12, norms, 1)) @ x


def column_means(x: np.ndarray) -> np.ndarray:
  """Summed in float64, so that a constant column centres to exactly zero."""
  return sample_rows(x).mean(axis=0, dtype=np.float64).astype(np.float32)


def sample_rows(x: Matrix) -> Matrix:
  if x.shape[0] <= _SAMPLE_ROWS:
    return x
  return x[np.sort(np.random.default_rng(0).choice(x.shape[0], _SAMPLE_ROWS, replace=False))]


def _leading_directions(x: Matrix, count: int) -> np.ndarray:
  """Right singular vectors, as columns. With few columns, the Gram matrix gives them soonest."""
  count = min(count, *x.shape)
  if x.shape[1] <= max(4 * count, 512):
    x = x if isinstance(x, np.ndarray) else x.toarray()
    vectors = np.linalg.eigh(x.T @ x).eigenvectors.T[::-1][:count]
  else:
    from sklearn.utils.extmath import randomized_svd

    *_, vectors = randomized_svd(x, count, n_iter=3, random_state=0)
  return np.ascontiguousarray(vectors.T, np.float32)
