"""Deciding what each column holds. That is done once, and kept with the model."""

import dataclasses
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
import scipy.sparse as sp

from nodereg_jax.config import Reading
from nodereg_jax.tables import names, spelling
from nodereg_jax.tables.cells import Cells
from nodereg_jax.tables.numbers import Notation, Numbers
from nodereg_jax.tables.schema import UNREPEATED, Column, Kind
from nodereg_jax.tables.table import Table
from nodereg_jax.tables.times import dates, times_of_day
from nodereg_jax.tables.vectors import vectors

WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+")  # Chinese and Japanese go by character.

_MAX_LEVELS, _MAX_WORDS, _MAX_SHORT_VECTOR = 1000, 5000, 32
_KEY = re.compile(r"\S*\d\S*\d\S*")


def asked_kinds(table: Table, reading: Reading, *, positions: bool = True) -> dict[str, Kind]:
  """The kinds that the user has given to this table's columns, by name or perhaps by position."""
  asked: dict[Kind, Any] = {
    "numeric": reading.numeric,
    "categorical": reading.categorical,
    "text": reading.text,
    "ignored": reading.ignore,
  }
  find = table.named if positions else lambda name: table.has_header and table.find([name])
  return {found: kind for kind, own in asked.items() for name in own if (found := find(name))}


def infer_column(notation: Notation, name: str, reading: Reading, asked: Kind | None) -> Column:
  """Decides a column's kind, unless the user has."""
  table = notation.table
  if asked == "ignored":
    return Column(name, "ignored", remark="as asked")
  cells = table.cells(name)
  if asked is None and cells.is_categorical and not _has_fractions_or_lists(cells):
    asked = "categorical"
  if asked in ("categorical", "text"):
    return _of_words(name, cells, asked)
  if asked is None and names.is_code_like(name) and not _has_fractions_or_lists(cells):
    return _of_codes(name, cells)
  if numbers := notation.numbers(name, required=asked == "numeric"):
    return _of_numbers(name, cells, numbers, may_be_codes=asked is None)
  if not cells.is_list:
    if found := dates(table, name, reading.dates):
      return _unless_constant(Column(name, "date", notation=found.order), found.values)
    if (hours := times_of_day(table, name)) is not None:
      return _unless_constant(Column(name, "time"), hours)
  if (matrix := vectors(table, name)) is not None:
    kind: Kind = "embedding" if _is_embedding(matrix) else "vector"
    return _unless_constant(Column(name, kind, width=matrix.shape[1]), matrix)
  return _of_words(name, cells, "text" if cells.is_list else None)


def find_words(
  cells: Cells, vocabulary: tuple[str, ...] | None = None
) -> tuple[sp.csr_array, np.ndarray]:
  """Which words each row has, and the words."""
  from sklearn.feature_extraction.text import CountVectorizer

  codes, texts = cells.distinct
  texts = spelling.folded(texts)
  counter = CountVectorizer(analyzer=WORD.findall, vocabulary=vocabulary, binary=True)
  has_word = counter.fit_transform(np.where(spelling.is_missing(texts), "", texts))
  return sp.csr_array(has_word)[codes], counter.get_feature_names_out()


def _of_numbers(name: str, cells: Cells, numbers: Numbers, may_be_codes: bool) -> Column:
  values = numbers.values
  column = _unless_constant(
    Column(name, "numeric", notation=numbers.marks, unit=numbers.unit), values
  )
  if not (column.is_used and may_be_codes) or numbers.unit:
    return column
  is_a_time = not {"time", "timestamp", "ts", "at"}.isdisjoint(names.words(name))
  largest = np.fmax.reduce(values)
  is_too_long = (
    largest > 1e14 and np.fmin.reduce(values) > 1e14 and not is_a_time
  )  # For a count or an amount.
  if names.is_unnamed(name) or names.is_serial_like(name) or is_too_long:
    is_whole = not np.any(values % 1)
    if is_whole and len(np.unique(values)) == len(values):
      return Column(name, "ignored", remark="identifiers")
  if largest < 5 or np.any(values[:100] % 1 > 0):
    return column
  if cells.is_text and pc.match_substring_regex(cells.text, r"^0\d{2,}$").true_count:
    return _of_codes(name, cells)
  present = values[~np.isnan(values)]
  if np.any(present % 1):
    return column
  distinct, counts = np.unique(present, return_counts=True)
  is_plain = not pc.match_substring_regex(cells.text, r"\.\d*[1-9]|[^\w.]").true_count
  if is_plain and _may_be_codes(distinct, counts):
    return dataclasses.replace(column, levels=_of_words(name, cells, "categorical").levels)
  return column


def _may_be_codes(distinct: np.ndarray, counts: np.ndarray) -> bool:
  """A measure's neighbouring values are about as common as each other; a code's are not."""
  if len(distinct) < 5 or distinct[0] < 0 or np.median(counts) < 3:
    return False
  step = np.gcd.reduce(np.diff(np.minimum(distinct, 2**62)).astype(np.int64))
  is_next = np.diff(distinct) == step
  below, above = np.append(0, counts[:-1] * is_next), np.append(counts[1:] * is_next, 0)
  surprise = np.abs(counts - (below + above) / 2) - np.sqrt(counts)
  return bool(surprise[1:-1].sum() > 0.3 * counts[1:-1].sum())


def _of_codes(name: str, cells: Cells) -> Column:
  counts = _counts(cells)
  if len(counts) > 0.9 * counts.sum():
    return Column(name, "ignored", remark="identifiers")
  return _of_words(name, cells, "categorical")


def _of_words(name: str, cells: Cells, kind: Kind | None) -> Column:
  counts, size = _counts(cells), len(cells.distinct.codes)
  if counts.empty:
    return Column(name, "ignored", remark="empty")
  if kind is None:
    sample = counts.index[:: len(counts) // 1000 + 1]
    share = lambda holds: np.mean([bool(holds(key)) for key in sample])
    if len(counts) > 0.9 * counts.sum() and share(_KEY.fullmatch) > 0.9:
      return Column(name, "ignored", remark="identifiers")
    # Phrases that rarely repeat are text; repeated ones are categories, however long.
    has_phrases = share(lambda key: len(WORD.findall(key)) > 1) > 0.5
    is_varied = len(counts) > min(_MAX_LEVELS, counts.sum() / 5)
    kind = "text" if has_phrases and is_varied else "categorical"
  remark = _missing(1 - counts.sum() / size)
  if kind == "text" and any(map(WORD.search, counts.index)):
    has_word, words = find_words(cells)
    counts = pd.Series(has_word.sum(axis=0), words)
  counts = counts[counts > 1].sort_values(ascending=False, kind="stable")
  levels = tuple(counts.index[: _MAX_WORDS if kind == "text" else _MAX_LEVELS])
  if not levels:
    return Column(name, "ignored", remark=UNREPEATED)
  if kind == "categorical" and counts.iloc[0] == size:
    return Column(name, "ignored", remark="constant")
  return Column(name, kind, levels, remark)


def _counts(cells: Cells) -> pd.Series:
  """The rows of each category, by its key, in the keys' order."""
  codes, texts = cells.distinct
  keys = spelling.category_keys(texts)
  counts = pd.Series(np.bincount(codes, minlength=len(texts)), pd.Index(keys, dtype=object))
  return counts[~spelling.is_missing(keys)].groupby(level=0).sum()


def _has_fractions_or_lists(cells: Cells) -> bool:
  """Codes such as ICD's 250.1 repeat, which tells them from measures."""
  if cells.is_list:
    return True
  has_fractions = pc.match_substring_regex(cells.text[:1000], r"^\[|\d\.\d*[1-9]\d*$").true_count
  return bool(has_fractions) and 2 * len(cells.distinct.texts) > len(cells.distinct.codes)


def _is_embedding(matrix: np.ndarray) -> bool:
  if matrix.shape[1] <= _MAX_SHORT_VECTOR:
    return False
  rows = matrix[~np.isnan(matrix).any(axis=1)]
  low, high = np.quantile(rows.std(axis=0), [0.05, 1]) if len(rows) else (0, 0)
  return bool(high < 20 * low and np.mean(rows != 0) > 0.9)


def _unless_constant(column: Column, values: np.ndarray) -> Column:
  missing = np.count_nonzero(np.isnan(values))
  if missing == values.size:
    return Column(column.name, "ignored", remark="empty")
  if np.all(values == values[0]):
    return Column(column.name, "ignored", remark="constant")
  return dataclasses.replace(column, remark=_missing(missing / values.size)) if missing else column


def _missing(share: float) -> str:
  return f"{max(share, 0.01):.0%} missing" if share else ""
