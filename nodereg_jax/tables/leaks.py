"""Edge columns that merely restate the label. `classifier/leaks/` checks the nodes' own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from nodereg_jax.data.limits import MAX_CLASSES
from nodereg_jax.tables.schema import Column
from nodereg_jax.tables.table import Table

_LEFT_OUT = (
  "The column {} was left out: the unlabelled nodes lack it, so it may restate the label and "
  "cannot help to predict it."
)
RESTATES = (
  "The column {} restates the label. The scores hold only if it is known before the label is; "
  "otherwise pass it to --ignore."
)


def checked_edge_column(
  table: Table, column: Column, ends: Sequence[np.ndarray], labels: np.ndarray, warnings: list[str]
) -> Column:
  """Warns if a column's values decide the label of the node at one end of the edges.

  If only labelled nodes have those values, it is left out. `labels` has each node's class, or -1.
  """
  cells = table.cells(column.name)
  if not column.is_used or cells.is_list or len(cells.values[:5000].unique()) > MAX_CLASSES:
    return column
  codes = cells.distinct.codes
  for nodes in ends:
    is_labelled = labels[nodes] >= 0
    pairs = pd.DataFrame({"node": nodes[is_labelled], "code": codes[is_labelled]}).drop_duplicates()
    values, classes = pd.factorize(pairs.code)[0], labels[pairs.node]
    if not pairs.node.is_unique or not decides(values, classes, classes, len(table.names)):
      continue
    is_known = np.isin(codes[~is_labelled], pairs.code)
    if len(is_known) and is_known.mean() < 0.5:
      warnings.append(_LEFT_OUT.format(repr(column.name)))
      return Column(column.name, "ignored", remark="only labelled nodes have it")
    warnings.append(RESTATES.format(repr(column.name)))
    break
  return column


def decides(codes: np.ndarray, classes: np.ndarray, known: np.ndarray, num_columns: int) -> bool:
  """Whether each value goes with one class, too often for that to be chance.

  `known` holds all the labels, also of the nodes that have no value.
  """
  sizes, num_values = np.bincount(classes), codes.max(initial=0) + 1
  repeats, num_classes = len(codes) - num_values, np.count_nonzero(sizes)
  if not 1 < num_classes <= num_values or repeats <= len(known) / 2:
    return False
  commonest = np.bincount(known).max() / len(known)
  if num_columns * commonest**repeats > 0.01:
    return False
  cells = np.bincount(codes * len(sizes) + classes, minlength=num_values * len(sizes))
  counts = cells.reshape(num_values, len(sizes))
  hits = np.bincount(classes, counts.argmax(axis=1)[codes] == classes)
  return bool(np.mean(hits[sizes > 0] / sizes[sizes > 0]) >= 0.98)
