"""Feature columns that merely restate the label."""

import numpy as np
import pandas as pd

from nodereg_jax.tables.cells import missing_values
from nodereg_jax.tables.schema import Column
from nodereg_jax.tables.table import Table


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
        self.warnings.append(
          f"The column {column.name!r} was left out: the unlabelled nodes lack it, so it may "
          "restate the label and cannot help to predict it."
        )
        return Column(column.name, "ignored", remark="only labelled nodes have it")
    if column.kind not in ("vector", "embedding"):
      rows = self._rows[is_present[self._rows]]
      if cells.floats is None:
        values = cells.take(rows).distinct.codes
      else:
        values = cells.spread(cells.floats)[rows]
      if self._decides(pd.factorize(values, use_na_sentinel=False)[0], self._labels[rows]):
        self.warnings.append(
          f"The column {column.name!r} restates the label. The scores hold only if it is known "
          "before the label is; otherwise pass it to --ignore."
        )
    return column

  def _decides(self, codes: np.ndarray, classes: np.ndarray) -> bool:
    """Whether each value goes with one class, too often for that to be chance."""
    sizes, num_values = np.bincount(classes), codes.max(initial=0) + 1
    repeats, num_classes = len(codes) - num_values, np.count_nonzero(sizes)
    if not 1 < num_classes <= num_values or repeats < len(self._known) / 2:
      return False
    commonest = np.bincount(self._known).max() / len(self._known)
    if len(self._table.names) * commonest**repeats > 0.01:
      return False
    cells = np.bincount(codes * len(sizes) + classes, minlength=num_values * len(sizes))
    counts = cells.reshape(num_values, len(sizes))
    hits = np.bincount(classes, counts.argmax(axis=1)[codes] == classes)
    return bool(np.mean(hits[sizes > 0] / sizes[sizes > 0]) >= 0.98)
