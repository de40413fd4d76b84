"""Matching a column of labels with the classes of a trained model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.data.limits import MAX_CLASSES
from nodereg_jax.errors import InputError
from nodereg_jax.tables import spelling
from nodereg_jax.tables.by_id import as_texts
from nodereg_jax.tables.labels import Classes, ask_about_marks
from nodereg_jax.tables.table import Table, listed


def match_classes(
  table: Table,
  name: str,
  reading: Reading,
  classes: Sequence[Any],
  is_wanted: np.ndarray,
  marks: Sequence[str] = (),
) -> Classes:
  """The names are `classes`, and then the labels that are none of them.

  Args:
    table: Holds the labels.
    name: Their column.
    reading: Says what means unlabelled, and whether letter case counts.
    classes: The model's.
    is_wanted: The rows whose labels are checked.
    marks: Further labels that mean unlabelled, unless they are among `classes`.
  """
  cells, known = table.cells(name), as_texts(classes)
  codes, first = cells.distinct.codes, cells.distinct.first_rows()
  texts = as_texts(cells.given(first))
  # A `Dataset` may have classes that differ only in case, whatever the reading.
  is_cased = reading.case_sensitive or len(set(spelling.category_keys(known))) < len(known)
  as_keys = spelling.id_keys if is_cased else spelling.category_keys
  keys = as_keys(texts)
  is_among = lambda wanted: pd.Index(keys, dtype=object).isin(as_keys(as_texts(wanted)))

  numbers = spelling.match(keys, as_keys(known))
  is_blank = is_among(["", *(reading.unlabelled or ())]) | (is_among(marks) & (numbers < 0))
  is_unknown = ~is_blank & (numbers < 0)
  codes_of_unknown, _ = pd.factorize(keys[is_unknown])
  spellings = pd.DataFrame({"text": texts, "first": first}, pd.Index(keys, dtype=object))
  unknown = spellings[is_unknown].groupby(codes_of_unknown).head(1)
  numbers[is_unknown], numbers[is_blank] = len(classes) + codes_of_unknown, -1

  labels = numbers[codes]
  wanted = np.unique(labels[is_wanted & (labels >= 0)])
  wanted_unknown = unknown.iloc[wanted[wanted >= len(classes)] - len(classes)]
  if reading.unlabelled is None:
    ask_about_marks(table, wanted_unknown)
  is_all_unknown = 0 < len(wanted) == len(wanted_unknown)
  if is_all_unknown or len(wanted_unknown) > MAX_CLASSES:
    raise InputError(
      f"{table.source}, column {name!r} holds {listed(wanted_unknown.text.tolist(), 4)}, but the "
      f"model's classes are {listed(classes)}."
    )
  return Classes([*classes, *unknown.text], labels)
