"""A table's columns as features, the way their `Column`s say."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.config import Reading
from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.errors import InputError
from nodereg_jax.tables import spelling
from nodereg_jax.tables.cells import Cells
from nodereg_jax.tables.columns import find_words
from nodereg_jax.tables.numbers import Notation
from nodereg_jax.tables.schema import Column
from nodereg_jax.tables.table import Table, listed
from nodereg_jax.tables.text_model import Embedder
from nodereg_jax.tables.times import MONTHLY, dates, times_of_day
from nodereg_jax.tables.vectors import vectors

_MAX_DENSE_LEVELS = 32
_DAYS = {"year": 365.2425, "week": 7, "day": 1}
_SPARSE_SHARE, _SPARSE_WIDTH = 0.2, 64


class Features(NamedTuple):
  """Some features side by side.

  Attributes:
    values: `[rows, width]`, NaN where missing.
    kinds: Each one's `FeatureKind`.
    names: Each one's.
    columns: The user's column that each comes from.
  """

  values: np.ndarray | sp.sparray
  kinds: Sequence[int]
  names: Sequence[str]
  columns: Sequence[str]

  @classmethod
  def of(cls, values: np.ndarray | sp.sparray, kind: int, names: Sequence[str]) -> "Features":
    return cls(values, [kind] * len(names), names, names)

  def from_column(self, column: str) -> "Features":
    return self._replace(columns=[column] * len(self.names))


def own_names(table: Table, columns: Sequence[Column]) -> dict[str, str]:
  """What this table calls each of a model's columns."""
  found = {column.name: table.find([column.name]) for column in columns}
  if missing := [name for name, own in found.items() if own is None]:
    raise InputError(f"{table.source} lacks a column that the model needs: {listed(missing)}.")
  return {name: own for name, own in found.items() if own}


def stored_notation(table: Table, columns: Sequence[Column], reading: Reading) -> Notation:
  own = own_names(table, columns)
  marks = {own[c.name]: c.notation for c in columns if c.kind == "numeric" and c.notation}
  return Notation(table, reading.decimal, marks)


def encode(
  notation: Notation, column: Column, reading: Reading, embedder: Embedder | None = None
) -> Iterator[Features]:
  """One column's features. For a number, date or time, the first is the value itself."""
  table, title = notation.table, column.name
  (name,) = own_names(table, [column]).values()
  if column.kind == "numeric":
    numbers = notation.numbers(name, required=True, unit=column.unit)
    assert numbers is not None
    yield Features.of(numbers.values[:, None], FeatureKind.NUMBER, [title])
  elif column.kind == "date":
    is_monthly = column.notation == MONTHLY
    order = column.notation if is_monthly else reading.dates or column.notation
    found = dates(table, name, order, required=True)
    assert found is not None
    yield _with_cycles(title, found.values, _DAYS)
  elif column.kind == "time":
    hours = times_of_day(table, name, required=True)
    assert hours is not None
    yield _with_cycles(title, hours, {"day": 24})
  elif column.kind in ("vector", "embedding"):
    matrix = vectors(table, name, column.width)
    kind = FeatureKind.NUMBER if column.kind == "vector" else FeatureKind.EMBEDDING
    yield Features.of(matrix, kind, [f"{title}: {i + 1}" for i in range(column.width)])
  elif column.width:
    assert embedder is not None
    yield _embedded(table.cells(name), column, embedder)
  if column.levels:
    yield _indicators(table.cells(name), column)


def level_codes(cells: Cells, levels: Sequence[str]) -> np.ndarray:
  """Each row's position among some categories, or -1."""
  codes, texts = cells.distinct
  return spelling.match(spelling.folded(texts), levels)[codes]


def side_by_side(parts: Iterable[Features], size: int) -> Features:
  """One matrix: sparse if it is wide and mostly zero, and float32 unless that would lose digits."""
  blocks, kinds, names, sources = [], list[int](), list[str](), list[str]()
  for part in parts:
    blocks.append(_Block.of(part.values))
    kinds += part.kinds
    names += part.names
    sources += part.columns
  dtype = np.result_type(np.float32, *{block.values.dtype for block in blocks})
  starts = np.cumsum([0, *(block.width for block in blocks)])
  stored = sum(block.values.size for block in blocks)
  if len(names) >= _SPARSE_WIDTH and stored < 2 * _SPARSE_SHARE * size * len(names):
    positions = [
      b.flat_positions() + size * start for b, start in zip(blocks, starts, strict=False)
    ]
    columns, rows = np.divmod(np.concatenate(positions), size)
    values = np.concatenate([block.values for block in blocks], dtype=dtype)
    matrix = sp.csr_array(
      (values, (rows.astype(np.int32), columns.astype(np.int32))), (size, len(names))
    )
    matrix.eliminate_zeros()
    return Features(matrix, kinds, names, sources)
  dense = np.zeros((len(names), size), dtype)
  for block, start in zip(blocks, starts, strict=False):
    where = slice(None) if block.positions is None else block.positions
    dense[start : start + block.width].ravel()[where] = block.values
  return Features(dense.T, kinds, names, sources)


class _Block(NamedTuple):
  """A matrix column by column: all its values, or only some with their flat positions.

  A SciPy matrix for each of 10,000 columns would take longer to make than the file does to read.
  """

  values: np.ndarray
  positions: np.ndarray | None
  width: int

  @classmethod
  def of(cls, matrix: np.ndarray | sp.sparray) -> "_Block":
    size, width = matrix.shape
    if isinstance(matrix, np.ndarray):
      values, positions = matrix.T.ravel(), None
      if np.count_nonzero(is_stored := values != 0) < _SPARSE_SHARE * len(values):
        positions = np.flatnonzero(is_stored)
        values = values[positions]
    else:
      entries = sp.coo_array(matrix)
      values, positions = entries.data, entries.col.astype(np.int64) * size + entries.row
    rounded = values.astype(np.float32)
    errors = np.abs(values - rounded)
    loses_digits = np.any(errors > 0) and np.nanmax(errors) > 1e-4 * min(
      1, np.nanmax(values) - np.nanmin(values)
    )
    return cls(values if loses_digits else rounded, positions, width)

  def flat_positions(self) -> np.ndarray:
    return np.arange(len(self.values)) if self.positions is None else self.positions


def _with_cycles(title: str, values: np.ndarray, periods: dict[str, float]) -> Features:
  """The time itself, and where it falls in each period."""
  angles = 2 * np.pi * np.mod(values[:, None] / list(periods.values()), 1)
  waves = [f"{title}: {wave} of the {span}" for wave in ("sine", "cosine") for span in periods]
  matrix = np.column_stack([values, np.sin(angles), np.cos(angles)])
  return Features.of(matrix, FeatureKind.NUMBER, [title, *waves])


def _indicators(cells: Cells, column: Column) -> Features:
  names = [f"{column.name}: {level}" for level in column.levels]
  if column.kind == "text":
    return Features.of(find_words(cells, column.levels)[0], FeatureKind.BAG, names)
  codes = level_codes(cells, column.levels)
  rows = np.flatnonzero(codes >= 0)
  matrix = sp.coo_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), len(names)))
  is_many = len(names) > _MAX_DENSE_LEVELS
  return Features.of(matrix, FeatureKind.BAG if is_many else FeatureKind.CATEGORY, names)


def _embedded(cells: Cells, column: Column, embedder: Embedder) -> Features:
  codes, texts = cells.distinct
  is_present = ~spelling.is_missing(spelling.folded(texts))
  matrix = np.full((len(texts), column.width), np.nan, np.float32)
  matrix[is_present] = embedder.embed(spelling.id_keys(texts[is_present]))
  names = [f"{column.name}: embedding {i + 1}" for i in range(column.width)]
  return Features.of(matrix[codes], FeatureKind.EMBEDDING, names)
