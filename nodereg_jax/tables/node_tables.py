"""Tables of nodes or of labels: reading them, and finding their ids."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import names, spelling
from nodereg_jax.tables.delimited import Expected
from nodereg_jax.tables.frames import UNNAMED_INDEX
from nodereg_jax.tables.labels import is_number
from nodereg_jax.tables.numbers import Notation
from nodereg_jax.tables.schema import NodeSchema
from nodereg_jax.tables.sources import Source, read_table
from nodereg_jax.tables.table import Table, listed


class NodeTable(NamedTuple):
  """A table, its id column, and its kind of node. A table of labels may repeat an id."""

  table: Table
  id: str
  kind: int = 0
  is_labels: bool = False

  @property
  def ids(self) -> np.ndarray:
    """Each once."""
    return self.table.cells(self.id).distinct.texts


def read_node_table(
  source: Source, role: str, reading: Reading, stored: NodeSchema | None = None
) -> Table:
  """`role` is `node` or `label`."""
  asked = (reading.id, reading.label, *((stored.id, stored.label) if stored else ()))
  usual = [name for name in (*asked, *names.IDS, *names.LABELS) if name and not is_number(name)]
  is_told = reading.header is not None and role == "node"

  def is_header(rows: list[list[str]], _: Callable[[str], bool]) -> bool | None:
    first, below = rows[0], rows[1:]
    if is_told:
      return reading.header
    words = [i for i, cell in enumerate(first) if cell and not is_number(cell)]
    if any(row[i : i + 1] == [first[i]] for row in below for i in words):
      return False  # A name does not come again among its own values.
    if (set(map(names.name_key, usual)) - {"y"}) & set(map(names.name_key, first)):
      return True
    if stored:
      return stored.has_header
    if is_number(first[0]) or looks_like_those_below(rows, 0):
      return False
    return reading.header if any(map(is_number, first)) else True

  table = read_table(
    source, role, Expected(() if is_told and not reading.header else usual, is_header)
  )
  if not table.size:
    raise InputError(f"{table.source} has no {role}s.")
  return table


def looks_like_those_below(rows: list[list[str]], column: int) -> bool:
  """Whether the first row's cell is to the others as `gene1` is to `gene27`."""
  shapes = [re.sub(r"\d+", "0", row[column]) for row in rows if row[column:]]
  return len(shapes) > 1 and "0" in shapes[0] and len(set(shapes)) == 1


def id_candidates(table: Table, reading: Reading, others: Sequence[str] = ()) -> list[str]:
  """One column if a name says which, such as one of `others`; else the first and the index."""
  named = table.named(reading.id) or table.roles.get("id") or table.find([*others, *names.IDS])
  if named:
    return [named]
  first = table.names[0]
  if re.fullmatch(r"column 1|Unnamed: 0", first) and not table.index:
    raise InputError(
      f"{table.source}: the first column has no name. Pass --id=1 if it holds the ids, or else "
      "name the id column with --id."
    )
  if not table.index:
    return [first]
  candidates = [name for name in (first, *table.index) if name != table.named(reading.label)]
  return [name for name in dict.fromkeys(candidates) if _could_be_ids(table, name)] or [first]


def choose_id(table: Table, candidates: Sequence[str], mentioned: Callable[[], np.ndarray]) -> str:
  """The first of those that hold the most of the ids `mentioned` in the edges."""
  if len(candidates) == 1:
    return candidates[0]
  ids = mentioned()
  found = lambda name: np.sum(spelling.match(ids, table.cells(name).distinct.texts) >= 0)
  return max(candidates, key=found)


def stored_id(table: Table, reading: Reading, stored: NodeSchema) -> str | None:
  """The id column of a table to predict."""
  features = {names.name_key(column.name) for column in stored.used}
  usual = [name for name in names.IDS if name not in features]
  if stored.id == UNNAMED_INDEX:  # Every DataFrame has one, whether or not it means anything.
    return table.named(reading.id) or table.find([*usual, stored.id])
  return table.named(reading.id) or table.roles.get("id") or table.find([stored.id, *usual])


def label_column(tables: Sequence[NodeTable], reading: Reading) -> tuple[int, str]:
  """The first table that has labels, and their column."""
  searched = [i for i, own in enumerate(tables) if own.is_labels] or range(len(tables))
  for index in searched:
    table = tables[index].table
    usual = (table.find([name]) for name in names.LABELS)
    found = [table.named(reading.label)] if reading.label else list(usual)
    columns = [name for name in found if name and (name != tables[index].id or reading.label)]
    if len(columns) > 1:
      raise InputError(
        f"{table.source}: name the label column with --label, among {listed(columns)}."
      )
    if columns:
      return index, columns[0]
  table, id_name, _, is_labels = tables[searched[0]]
  others = [name for name in table.names if name not in (id_name, *table.index)]
  if others and not reading.label and (not table.has_header or (is_labels and not others[1:])):
    return searched[0], others[-1]
  if is_labels and not others:
    raise InputError(f"{table.source} has one column, but needs two: an id and a label.")
  among = f", among {listed(others)}" if others else ""
  elsewhere = "" if is_labels else ", or pass a file of labels as --labels"
  raise InputError(f"{table.source}: name the label column with --label{among}{elsewhere}.")


def check_not_edges(table: Table) -> None:
  """Refuses a table of edges that was passed as one of nodes."""
  if len(table.names) < 2 or table.find(names.IDS) or table.names[0] in table.index:
    return
  first, second = table.names[:2]
  is_usual = names.name_key(first) in names.SOURCES and names.name_key(second) in names.TARGETS
  is_named_so = is_usual or names.are_ends(first, second)
  if is_named_so and len(table.cells(first).distinct.texts) < table.size:
    raise InputError(f"{table.source} looks like a table of edges; those go in --edges.")


def totals_row(own: NodeTable, label: str | None) -> str | None:
  """The last row's id, if that is a spreadsheet's row of sums and has no real class."""
  table, last = own.table, own.table.size - 1
  name = table.cell(own.id, last)
  if last < 2 or names.name_key(name).rstrip(":") not in ("total", "totals", "grand_total", "sum"):
    return None
  if label and table.cell(label, last):
    codes = table.cells(label).distinct.codes
    if codes[-1] in codes[:-1]:
      return None
  notation = Notation(table, None)
  summed = (notation.numbers(n) for n in table.names if table.cell(n, last)[-1:].isdigit())
  is_sum = lambda values: np.isclose(values[-1], np.nansum(values[:-1]), rtol=1e-3)
  return name if any(is_sum(column.values) for column in summed if column) else None


def _could_be_ids(table: Table, name: str) -> bool:
  cells = table.cells(name)
  is_measure = pc.match_substring_regex(cells.text, r"^-?\d+\.\d*[1-9]$").true_count
  is_unique = len(cells.distinct.texts) == table.size and "" not in cells.distinct.texts
  # A column named as ids is one, and its repeats are a mistake to report.
  return (is_unique and not is_measure) or (names.is_id_like(name) and name != UNNAMED_INDEX)
