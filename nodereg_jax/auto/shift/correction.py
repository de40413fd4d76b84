"""The correction for shift: drop or centre the columns that differ between environments.

Nobody says which those are. Each remedy is tried with a linear model that is scored on one training
environment at a time, having been fitted to the others, and the best is applied. A node whose
environment is "" is in none: it is neither measured nor centred.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import diffused, has_edges, normalized, undirected, with_loops
from nodereg_jax.auto.features.columns import dense_columns, resolve_kinds, sparse_columns, to_dense
from nodereg_jax.auto.features.transforms import (
  PCA,
  BlockScaling,
  FittingTransforms,
  Matrix,
  RobustScaling,
  TfIdf,
  TruncatedSVD,
)
from nodereg_jax.auto.holdout import environment_folds
from nodereg_jax.auto.shift import stability
from nodereg_jax.data.dataset import FeatureKind

_PROXY_WIDTH, _PROXY_ROWS = 64, 20_000
_FAR = 0.05  # A share of variance between environments.
_TOLERANCE = 1.02  # A linear model cannot see all that a column is good for.
MIN_NODES = 10  # Fewer in an environment say too little about its mean.


@dataclasses.dataclass(frozen=True)
class ShiftCorrection:
  """What to do to the columns.

  Attributes:
    kept: `[columns]`.
    centered: `[columns]`: those that every environment is shifted to one mean in.
    names: The training environments that were large enough to measure.
    means: `[1 + names, centered columns]`: that mean, then each named environment's own.
  """

  kept: np.ndarray
  centered: np.ndarray
  names: list[str]
  means: np.ndarray

  def transform(self, features: Matrix, environments: np.ndarray | None) -> Matrix:
    """`environments` holds each node's name, and is needed only if a column is centred."""
    width, columns = features.shape[1], np.flatnonzero(self.centered)
    if len(columns):
      assert environments is not None
      names, groups = np.unique(environments.astype(str), return_inverse=True)
      x = features[:, columns]
      x = to_dense(x) - self.means[0]
      offsets = _clear_offsets(x, groups) * (names != "")[:, None]
      is_known = np.isin(names, self.names)
      offsets[is_known] = (
        self.means[1 + np.searchsorted(np.array(self.names, str), names[is_known])] - self.means[0]
      )
      shifts = sp.csr_array(offsets[groups]) @ sp.eye_array(width, format="csr")[columns]
      features = (features - shifts).astype(np.float32)
    return features if self.kept.all() else features[:, self.kept]


class ShiftAnalysis(NamedTuple):
  """A correction, and the evidence for it.

  Attributes:
    correction: The mildest remedy that is about as good as the best.
    remedy: Its description.
    stability: Of every column.
    errors: Each remedy's held-out squared error, as a share of guessing's, by its description.
  """

  correction: ShiftCorrection
  remedy: str
  stability: stability.Stability
  errors: dict[str, float]

  def describe(self) -> dict[str, Any]:
    """In plain values, with columns by their positions."""
    columns = {"dropped": ~self.correction.kept, "centered": self.correction.centered}
    positions = {name: np.flatnonzero(mask).tolist() for name, mask in columns.items()}
    return {**positions, "remedy": self.remedy, "errors": self.errors}


def analyze_shift(
  features: Matrix,
  kinds: np.ndarray,
  adjacency: sp.csr_array,
  environments: np.ndarray,
  classes: np.ndarray,
  *,
  may_center: bool,
) -> ShiftAnalysis:
  """Finds the remedy that carries best from one environment to the next.

  Args:
    features: On any scale, NaN where missing.
    kinds: Each column's `FeatureKind`.
    adjacency: `[u, v]` is the weight of the edge from u to v.
    environments: Each node's name. At least two must have a label.
    classes: -1 for unlabelled.
    may_center: Whether the unlabelled nodes of a new environment may be used when predicting.
  """
  names, groups = np.unique(environments.astype(str), return_inverse=True)
  rows: Any = groups > 0 if names[0] == "" else slice(None)
  is_dense = resolve_kinds(features, kinds) != FeatureKind.BAG
  dense, words = dense_columns(features, is_dense), sparse_columns(features, ~is_dense)
  is_present = np.isfinite(dense)
  (overall,) = stability.present_means(dense[rows], 0 * groups[rows])
  offsets = stability.present_means(dense - overall, groups)
  # Filled with its environment's mean, a missing value says nothing about either kind of shift.
  parts = [np.where(is_present, dense - overall, offsets[groups]), words]
  offsets = _clear_offsets(dense - overall, groups) * (names != "")[:, None]
  is_large = (np.bincount(groups) >= MIN_NODES) & (names != "")
  found = stability.Stability(*np.zeros((3, len(is_dense))))
  for part, columns in zip(parts, (is_dense, ~is_dense), strict=True):
    measured = stability.measure(part[rows], groups[rows], classes[rows])
    for shares, own in zip(found, measured, strict=True):
      shares[columns] = own

  # Other class shares move a column too, so only one that is known to drift gets centred.
  is_amount = is_dense.copy()
  is_amount[is_dense] = ~np.all((dense == 0) | (dense == 1) | ~is_present, axis=0)
  nothing = np.zeros(len(is_dense), bool)
  centered = is_amount & found.drifted & may_center
  # A few environments can hide how far a number drifts, so any drift counts.
  risky = (found.movement > _FAR) | found.drifted & is_amount
  remedies = {  # Mildest first.
    "keep every column": (nothing, nothing),
    "centre the drifting numbers in each environment": (nothing, centered),
    "drop the unstable columns": (found.unstable, nothing),
    "drop the unstable columns, and centre the drifting numbers": (found.unstable, centered),
    "drop the unstable columns, the drifting numbers and whatever moved far": (
      found.unstable | risky,
      nothing,
    ),
    "drop the unstable columns and all that moved": (found.unstable | found.moved, nothing),
  }
  corrections: dict[bytes, tuple[str, ShiftCorrection]] = {}
  for description, (dropped, centered) in remedies.items():
    if dropped.any() and dropped.all() and not has_edges(adjacency):
      continue  # Nothing would be left to learn from.
    centered = centered & ~dropped
    means = np.vstack([overall, overall + offsets[is_large]])[:, centered[is_dense]]
    correction = ShiftCorrection(~dropped, centered, names[is_large].tolist(), means)
    corrections.setdefault(np.append(dropped, centered).tobytes(), (description, correction))

  errors, proxy = {}, _Proxy(adjacency, groups, classes)
  for description, correction in corrections.values():
    shifted = dense - offsets[groups] * correction.centered[is_dense]
    kept = shifted[:, correction.kept[is_dense]], words[:, correction.kept[~is_dense]]
    errors[description] = proxy.error(*kept)
  remedy = next(name for name in errors if errors[name] <= _TOLERANCE * min(errors.values()))
  return ShiftAnalysis(dict(corrections.values())[remedy], remedy, found, errors)


def _clear_offsets(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
  """Each group's mean, shrunk to 0 where two standard errors cover it. NaN is missing."""
  mean, square = (stability.present_means(x**power, groups) for power in (1, 2))
  counts = np.bincount(groups)[:, None] * stability.group_means(np.isfinite(x), groups)
  doubt = 4 * (square - mean**2) / np.maximum(counts * mean**2, 1e-30)
  return mean * np.clip(1 - doubt, 0, 1) * (counts > MIN_NODES - 0.5)


class _Proxy:
  """Ridge regression on a node's own and its neighbours' features, across environments."""

  def __init__(self, adjacency: sp.csr_array, groups: np.ndarray, classes: np.ndarray) -> None:
    self._smoother = normalized(with_loops(undirected(adjacency)))
    self._rows = np.random.default_rng(0).permutation(np.flatnonzero(classes >= 0))[:_PROXY_ROWS]
    self._folds = environment_folds(groups, classes)[self._rows]
    self._targets = np.eye(classes.max() + 1)[classes[self._rows]]
    self._topics: dict[tuple, np.ndarray] = {}

  def error(self, dense: np.ndarray, words: sp.csr_array) -> float:
    fitted, blocks = FittingTransforms().apply, [np.zeros((len(dense), 1))]
    if dense.shape[1]:
      x = fitted(RobustScaling, "numbers", dense)
      x = fitted(PCA, "numbers", x, width=_PROXY_WIDTH) if x.shape[1] > _PROXY_WIDTH else x
      blocks.append(fitted(BlockScaling, "numbers", x))
    if words.shape[1]:
      if (key := (words.shape[1], words.nnz)) not in self._topics:
        x = fitted(TruncatedSVD, "bags", fitted(TfIdf, "bags", words), width=_PROXY_WIDTH)
        self._topics[key] = fitted(BlockScaling, "bags", x)
      blocks.append(self._topics[key])
    x = np.hstack(blocks)
    x = np.hstack([x, diffused(self._smoother, x, 2, 0)])[self._rows]
    errors = guesses = 1e-12
    for fold in np.unique(self._folds):
      is_held = self._folds == fold
      inputs, targets = (part - part[~is_held].mean(axis=0) for part in (x, self._targets))
      seen = inputs[~is_held]
      kernel = np.linalg.solve(seen.T @ seen + 10 * np.eye(x.shape[1]), seen.T @ targets[~is_held])
      errors += np.sum((inputs[is_held] @ kernel - targets[is_held]) ** 2)
      guesses += np.sum(targets[is_held] ** 2)
    return float(errors / guesses)
