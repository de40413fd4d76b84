"""How each feature column is read, decided once and kept with the model."""

import collections
import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp

from nodereg_jax.data.tables import values
from nodereg_jax.data.tables.table import Table, listed
from nodereg_jax.errors import InputError

_MAX_LEVELS, _MAX_WORDS = 1000, 5000
_MAX_DENSE_LEVELS = 32
_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|\w+")  # Chinese and Japanese go by character.


@dataclasses.dataclass(frozen=True)
class Column:
  """A feature column.

  Attributes:
    name: As in the header.
    kind: `numeric`, `date`, `categorical`, `text` or `ignored`.
    levels: The categories or words that get a feature; others count as none of them.
    remark: Why it is ignored, or how much of it is missing.
    notation: Its decimal mark or date order, for later tables that do not show theirs.
  """

  name: str
  kind: str
  levels: tuple[str, ...] = ()
  remark: str = ""
  notation: str | None = None

  @property
  def is_bag(self) -> bool:
    return self.kind == "text" or len(self.levels) > _MAX_DENSE_LEVELS


def infer_column(table: Table, name: str, date_order: str | None, kind: str | None) -> Column:
  """Decides a column's kind, unless `kind` does."""
  if kind == "ignored":
    return Column(name, kind, remark="as asked")
  if kind is None:
    parsed, kind = values.numbers(table, name), "numeric"
    if parsed is None:
      parsed, kind = values.dates(table, name, date_order), "date"
    if parsed is not None:
      numbers = parsed.values
      is_missing = np.isnan(numbers)
      if is_missing.all() or numbers.min() == numbers.max():
        return Column(name, "ignored", remark="empty" if is_missing.all() else "constant")
      if re.fullmatch(r"column \d+|Unnamed: \d+", name) and _counts_rows(numbers):
        return Column(name, "ignored", remark="row numbers")
      return Column(name, kind, remark=_missing(is_missing.mean()), notation=parsed.notation)
    kind = None

  cells = values.present(table, name)
  counts, remark = cells.value_counts(), _missing(1 - len(cells) / len(table.frame))
  # Phrases that rarely repeat are text; repeated ones are categories, however long.
  has_phrases = np.mean([len(_WORD.findall(cell)) > 1 for cell in counts.index[:1000]] or 0) > 0.5
  if kind is None:
    is_varied = len(counts) > min(_MAX_LEVELS, len(cells) / 5)
    kind = "text" if has_phrases and is_varied else "categorical"
  if kind == "text":
    words = collections.Counter(word for cell in cells for word in set(_WORD.findall(cell)))
    levels = _most_frequent(dict(words), _MAX_WORDS)
  else:
    levels = _most_frequent(counts.to_dict(), _MAX_LEVELS)
  if not levels:
    return Column(name, "ignored", remark="no value occurs twice")
  return Column(name, kind, levels, remark)


def encode(
  table: Table, columns: Sequence[Column], date_order: str | None
) -> tuple[np.ndarray, sp.csr_array]:
  """The table's numbers (NaN where missing, few categories one-hot), and its bags of words."""
  used = [column for column in columns if column.kind != "ignored"]
  exact = set(table.names)
  names = [c.name if c.name in exact else table.find([c.name]) for c in used]
  if missing := [column.name for column, name in zip(used, names, strict=True) if name is None]:
    raise InputError(f"{table.source} lacks a column that the model needs: {listed(missing)}.")
  size = len(table.frame)
  dense, bags = [np.zeros((0, size), np.float32)], [sp.csr_array((size, 0), dtype=np.float32)]
  for column, name in zip(used, names, strict=True):
    assert name is not None
    if column.kind == "numeric":
      parsed = values.numbers(table, name, column.notation, required=True)
      assert parsed is not None
      dense.append(parsed.values[None].astype(np.float32))
    elif column.kind == "date":
      parsed = values.dates(table, name, date_order or column.notation, required=True)
      assert parsed is not None
      dense.append(_calendar(parsed.values))
    elif column.is_bag:
      bags.append(_indicators(table, name, column))
    else:
      dense.append(_indicators(table, name, column).toarray().T)
  return np.vstack(dense).T, sp.hstack(bags, format="csr")


def feature_names(columns: Sequence[Column]) -> list[str]:
  """A name for each column of the numbers that `encode` gives, and then of its bags."""
  waves = [
    f"{wave} of the {span}" for wave in ("sine", "cosine") for span in ("year", "week", "day")
  ]
  names = []
  for column in sorted(columns, key=lambda column: column.is_bag):
    if column.kind in ("numeric", "date"):
      names.append(column.name)
    names += [
      f"{column.name}: {part}" for part in (waves if column.kind == "date" else column.levels)
    ]
  return names


def category_indicators(columns: Sequence[Column]) -> np.ndarray:
  """Which of the numbers that `encode` gives stand for a category."""
  dense = [column for column in columns if not column.is_bag]
  widths = [len(feature_names([column])) for column in dense]
  return np.repeat([column.kind == "categorical" for column in dense], widths).astype(bool)


def _indicators(table: Table, name: str, column: Column) -> sp.csr_array:
  cells = values.present(table, name)
  if column.kind == "text":
    cells = cells.map(lambda cell: list(set(_WORD.findall(cell)))).explode()
  codes = pd.Index(column.levels, dtype=object).get_indexer(cells)
  positions = cells.index.to_numpy()[codes >= 0], codes[codes >= 0]
  shape = len(table.frame), len(column.levels)
  return sp.csr_array((np.ones(len(positions[0]), np.float32), positions), shape)


def _calendar(days: np.ndarray) -> np.ndarray:
  """The time itself, and where it falls in the year, the week and the day."""
  angles = 2 * np.pi * np.mod(days / np.array([[365.2425], [7], [1]]), 1)
  return np.vstack([days, np.sin(angles), np.cos(angles)]).astype(np.float32)


def _most_frequent(counts: dict[str, int], most: int) -> tuple[str, ...]:
  repeated = [value for value, count in counts.items() if count > 1]
  return tuple(sorted(repeated, key=lambda value: (-counts[value], value))[:most])


def _counts_rows(numbers: np.ndarray) -> bool:
  return len(np.unique(numbers)) == len(numbers) and bool((numbers % 1 == 0).all())


def _missing(share: float) -> str:
  return f"{max(share, 0.01):.0%} missing" if share else ""
