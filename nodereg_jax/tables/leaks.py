"""Feature columns that merely restate the label."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nodereg_jax.data.limits import MAX_CLASSES
from nodereg_jax.tables.cells import missing_values
from nodereg_jax.tables.schema import Column
from nodereg_jax.tables.table import Table

_LEFT_OUT = (
  "The column {} was left out: the unlabelled nodes lack it, so it may restate the label and "
  "cannot help to predict it."
)
_RESTATES = (
  "The column {} restates the label. The scores hold only if it is known before the label is; "
  "otherwise pass it to --ignore."
)


class LeakCheck:
  """Warns of columns whose values decide the label, and drops those that only labelled nodes have.

  The latter would earn a good score and predict nothing. `labels` holds each row's class, or -1.
  """

  def __init__(self, table: Table, labels: np.ndarray) -> None:
    self._table, self._labels, self._is_labelled = table, labels, labels >= 0
    self._rows = np.flatnonzero(self._is_labelled)
    self._known = labels[self._rows]
    self.warnings: list[str] = []

  def checked(self, column: Column) -> Column:
    if not column.is_used or not len(self._known):
      return column
    cells, is_labelled = self._table.cells(column.name), self._is_labelled
    if cells.is_list:
      is_present = np.asarray(cells.values.is_valid())
    elif column.remark:
      is_present = cells.spread(~missing_values(cells.text))
    else:
      is_present = np.ones(len(is_labelled), bool)
    if column.remark and np.sum(~is_labelled) >= 10:
      among_labelled = is_present[is_labelled].mean()
      if among_labelled > 0.3 and is_present[~is_labelled].mean() < 0.1 * among_labelled:
        self.warnings.append(_LEFT_OUT.format(repr(column.name)))
        return Column(column.name, "ignored", remark="only labelled nodes have it")
    if column.kind not in ("vector", "embedding"):
      rows = self._rows[is_present[self._rows]]
      if cells.floats is None:
        values = cells.take(rows).distinct.codes
      else:
        values = cells.spread(cells.floats)[rows]
      codes = pd.factorize(values, use_na_sentinel=False)[0]
      if _decides(codes, self._labels[rows], self._known, len(self._table.names)):
        self.warnings.append(_RESTATES.format(repr(column.name)))
    return column


def checked_edge_column(
  table: Table, column: Column, ends: Sequence[np.ndarray], labels: np.ndarray, warnings: list[str]
) -> Column:
  """As `LeakCheck`, for a column that has one value for each node at one end of the edges."""
  cells = table.cells(column.name)
  if not column.is_used or cells.is_list or len(cells.values[:5000].unique()) > MAX_CLASSES:
    return column
  codes = cells.distinct.codes
  for nodes in ends:
    is_labelled = labels[nodes] >= 0
    pairs = pd.DataFrame({"node": nodes[is_labelled], "code": codes[is_labelled]}).drop_duplicates()
    values, classes = pd.factorize(pairs.code)[0], labels[pairs.node]
    if not pairs.node.is_unique or not _decides(values, classes, classes, len(table.names)):
      continue
    is_known = np.isin(codes[~is_labelled], pairs.code)
    if len(is_known) and is_known.mean() < 0.5:
      warnings.append(_LEFT_OUT.format(repr(column.name)))
      return Column(column.name, "ignored", remark="only labelled nodes have it")
    warnings.append(_RESTATES.format(repr(column.name)))
    break
  return column


def _decides(codes: np.ndarray, classes: np.ndarray, known: np.ndarray, num_columns: int) -> bool:
  """Whether each value goes with one class, too often for that to be chance.

  `known` holds all the labels, also of the nodes that have no value.
  """
  sizes, num_values = np.bincount(classes), codes.max(initial=0) + 1
  repeats, num_classes = len(codes) - num_values, np.count_nonzero(sizes)
  if not 1 < num_classes <= num_values or repeats < len(known) / 2:
    return False
  commonest = np.bincount(known).max() / len(known)
  if num_columns * commonest**repeats > 0.01:
    return False
  cells = np.bincount(codes * len(sizes) + classes, minlength=num_values * len(sizes))
  counts = cells.reshape(num_values, len(sizes))
  hits = np.bincount(classes, counts.argmax(axis=1)[codes] == classes)
  return bool(np.mean(hits[sizes > 0] / sizes[sizes > 0]) >= 0.98)
