"""Feature columns that merely restate the label."""

import dataclasses

import numpy as np
import pandas as pd

from nodereg_jax.data.tables import values
from nodereg_jax.data.tables.columns import Column
from nodereg_jax.data.tables.nodes import Schema
from nodereg_jax.data.tables.table import Table


def check_for_leaks(table: Table, schema: Schema, classes: np.ndarray) -> tuple[Schema, list[str]]:
  """Warns of columns whose values decide the label, and drops those that only labelled nodes have.

  The latter would earn a good score and predict nothing.
  """
  is_labelled = classes >= 0
  known, warnings, columns = classes[is_labelled], [], []
  for column in schema.columns:
    if column.kind != "ignored":
      cells = table.frame[column.name]
      is_present = cells.notna().to_numpy(copy=True)
      if not pd.api.types.is_numeric_dtype(cells):
        is_present = np.isin(np.arange(len(cells)), values.present(table, column.name).index)
      codes = np.where(is_present, pd.factorize(cells)[0], -1)[is_labelled]
      if (
        np.sum(~is_labelled) >= 10
        and is_present[~is_labelled].mean() < 0.1 * np.mean(codes >= 0) > 0.03
      ):
        warnings.append(
          f"The column {column.name!r} was left out: the unlabelled nodes lack it, so it may "
          "restate the label and cannot help to predict it."
        )
        column = Column(column.name, "ignored", remark="only labelled nodes have it")
      elif _decides(codes, known, len(schema.columns)):
        warnings.append(
          f"The column {column.name!r} restates the label. The scores hold only if it is known "
          "before the label is; otherwise pass it to --ignore."
        )
    columns.append(column)
  return dataclasses.replace(schema, columns=tuple(columns)), warnings


def _decides(codes: np.ndarray, classes: np.ndarray, num_columns: int) -> bool:
  """Whether each value goes with one class, too often for that to be chance."""
  counts, is_present = np.bincount(classes), codes >= 0
  codes, classes = pd.factorize(codes[is_present])[0], classes[is_present]
  repeats = len(codes) - codes.max(initial=0) - 1
  if repeats < len(is_present) / 2 or num_columns * (counts.max() / counts.sum()) ** repeats > 0.01:
    return False
  table = np.zeros((codes.max() + 1, len(counts)), np.int32)
  np.add.at(table, (codes, classes), 1)
  is_right, sizes = table.argmax(axis=1)[codes] == classes, np.bincount(classes)
  return bool(
    np.sum(sizes > 0) > 1
    and np.mean(np.bincount(classes, is_right)[sizes > 0] / sizes[sizes > 0]) >= 0.98
  )
