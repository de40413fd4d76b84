"""A table that knows where its cells came from, so that errors can point at them."""

import dataclasses
import difflib
import functools
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodereg_jax.errors import InputError
from nodereg_jax.tables.cells import TEXT, Cells
from nodereg_jax.tables.names import name_key
from nodereg_jax.tables.spelling import as_text


def shown(value: object) -> str:
  text = as_text(value)
  return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Sequence[object], most: int = 8) -> str:
  more = f" and {len(names) - most:,} more" if len(names) > most else ""
  return ", ".join(map(shown, names[:most])) + more


@dataclasses.dataclass(frozen=True)
class Table:
  """Named columns, each made when it is asked for.

  Attributes:
    source: The file's path, or what stands for it in messages.
    name: A short one, such as the file's stem.
    columns: By unique names; "1", "2", … if there was no header.
    size: The number of rows.
    place: Where a row is, as an editor would show it.
    has_header: Whether the names are the user's.
    delimiter: Of a text file: a hint at its decimal mark.
    decimal: The decimal mark, if the format fixes it.
    is_unicode: False if the file had to be read as Windows-1252.
    roles: The columns that the format makes the `id`, `source`, `target` or `weight`.
    kinds: The kinds of node that it lists or joins, if the format names them.
    index: The columns that were a DataFrame's index.
  """

  source: str
  name: str
  columns: Mapping[str, Callable[[], Cells]]
  size: int
  place: Callable[[int], str]
  has_header: bool = True
  delimiter: str = ","
  decimal: str | None = None
  is_unicode: bool = True
  roles: Mapping[str, str] = dataclasses.field(default_factory=dict)
  kinds: tuple[str, ...] = ()
  index: tuple[str, ...] = ()

  @functools.cached_property
  def names(self) -> list[str]:
    return list(self.columns)

  def cells(self, name: str) -> Cells:
    if name not in self._made:
      self._made[name] = self.columns[name]()
    return self._made[name]

  @functools.cached_property
  def _made(self) -> dict[str, Cells]:
    return {}

  def cell(self, name: str, row: int | np.integer) -> str:
    return self.cells(name).take(np.array([row])).text[0].as_py()

  def is_blank(self, name: str) -> np.ndarray:
    cells = self.cells(name)
    text = cells.values if cells.is_text and not cells.values.null_count else cells.text
    return cells.spread(np.asarray(pc.or_(pc.equal(text, ""), pc.utf8_is_space(text))))

  def is_empty(self, name: str) -> bool:
    return not self.size or (not self.cell(name, 0) and bool(self.is_blank(name).all()))

  def error(self, row: int | np.integer, problem: str) -> InputError:
    return InputError(f"{self.place(int(row))}: {problem}")

  def find(self, usual: Iterable[str]) -> str | None:
    """The column with the first of these names that there is."""
    found = (name if name in self.columns else self._by_key.get(name_key(name)) for name in usual)
    return next(filter(None, found), None)

  @functools.cached_property
  def _by_key(self) -> dict[str, str]:
    return {name_key(name): name for name in self.names}

  def named(self, wanted: str | None) -> str | None:
    """A column by name, or by position: 1 is the first and -1 the last."""
    if not wanted or wanted in self.columns:
      return wanted or None
    if re.fullmatch(r"-?[1-9]\d{0,8}", wanted) and abs(int(wanted)) <= len(self.names):
      return self.names[int(wanted) - (int(wanted) > 0)]
    return self.find([wanted])

  def take(self, rows: np.ndarray) -> Self:
    taken = lambda name: self.cells(name).take(rows)
    columns = {name: functools.partial(taken, name) for name in self.names}
    place = lambda row: self.place(int(rows[row]))
    return dataclasses.replace(self, columns=columns, size=len(rows), place=place)

  def without(self, names: Collection[str | None]) -> Self:
    columns = {name: cells for name, cells in self.columns.items() if name not in names}
    return dataclasses.replace(self, columns=columns)


def check_column(tables: Sequence[Table], wanted: str | None) -> None:
  """Refuses a name that the user gave and no table has."""
  if not wanted or any(table.named(wanted) for table in tables):
    return
  names = list(dict.fromkeys(name for table in tables for name in table.names))
  close = difflib.get_close_matches(wanted, names, 1)
  hint = f"Did you mean {close[0]!r}?" if close else f"It has {listed(names)}."
  sources = " or ".join(dict.fromkeys(table.source for table in tables)) or "The input"
  raise InputError(f"{sources} has no column {wanted!r}. {hint}")


def unique_names(source: str, header: Sequence[object]) -> list[str]:
  """Cleans a header. A column without a name goes by its position."""
  names = [as_text(name) or f"column {i + 1}" for i, name in enumerate(header)]
  if (is_repeat := pd.Index(names, dtype=object).duplicated()).any():
    raise InputError(f"{source} has two columns named {shown(names[is_repeat.argmax()])}.")
  return names


def stacked(tables: Sequence[Table]) -> Table:
  """One below the other. Where a table lacks a column, its cells are blank."""
  if len(tables) == 1:
    return tables[0]
  starts = np.cumsum([0, *(table.size for table in tables)])

  def column(name: str) -> Cells:
    present = [(i, t.cells(own)) for i, t in enumerate(tables) if (own := t.find([name]))]
    is_one_type = len({cells.values.type for _, cells in present}) == 1
    kind = present[0][1].values.type if is_one_type else TEXT
    parts = [pa.nulls(table.size, kind) for table in tables]
    for i, cells in present:
      values = cells.values if is_one_type else cells.text
      parts[i] = values.take(cells.spread(np.arange(len(values))))
    originals = None
    if all(cells.originals is not None for _, cells in present):
      originals = pd.Series(None, range(starts[-1]), object)
      for i, cells in present:
        originals.iloc[starts[i] : starts[i + 1]] = cells.given(np.arange(tables[i].size))
    return Cells(pa.concat_arrays(parts), originals, present[0][1].is_categorical)

  def place(row: int) -> str:
    part = int(np.searchsorted(starts, row, "right")) - 1
    return tables[part].place(row - starts[part])

  first = tables[0]
  more = (name for table in tables[1:] for name in table.names if not first.find([name]))
  return dataclasses.replace(
    first,
    source=" with ".join(dict.fromkeys(table.source for table in tables)),
    columns={name: functools.partial(column, name) for name in (*first.names, *more)},
    size=int(starts[-1]),
    place=place,
    is_unicode=all(table.is_unicode for table in tables),
  )
