"""Feature columns that merely restate the label."""

import dataclasses

import numpy as np
import pandas as pd

from nodereg_jax.data.tables import values
from nodereg_jax.data.tables.columns import Column
from nodereg_jax.data.tables.nodes import Schema
from nodereg_jax.data.tables.table import Table


def check_for_leaks(
  table: Table, schema: Schema, classes: np.ndarray
) -> tuple[Schema, tuple[str, ...]]:
  """Names the columns that match the labels one to one.

  One that the unlabelled nodes mostly lack is also dropped: it would earn a perfect score and
  predict nothing.
  """
  is_labelled, num_classes = classes >= 0, classes.max() + 1
  known = classes[is_labelled]
  counts = np.bincount(known)
  # With a handful of labels, some column matches them by chance.
  chance = (
    len(schema.columns) * np.prod(1 + np.arange(min(num_classes, 10))) * 0.5 ** min(len(known), 200)
  )
  restating, columns = [], []
  for column in schema.columns:
    if chance < 0.01 and column.kind in ("numeric", "categorical"):
      codes = pd.factorize(table.frame[column.name])[0][is_labelled] + 1
      if _matches(pd.factorize(codes)[0], known, counts):
        restating.append(column.name)
        is_present = np.zeros(len(classes), bool)
        is_present[values.present(table, column.name).index] = True
        if is_present[~is_labelled].sum() < 0.1 * np.sum(~is_labelled):
          column = Column(
            column.name, "ignored", remark="restates the label, and is blank elsewhere"
          )
    columns.append(column)
  return dataclasses.replace(schema, columns=tuple(columns)), tuple(restating)


def _matches(codes: np.ndarray, classes: np.ndarray, counts: np.ndarray) -> bool:
  if codes.max() >= min(3 * len(counts), len(codes) / 2):
    return False
  table = np.zeros((codes.max() + 1, len(counts)))
  np.add.at(table, (codes, classes), 1)
  right = table.argmax(axis=1)[codes] == classes
  return bool(np.mean(np.bincount(classes, right) / counts) >= 0.98)
