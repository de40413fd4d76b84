"""What the training nodes' columns looked like, and finding the cells that are unlike that."""

import dataclasses
import warnings
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp
import scipy.special

from nodereg_jax.auto.features.columns import dense_columns, to_dense
from nodereg_jax.auto.features.transforms import Matrix, RobustScaling, sample_rows
from nodereg_jax.auto.holdout import labelled_sample
from nodereg_jax.data.dataset import Dataset, FeatureKind

_SAMPLED_LABELS = 256
_MIN_EXCESS, _CHANCE = 0.05, 1e-4
_MIN_BATCH = 100  # Fewer nodes may have been picked for their values.
_LEVELS = (0.05, 0.25, 0.75, 0.95)
_MOVED, _WHOLLY_MOVED, _COLLAPSED = 0.45, 0.9, 0.02  # Shares beyond those; a ratio of spreads.
_OUTLIER_SHARE = 0.02  # So few extreme values may be real, and mean what large ones do.


class Unfamiliar(NamedTuple):
  """The nodes whose value in one column the model has not learned to read.

  Attributes:
    column: A position in `ColumnProfile.names`.
    nodes: In ascending order.
    is_out_of_range: If not, the values are blank, or categories or words that were never seen.
    has_moved: Whether it is the whole column that is off, though single values are within range.
    trust: The weight that the values keep, since they may be real.
  """

  column: int
  nodes: np.ndarray
  is_out_of_range: bool
  has_moved: bool = False
  trust: float = 0.0


@dataclasses.dataclass(frozen=True)
class ColumnProfile:
  """The usual values, among the nodes of the kind that has labels.

  Attributes:
    names: The user's columns.
    column_of: Each feature's position in `names`.
    limits: `[2, features]`: far beyond the least and the greatest value. Infinite but for numbers.
    quantiles: `[4, features]`: at `_LEVELS`. NaN but for numbers with many values.
    is_level: For each feature, whether it is a category or word that counts as a value.
    empty_shares: For each column, the share of nodes without a value; 1 if that is never checked.
    sample_nodes: Some labelled nodes, of every class.
    sample: Their features.
  """

  names: list[str]
  column_of: np.ndarray
  limits: np.ndarray
  quantiles: np.ndarray
  is_level: np.ndarray
  empty_shares: np.ndarray
  sample_nodes: np.ndarray
  sample: sp.csr_array

  @classmethod
  def fit(cls, dataset: Dataset, resolved_kinds: np.ndarray) -> Self:
    """Goes by all nodes, but by the labelled ones in a column where the others are unlike them."""
    by_column, kinds = dataset.features_by_column(), dataset.column_kinds
    column_of = np.zeros(len(kinds), np.int32)
    for index, own in enumerate(by_column.values()):
      column_of[own] = index
    is_number = (kinds == FeatureKind.NUMBER) & (resolved_kinds == FeatureKind.NUMBER)
    is_valued = is_number | (kinds == FeatureKind.EMBEDDING)
    has_only_levels = (np.bincount(column_of, is_valued) == 0) & (np.bincount(column_of) > 1)
    is_level = np.isin(kinds, (FeatureKind.CATEGORY, FeatureKind.BAG)) & has_only_levels[column_of]

    rows = sample_rows(np.flatnonzero(dataset.kind_of_node == 0))
    labelled = dataset.features[sample_rows(np.flatnonzero(dataset.labels >= 0))]
    others = dataset.features[rows[dataset.labels[rows] < 0]]
    limits = np.tile(np.array([[-np.inf], [np.inf]], np.float32), len(kinds))
    quantiles = np.full((len(_LEVELS), len(kinds)), np.nan, np.float32)
    if (has_range := is_number | (kinds == FeatureKind.EDGE_SUMMARY)).any():
      limits[:, has_range] = _fit_limits(dataset, has_range, labelled, others)
      quantiles[:, is_number] = _quantiles(dense_columns(dataset.features[rows], is_number))

    sample_nodes = labelled_sample(dataset.labels, _SAMPLED_LABELS)
    sample = sp.csr_array(dataset.features[sample_nodes])
    is_checked = np.bincount(column_of, is_valued | is_level) > 0
    unchecked = cls(
      list(by_column),
      column_of,
      limits,
      quantiles,
      is_level,
      1.0 - is_checked,
      sample_nodes,
      sample,
    )
    return unchecked._with_empty_shares(dataset, labelled, others)

  def features_of(self, column: int) -> np.ndarray:
    return np.flatnonzero(self.column_of == column)

  def unfamiliar(self, dataset: Dataset) -> list[Unfamiliar]:
    is_own = dataset.kind_of_node == 0
    size, empty = is_own.sum(), self._empty(dataset.features)
    # A column that had blanks may have them again, and the model has learned what they mean.
    most = 2 * self.empty_shares + _MIN_EXCESS if size >= _MIN_BATCH else 1
    is_unusual = empty.T @ is_own.astype(float) / size > np.where(self.empty_shares > 0, most, 0)
    found = [
      Unfamiliar(column, nodes, is_out_of_range=False)
      for column, nodes in _nodes_by_column(empty, is_own)
      if is_unusual[column]
    ]
    outside = self._by_column(_outside(dataset.features, self.limits))
    moved = self._moved(dataset.features, np.flatnonzero(is_own))
    for column, nodes in _nodes_by_column(outside, is_own):
      if len(nodes) > _MOVED * size or column not in moved:
        is_rare = len(nodes) <= max(_OUTLIER_SHARE * size, 1)
        found.append(Unfamiliar(column, nodes, is_out_of_range=True, trust=0.5 if is_rare else 0.0))
        moved.pop(column, None)
    everyone = np.flatnonzero(is_own)
    return found + [Unfamiliar(column, everyone, True, True, own) for column, own in moved.items()]

  def _moved(self, features: Matrix, nodes: np.ndarray) -> dict[int, float]:
    """The columns whose values have moved as a whole, each with the trust that is left."""
    numbers = np.flatnonzero(~np.isnan(self.quantiles[0]))
    if len(nodes) < _MIN_BATCH or not len(numbers):
      return {}
    x, usual = dense_columns(features[sample_rows(nodes)], numbers), self.quantiles[:, numbers]
    present = np.maximum(np.sum(~np.isnan(x), axis=0), _MIN_BATCH)
    beyond = _outside(x, usual[[0, -1]]).sum(axis=0) / present
    has_one_value = np.fmax.reduce(x) - np.fmin.reduce(x) < _COLLAPSED * (usual[2] - usual[1])
    trusts = np.where((beyond > _WHOLLY_MOVED) | (has_one_value & (present > _MIN_BATCH)), 0, 0.5)
    chosen = (beyond > _MOVED) | (trusts == 0)
    return dict(zip(self.column_of[numbers[chosen]].tolist(), trusts[chosen].tolist(), strict=True))

  def _with_empty_shares(self, dataset: Dataset, labelled: Matrix, others: Matrix) -> Self:
    is_own = (dataset.kind_of_node == 0).astype(float)
    overall = self._empty(dataset.features).T @ is_own / is_own.sum()
    # A level of one label stands for the levels that no label has, as in Good-Turing estimates.
    uses = np.asarray((labelled != 0).sum(axis=0))
    seen, repeated = (
      dataclasses.replace(self, is_level=self.is_level & (uses >= least)) for least in (1, 2)
    )
    has_levels = np.bincount(self.column_of, self.is_level) > 0
    is_unlike = _is_excess(
      seen._empty(others, has_levels).sum(axis=0) / max(others.shape[0], 1),
      repeated._empty(labelled, has_levels).sum(axis=0),
      labelled.shape[0],
    )
    among_labelled = self._empty(labelled).sum(axis=0) / labelled.shape[0]
    shares = np.maximum(self.empty_shares, np.where(is_unlike, among_labelled, overall))
    is_level = np.where(is_unlike[self.column_of], seen.is_level, self.is_level)
    return dataclasses.replace(self, is_level=is_level, empty_shares=shares)

  def _empty(self, features: Matrix, has_levels: np.ndarray | None = None) -> sp.csc_array:
    """`[nodes, columns]`: a number that is missing, or none of the column's levels."""
    if has_levels is None:
      has_levels = np.bincount(self.column_of, self.is_level) > 0
    is_checked = self.empty_shares < 1
    missing = self._by_column(features != features) * (is_checked & ~has_levels)
    columns = np.flatnonzero(has_levels & is_checked)
    if not len(columns):
      return _without_zeros(missing)
    is_set = sp.csr_array(features[:, self.is_level] > 0)
    has_value = self._by_column(is_set, self.is_level)[:, columns].toarray()
    nodes, which = np.nonzero(~has_value)
    lacking = sp.csc_array((np.ones(len(nodes), bool), (nodes, columns[which])), missing.shape)
    return _without_zeros(missing + lacking)

  def _by_column(self, cells: Matrix, chosen: np.ndarray | slice = slice(None)) -> sp.csc_array:
    """From `[nodes, chosen features]` to `[nodes, columns]`: whether any is true."""
    nodes, features = cells.nonzero() if cells.sum() else np.zeros((2, 0), int)
    entries = np.ones(len(nodes), bool), (nodes, self.column_of[chosen][features])
    return sp.csc_array(entries, (cells.shape[0], len(self.names)))


def _nodes_by_column(
  cells: sp.csc_array, is_wanted: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
  for column in np.flatnonzero(np.diff(cells.indptr)).tolist():
    nodes = np.sort(cells.indices[cells.indptr[column] : cells.indptr[column + 1]])
    if is_wanted[nodes].any():
      yield column, nodes[is_wanted[nodes]]


def _quantiles(x: np.ndarray) -> np.ndarray:
  """Of the columns that have enough values, and enough different ones."""
  ordered, counts = np.sort(x, axis=0), np.sum(~np.isnan(x), axis=0)
  places = (np.array(_LEVELS)[:, None] * counts).astype(int)
  quantiles = np.take_along_axis(ordered, places, axis=0)
  is_known = (np.diff(quantiles[1:], axis=0) > 0).all(axis=0) & (counts >= _MIN_BATCH)
  return np.where(is_known, quantiles, np.nan)


def _fit_limits(
  dataset: Dataset, is_number: np.ndarray, labelled: Matrix, others: Matrix
) -> np.ndarray:
  everyone = dense_columns(dataset.features, is_number)
  everyone = everyone[dataset.kind_of_node == 0] if dataset.kind_of_node.any() else everyone
  known = dense_columns(labelled, is_number)
  overall, of_labels = _limits(everyone), _limits(known)
  x, ends = (
    dense_columns(others, is_number),
    np.array([np.fmin.reduce(known), np.fmax.reduce(known)]),
  )
  beyond = _outside(x, of_labels).sum(axis=0)
  # Without a gap, these are the same quantity's other values, and a trend may well go on there.
  beyond *= _outside(x, ends).sum(axis=0) < 1.5 * beyond
  is_unlike = _is_excess(beyond / max(others.shape[0], 1), 0, labelled.shape[0])
  # Labelled nodes often have more edges than the rest, and so other summaries of them.
  is_unlike &= dataset.column_kinds[is_number] != FeatureKind.EDGE_SUMMARY
  has_a_range = np.sum(np.diff(np.sort(known[:_SAMPLED_LABELS], axis=0), axis=0) > 0, axis=0) > 3
  return np.where(is_unlike & has_a_range, of_labels, overall)


def _limits(x: np.ndarray) -> np.ndarray:
  """The range, widened by half on each side on the scale that the experts see."""
  center, spread = RobustScaling.fit(sample_rows(x)).scales.astype(float)
  with warnings.catch_warnings(action="ignore"):  # A column may be missing throughout.
    ends = np.array([np.nanmin(x, axis=0), np.nanmax(x, axis=0)])
    low, high = np.arcsinh((ends - center) / (3 * spread))
    margin = np.maximum((high - low) / 2, 0.5)
    limits = (center + 3 * spread * np.sinh([low - margin, high + margin])).astype(np.float32)
  return np.where(np.isnan(limits), [[-np.inf], [np.inf]], limits)


def _outside(features: Matrix, limits: np.ndarray) -> Matrix:
  """`[nodes, features]`."""
  if isinstance(features, np.ndarray):
    return (features < limits[0]) | (features > limits[1])
  has_limits = np.flatnonzero(np.isfinite(limits).any(axis=0))
  nodes, own = np.nonzero(_outside(to_dense(features[:, has_limits]), limits[:, has_limits]))
  return sp.csr_array((np.ones(len(nodes), bool), (nodes, has_limits[own])), features.shape)


def _is_excess(shares: np.ndarray, counts: np.ndarray | int, total: int) -> np.ndarray:
  """Whether `counts` out of `total` labelled nodes are too few for such shares among the others."""
  is_larger = shares > 2 * np.divide(counts, total) + _MIN_EXCESS
  return is_larger & (len(shares) * scipy.special.bdtr(counts, total, shares) < _CHANCE)


def _without_zeros(cells: sp.sparray) -> sp.csc_array:
  cells = sp.csc_array(cells)
  cells.eliminate_zeros()
  return cells
