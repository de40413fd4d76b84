"""Feature transforms fitted on first use and kept, so that new nodes get the same basis."""

import warnings
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp

Matrix: TypeAlias = np.ndarray | sp.csr_array

_SAMPLE_ROWS = 20_000
_ROW_LENGTH = 3.0
_BINS = 8


class Basis:
  """Each transform takes the name under which its statistics stand in `fitted`."""

  def __init__(self, fitted: dict[str, np.ndarray] | None = None) -> None:
    self.fitted = dict(fitted or {})

  def keep(self, name: str, fit: Callable[[], object]) -> np.ndarray:
    if name not in self.fitted:
      self.fitted[name] = np.asarray(fit())
    return self.fitted[name]

  def standardized(self, name: str, x: np.ndarray) -> np.ndarray:
    """Robustly scaled columns with softened tails; a missing value is 0 and raises a flag."""
    center, scale = self.keep(f"{name}.scales", lambda: _centers_and_scales(sample_rows(x)))
    is_missing = np.isnan(x)
    flagged = self.keep(f"{name}.flagged", lambda: is_missing.any(axis=0))
    z = np.where(is_missing, 0, 3 * np.arcsinh((x - center) / (3 * scale)))
    return np.hstack([z, is_missing[:, flagged]], dtype=np.float32)

  def centered(self, name: str, x: np.ndarray) -> np.ndarray:
    """Less each column's mean, which also stands in for a missing value."""

    def means() -> np.ndarray:
      counts = np.maximum(np.sum(~np.isnan(x), axis=0), 1)
      return (np.nansum(x, axis=0, dtype=np.float64) / counts).astype(np.float32)

    return np.nan_to_num(x - self.keep(f"{name}.mean", means), copy=False)

  def idf_weighted(self, name: str, bags: sp.csr_array) -> sp.csr_array:
    """Unit rows, after weighting the binary columns by their rarity."""

    def weights() -> np.ndarray:
      counts = (bags != 0).sum(axis=0)
      is_binary = (bags == 1).sum(axis=0) == counts
      idf = np.log((1 + bags.shape[0]) / (1 + counts)) + 1
      return np.where(is_binary, idf / idf.mean(), 1).astype(np.float32)

    return unit_rows(bags @ sp.diags_array(self.keep(f"{name}.idf", weights)))

  def projected(self, name: str, x: Matrix, width: int, *, centered: bool = True) -> np.ndarray:
    """At most `width` leading singular directions: principal components, if `centered`."""
    if centered:
      x = x - self.keep(f"{name}.mean", lambda: x.mean(axis=0))
    return x @ self.keep(f"{name}.directions", lambda: _leading_directions(sample_rows(x), width))

  def scaled(self, name: str, x: np.ndarray) -> np.ndarray:
    """Centred, with rows of one typical length, so that blocks of any width count alike."""
    x = x - self.keep(f"{name}.center", lambda: x.mean(axis=0))
    length = self.keep(
      f"{name}.length", lambda: np.sqrt(np.square(sample_rows(x)).sum(axis=1).mean())
    )
    x *= min(_ROW_LENGTH, x.shape[1] ** 0.5) / length if length > 1e-6 else 0
    return x.astype(np.float32, copy=False)

  def binned(self, name: str, x: np.ndarray) -> np.ndarray:
    """A ramp across each quantile bin, with which a small network can learn thresholds."""
    edges = self.keep(
      f"{name}.edges", lambda: np.quantile(sample_rows(x), np.linspace(0, 1, _BINS + 1), axis=0)
    )
    bins, columns = np.nonzero(np.diff(edges, axis=0) > 1e-6)
    low, high = edges[bins, columns], edges[bins + 1, columns]
    ramps = x.take(columns, axis=1).astype(np.float32, copy=False)
    ramps -= low.astype(np.float32)
    ramps /= (high - low).astype(np.float32)
    return ramps.clip(0, 1, out=ramps)


def unit_rows(x: Matrix) -> Matrix:
  norms = np.sqrt((x * x).sum(axis=1))
  return sp.diags_array(1 / np.where(norms > 1e-12, norms, 1)) @ x


def _leading_directions(x: Matrix, count: int) -> np.ndarray:
  """Right singular vectors, as columns."""
  from sklearn.utils.extmath import randomized_svd

  *_, vectors = randomized_svd(x, min(count, *x.shape), n_iter=3, random_state=0)
  return np.ascontiguousarray(vectors.T, np.float32)


def sample_rows(x: Matrix) -> Matrix:
  if x.shape[0] <= _SAMPLE_ROWS:
    return x
  return x[np.sort(np.random.default_rng(0).choice(x.shape[0], _SAMPLE_ROWS, replace=False))]


def _centers_and_scales(x: np.ndarray) -> np.ndarray:
  with warnings.catch_warnings(action="ignore"):  # A column may be missing throughout the sample.
    low, center, high = np.nanquantile(x, [0.16, 0.5, 0.84], axis=0)
    deviation = np.nanstd(x, axis=0, dtype=np.float64)
  is_binary = np.all((x == 0) | (x == 1) | np.isnan(x), axis=0)
  scale = np.where(is_binary, 0.5, np.where(high > low, (high - low) / 2, deviation))
  return np.array([np.nan_to_num(center), np.where(scale > 0, scale, 1)], np.float32)
