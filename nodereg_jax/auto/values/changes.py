"""What has become of the training nodes' own values: other units, or another day's."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.auto.features.columns import to_dense
from nodereg_jax.auto.features.transforms import Matrix
from nodereg_jax.auto.values.profile import ColumnProfile
from nodereg_jax.data.dataset import Dataset, FeatureKind

_MIN_DISTINCT_VALUES = 5
_EXACT = 0.9999  # A correlation that only rounding keeps from 1.
_MIN_FACTOR, _MIN_SHIFT = 1.5, 3.0  # Less is a year's ageing or inflation. In standard deviations.
_MAX_LOST_SIGNAL = 0.25
_LEAST_SIGNAL = 0.01  # A share of a feature's variance between the classes.


class Changes(NamedTuple):
  """Found on the labelled nodes that the model has a sample of.

  Attributes:
    converted: The features that are now `factors` × their former values + `shifts`.
    factors: For each of those.
    shifts: For each of those.
    changed: If these are another day's values, the columns that show it most. Otherwise empty.
  """

  converted: np.ndarray
  factors: np.ndarray
  shifts: np.ndarray
  changed: list[int]

  def in_former_units(self, features: Matrix) -> Matrix:
    if not len(self.converted):
      return features
    values = (to_dense(features[:, self.converted]) - self.shifts) / self.factors
    return with_values(features, np.arange(features.shape[0]), self.converted, values)


def find_changes(
  profile: ColumnProfile, classes: np.ndarray, found: np.ndarray, dataset: Dataset
) -> Changes:
  """`classes` are the training nodes', and `found` their positions in the dataset, or -1."""
  is_present = found[profile.sample_nodes] >= 0
  nodes = profile.sample_nodes[is_present]
  old, new = profile.sample[is_present].toarray(), to_dense(dataset.features[found[nodes]])
  is_same = (old == new) | (np.isnan(old) & np.isnan(new))
  is_own = dataset.column_kinds != FeatureKind.EDGE_SUMMARY
  if is_same[:, is_own].all() or len(nodes) < 3:
    return Changes(np.zeros(0, int), np.zeros(0), np.zeros(0), [])

  (old_z, old_mean, old_sd), (new_z, new_mean, new_sd) = _standardized(old), _standardized(new)
  correlations = np.mean(old_z * new_z, axis=0)
  distinct = 1 + np.sum(np.diff(np.sort(old, axis=0), axis=0) > 0, axis=0)
  is_exact = is_own & (correlations > _EXACT) & (distinct >= _MIN_DISTINCT_VALUES)
  factors = np.divide(new_sd, old_sd, out=np.ones_like(old_sd), where=is_exact)
  is_far = abs(np.log(factors)) > np.log(_MIN_FACTOR)
  is_far |= abs(new_mean - old_mean) > _MIN_SHIFT * old_sd
  converted = np.flatnonzero(is_exact & is_far)
  shifts = new_mean - factors * old_mean

  # A column that is now blank throughout says nothing about the day.
  is_telling = is_own & (old_sd > 0) & (new_sd > 0)
  signal = _signal(old_z, classes[nodes]) * is_telling
  tamed = [_standardized(np.arcsinh(z))[0] for z in (old_z, new_z)]  # Of outliers.
  lost = signal * np.clip(1 - np.mean(tamed[0] * tamed[1], axis=0), 0, 1)
  by_column = np.bincount(profile.column_of, lost)
  changed = np.argsort(-by_column, kind="stable")[: np.sum(by_column > 0.1 * by_column.max())]
  is_another_day = lost.sum() > _MAX_LOST_SIGNAL * signal.sum()
  named = changed.tolist() if is_another_day else []
  return Changes(converted, factors[converted], shifts[converted], named)


def with_values(
  features: Matrix, nodes: np.ndarray, columns: np.ndarray, values: np.ndarray | sp.csr_array
) -> Matrix:
  """A copy, with `values` in some rows and columns."""
  if isinstance(features, np.ndarray):
    features = features.copy()
    features[np.ix_(nodes, columns)] = to_dense(values)
    return features
  old, new = features.tocoo(), sp.coo_array(values)
  is_kept = ~(np.isin(old.row, nodes) & np.isin(old.col, columns))
  data = np.append(old.data[is_kept], new.data).astype(np.float32)
  where = np.append(old.row[is_kept], nodes[new.row]), np.append(old.col[is_kept], columns[new.col])
  return sp.csr_array((data, where), features.shape)


def _standardized(x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
  """With the columns' means and standard deviations. A missing value counts as the mean."""
  x = x.astype(float)
  means = np.nansum(x, axis=0) / np.maximum(np.sum(~np.isnan(x), axis=0), 1)
  centered = np.nan_to_num(x - means)
  deviations = centered.std(axis=0)
  return centered / np.where(deviations > 0, deviations, 1), means, deviations


def _signal(standardized: np.ndarray, classes: np.ndarray) -> np.ndarray:
  """Each feature's share of variance between the classes, beyond chance."""
  members = classes[:, None] == np.unique(classes)
  between = np.sum((members.T @ standardized) ** 2 / members.sum(axis=0)[:, None], axis=0)
  return np.maximum((between - members.shape[1] + 1) / len(classes), _LEAST_SIGNAL)
