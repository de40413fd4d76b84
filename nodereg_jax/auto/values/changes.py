"""What has become of the training nodes' own values: other units, or another day's."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
import scipy.special

from nodereg_jax.auto.features.columns import to_dense
from nodereg_jax.auto.features.transforms import Matrix
from nodereg_jax.auto.values.profile import ColumnProfile
from nodereg_jax.data.dataset import Dataset, FeatureKind

_MIN_NODES, _MIN_DISTINCT_VALUES = 4, 5
_EXACT, _SAME_ORDER = 0.9999, 0.9  # Correlations: of values, and of ranks.
# Less than these is a year's ageing or growth. The shift is in interquartile ranges.
_MIN_EXACT_FACTOR, _MIN_FACTOR, _MIN_SHIFT = 1.5, 5.0, 2.5
_MAX_LOST_SIGNAL, _MARGIN = 0.25, 2.5  # A share, and standard errors.
_CHANCE, _CHANCE_IF_ALL_CHANGED = 1e-3, 0.02


class Conversion(NamedTuple):
  """From a feature's present values to its former units, by the same nodes' values in both."""

  feature: int
  present: np.ndarray
  former: np.ndarray

  def __call__(self, x: np.ndarray) -> np.ndarray:
    slope = np.ptp(self.former) / np.ptp(self.present)
    beyond = x - np.clip(x, self.present[0], self.present[-1])
    return np.interp(x, self.present, self.former) + slope * beyond


class Changes(NamedTuple):
  """Found on the labelled nodes that the model has a sample of.

  Attributes:
    conversions: For the features that are now in other units.
    stale: The columns that no longer go with the training labels, which shows another day.
  """

  conversions: list[Conversion]
  stale: list[int]

  def in_former_units(self, features: Matrix) -> Matrix:
    if not self.conversions:
      return features
    columns = np.array([own.feature for own in self.conversions])
    pairs = zip(self.conversions, to_dense(features[:, columns]).T, strict=True)
    values = np.column_stack([convert(x) for convert, x in pairs])
    return with_values(features, np.arange(features.shape[0]), columns, values)


def find_changes(
  profile: ColumnProfile, classes: np.ndarray, found: np.ndarray, dataset: Dataset, is_part: bool
) -> Changes:
  """Compares the sample's former values with its present ones.

  Args:
    profile: Holds the sample.
    classes: The training nodes'.
    found: Their positions in the dataset, or -1.
    dataset: The graph to predict.
    is_part: Whether those nodes have lost edges, which changes the summaries of those.
  """
  is_present = found[profile.sample_nodes] >= 0
  nodes = profile.sample_nodes[is_present]
  old, new = profile.sample[is_present].toarray(), to_dense(dataset.features[found[nodes]])
  is_checked = (dataset.column_kinds != FeatureKind.EDGE_SUMMARY) | (not is_part)
  is_same = (old == new) | (np.isnan(old) & np.isnan(new))
  changed = np.flatnonzero(is_checked & ~is_same.all(axis=0))
  if not len(changed) or len(nodes) < _MIN_NODES:
    return Changes([], [])

  all_varying = np.sum(is_checked & (np.fmax.reduce(old) > np.fmin.reduce(old)))
  old, new = old[:, changed].astype(float), new[:, changed].astype(float)
  old_ranks, new_ranks = _standardized(_ranks(old)), _standardized(_ranks(new))
  correlations = np.mean(old_ranks * new_ranks, axis=0)
  has_range = np.isfinite(profile.limits[:, changed]).all(axis=0)
  candidates = np.flatnonzero(has_range & (correlations > _SAME_ORDER))
  conversions = [_conversion(changed[i], old[:, i], new[:, i]) for i in candidates]

  # A column that now has one value or none is broken, and says nothing about the day.
  is_telling = old_ranks.any(axis=0) & new_ranks.any(axis=0)
  is_all_new = np.sum(is_telling & (correlations < 0.5)) >= 0.8 * all_varying
  stale = _stale_columns(
    old_ranks[:, is_telling],
    new_ranks[:, is_telling],
    classes[nodes],
    profile.column_of[changed[is_telling]],
    is_all_new,
  )
  return Changes([own for own in conversions if own is not None], stale)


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


def _conversion(feature: int, old: np.ndarray, new: np.ndarray) -> Conversion | None:
  """For values that are in much the same order as they were."""
  is_present = ~np.isnan(old + new)
  old, new = old[is_present], new[is_present]
  present, firsts = np.unique(np.sort(new), return_index=True)
  if len(present) < _MIN_DISTINCT_VALUES:
    return None
  (old_middle, old_spread), (new_middle, new_spread) = (
    _middle_and_spread(old),
    _middle_and_spread(new),
  )
  least = _MIN_EXACT_FACTOR if np.corrcoef(old, new)[0, 1] > _EXACT else _MIN_FACTOR
  is_scaled = max(old_spread, new_spread) > least * min(old_spread, new_spread)
  is_shifted = abs(new_middle - old_middle) > _MIN_SHIFT * max(old_spread, new_spread)
  return Conversion(feature, present, np.sort(old)[firsts]) if is_scaled or is_shifted else None


def _stale_columns(
  old: np.ndarray, new: np.ndarray, classes: np.ndarray, column_of: np.ndarray, is_all_new: bool
) -> list[int]:
  """Those whose standardised values told the classes apart, and no longer do.

  Each column is tested, and then all together, which takes less evidence if all have changed.
  """
  columns, groups = np.unique(column_of, return_inverse=True)
  if not len(columns):
    return []
  by_column = sp.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
  to_test = sp.hstack([by_column, sp.csr_array(np.ones((len(groups), 1)))], "csr")
  chances = np.full(len(columns) + 1, _CHANCE / len(columns))
  chances[-1] = _CHANCE_IF_ALL_CHANGED if is_all_new else _CHANCE
  members = classes[:, None] == np.unique(classes)
  class_means = members @ (members.T @ old / members.sum(axis=0)[:, None])
  signal, freedom = np.sum(class_means * old, axis=0), max(members.shape[1] - 1, 1)
  had_signal = scipy.special.chdtrc(freedom * to_test.sum(axis=0), signal @ to_test) < chances

  # New values lose the part of the signal that was chance, even if the classes are the same.
  by_chance = freedom * (1 - np.mean(old * new, axis=0))
  losses = (class_means * (old - new) - by_chance / len(old)) @ to_test
  loss, error = losses.sum(axis=0), losses.std(axis=0) * len(losses) ** 0.5
  is_stale = had_signal & (loss > _MAX_LOST_SIGNAL * ((signal - freedom) @ to_test))
  is_stale &= loss > (1 if is_all_new else _MARGIN) * error
  order = np.argsort(-loss[:-1], kind="stable")
  return columns[order[loss[order] >= loss[order[0]] / 2]].tolist() if is_stale.any() else []


def _middle_and_spread(x: np.ndarray) -> tuple[float, float]:
  low, middle, high = np.quantile(x, [0.25, 0.5, 0.75])
  return middle, high - low or x.std()


def _ranks(x: np.ndarray) -> np.ndarray:
  return pd.DataFrame(x).rank().to_numpy()


def _standardized(x: np.ndarray) -> np.ndarray:
  """A missing value counts as the mean."""
  means = np.nansum(x, axis=0) / np.maximum(np.sum(~np.isnan(x), axis=0), 1)
  centered = np.nan_to_num(x - means)
  deviations = centered.std(axis=0)
  return centered / np.where(deviations > 0, deviations, 1)
