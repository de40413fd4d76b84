"""Recognising a node table's own column of labels, from labels that were given apart from it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nodereg_jax.tables import names, spelling
from nodereg_jax.tables.by_id import as_texts
from nodereg_jax.tables.table import Table

_USUAL_NAMES = ("label", "class", "target")  # Unlike these, `y` and `category` are often features.
_MAX_VALUES = 2000
_AGREEMENT = 0.9  # Leaves room for labels that were corrected, or made noisy.
_CHANCE = 0.01


def holds_labels(
  table: Table, name: str, rows: np.ndarray, classes: np.ndarray, class_names: Sequence[Any]
) -> bool:
  """Whether a column has the labels, be they spelled the same, recoded or grouped.

  Args:
    table: Of nodes.
    name: The column.
    rows: The labelled nodes' rows, or -1 for those that the table lacks.
    classes: Their positions in `class_names`.
    class_names: The classes.
  """
  if names.name_key(name) in _USUAL_NAMES:
    return True
  cells = table.cells(name)
  if cells.is_list or len(cells.values[: 2 * _MAX_VALUES].unique()) > _MAX_VALUES:
    return False
  codes, texts = cells.distinct
  keys, class_keys = (spelling.category_keys(own) for own in (texts, as_texts(class_names)))
  is_value = ~spelling.is_missing(keys) | np.isin(keys, class_keys)
  is_present = (rows >= 0) & is_value[codes[rows]]
  if not is_present.any():  # It may hold the labels of the other nodes alone.
    return bool((rows >= 0).any() and is_value.any() and np.isin(keys[is_value], class_keys).all())

  values, classes = keys[codes[rows[is_present]]], classes[is_present]
  if len(np.unique(classes)) < 2:
    return False
  if _mean_over_classes(values == class_keys[classes], classes) >= _AGREEMENT:
    return True
  return _decides(pd.factorize(values)[0], classes, len(table.names))


def _decides(codes: np.ndarray, classes: np.ndarray, num_columns: int) -> bool:
  """Whether each value goes with one class: one for one, or too often for that to be chance."""
  counts = np.zeros((codes.max() + 1, classes.max() + 1), int)
  np.add.at(counts, (codes, classes), 1)
  if _mean_over_classes(counts.argmax(axis=1)[codes] == classes, classes) < 0.98:
    return False
  sizes, repeats = counts.sum(axis=0), len(codes) - len(counts)
  is_one_for_one = len(counts) == np.count_nonzero(sizes) and repeats > 0
  by_chance = num_columns * (sizes.max() / len(codes)) ** repeats
  return bool(is_one_for_one or (repeats >= len(codes) / 2 and by_chance < _CHANCE))


def _mean_over_classes(is_hit: np.ndarray, classes: np.ndarray) -> float:
  """A rare class counts as much as a common one."""
  sizes = np.bincount(classes)
  return float(np.mean(np.bincount(classes, is_hit)[sizes > 0] / sizes[sizes > 0]))
