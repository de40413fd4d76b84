"""The node table: ids, labels and features."""

import collections
import dataclasses
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.data.limits import MAX_CLASSES
from nodereg_jax.data.tables import values
from nodereg_jax.data.tables.columns import Column, infer_column
from nodereg_jax.data.tables.parse import Expected
from nodereg_jax.data.tables.read import read_table
from nodereg_jax.data.tables.table import Table, listed, name_key, shown
from nodereg_jax.errors import InputError

_ID_NAMES = ("id", "node_id", "nodeid", "node", "vertex", "vertex_id")
_LABEL_NAMES = ("label", "class", "target", "y", "category")
_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+(e[+-]?\d+)?", re.IGNORECASE)


@dataclasses.dataclass(frozen=True)
class Schema:
  """How the training table was read; `predict` reads its tables the same way."""

  id: str
  label: str
  columns: tuple[Column, ...]
  has_header: bool = True
  weight: str | None = None  # Of the edge table.


def read_nodes(source: Any, reading: Reading, schema: Schema | None = None) -> Table:
  """Reads the file, keeping ids, labels and known categories as text."""
  named = [reading.id, reading.label, *((schema.id, schema.label) if schema else ())]
  names = [name for name in (*named, *_ID_NAMES, *_LABEL_NAMES) if name and not _is_number(name)]

  def is_header(rows: list[list[str]]) -> bool | None:
    first, below = rows[0], rows[1:]
    if reading.header is not None:
      return reading.header
    words = [i for i, cell in enumerate(first) if cell and not _is_number(cell)]
    if any(row[i : i + 1] == [first[i]] for row in below for i in words):
      return False  # A name does not come again among its own values.
    if (set(map(name_key, names)) - {"y"}) & set(map(name_key, first)):
      return True
    if schema:
      return schema.has_header
    if _is_number(first[0]):
      return False
    return None if any(map(_is_number, first)) else True

  def text_columns(table: Table) -> list[str]:
    if schema is None:
      asked = map(table.column, (*reading.categorical, *reading.text))
      return [id_column(table, reading), label_column(table, reading), *asked]
    known = (table.find([c.name]) for c in schema.columns if c.levels or c.notation)
    return [id_column(table, reading, schema), *filter(None, known)]

  expected = Expected(names if reading.header is not False else (), is_header, text_columns)
  table = read_table(source, "node", expected)
  if table.frame.empty:
    raise InputError(f"{table.source} has no nodes.")
  if schema and not schema.has_header:
    width = len(schema.columns) + 2
    if len(table.names) not in (width, width - (schema.label == str(width))):
      raise InputError(f"{table.source} needs the {width} columns that the model was trained on.")
  return table


def id_column(table: Table, reading: Reading, schema: Schema | None = None) -> str:
  if reading.id:
    return table.column(reading.id)
  if schema:
    features = {name_key(column.name) for column in schema.columns}
    return table.find([schema.id, *(n for n in _ID_NAMES if n not in features)]) or table.column(
      schema.id
    )
  found = table.find(_ID_NAMES)
  if found is None and re.fullmatch(r"column 1|Unnamed: 0", table.names[0]):
    raise InputError(
      f"{table.source}: the first column has no name. Pass --id=1 if it holds the ids, or else "
      "name the id column with --id."
    )
  return found or table.names[0]


def label_column(table: Table, reading: Reading) -> str:
  if reading.label:
    return table.column(reading.label)
  if not table.has_header:
    return table.names[-1]
  found = list(filter(None, (table.find([name]) for name in _LABEL_NAMES)))
  if len(found) != 1:
    columns = listed(found or table.names)
    raise InputError(f"{table.source}: name the label column with --label, among {columns}.")
  return found[0]


def ends_in_totals(table: Table, ids: np.ndarray, label: str | None) -> bool:
  """Whether the last row is named like a spreadsheet's sums, holds one, and has no real class."""
  if len(ids) < 3 or name_key(ids[-1]).rstrip(":") not in ("total", "totals", "grand_total", "sum"):
    return False
  if label and (cells := table.text(label))[-1] in set(cells[:-1]) - {""}:
    return False
  columns = (
    values.numbers(table, name) for name in table.names if table.text(name)[-1][-1:].isdigit()
  )
  return any(np.isclose(c.values[-1], np.nansum(c.values[:-1]), rtol=1e-3) for c in columns if c)


def node_ids(table: Table, name: str) -> np.ndarray:
  ids = table.text(name)
  if (ids == "").any():
    raise table.error((ids == "").argmax(), f"the id in column {name!r} is blank.")
  if (is_repeat := pd.Index(ids).duplicated()).any():
    repeat = is_repeat.argmax()
    earlier = table.frame.index[(ids == ids[repeat]).argmax()]
    problem = f"duplicate id {shown(ids[repeat])} in column {name!r}, first seen in row {earlier}."
    raise table.error(repeat, problem)
  return ids


def node_environments(table: Table, name: str) -> np.ndarray:
  cells = table.text(name)
  if (cells == "").any():
    raise table.error((cells == "").argmax(), f"the environment in column {name!r} is blank.")
  return cells.astype(str)


def node_labels(
  table: Table, name: str, unlabelled: Sequence[str] | None
) -> tuple[list[str], np.ndarray]:
  """The class names in order, and each node's index among them, or -1."""
  cells = table.text(name)
  distinct = set(cells)
  whole = {f"{cell}.0": cell for cell in distinct if cell.isdigit() and f"{cell}.0" in distinct}
  cells = np.array([whole.get(cell, cell) for cell in cells], object)
  blank = {"", *(unlabelled or ())}
  counts = collections.Counter(cell for cell in cells if cell not in blank)
  row_of = lambda value: (cells == value).argmax()
  if unlabelled is None:
    signed = set(counts) <= {"-1", "0", "1"} and len(counts) == 2
    for value in counts:
      if value.casefold() in values.MISSING - {"none", "-"} or (value == "-1" and not signed):
        raise table.error(
          row_of(value),
          f"the label {value!r} may mean unlabelled. If so, pass --unlabelled={value}; "
          "if it is a class, pass --unlabelled= with nothing after it.",
        )
  check_classes(f"{table.source}, column {name!r}", counts, lambda v: table.frame.index[row_of(v)])
  is_numeric = all(map(_is_number, counts))
  classes = sorted(counts, key=lambda c: (float(c.replace(",", ".")) if is_numeric else 0, c))
  return classes, pd.Index(classes, dtype=object).get_indexer(cells)


def check_classes(source: str, counts: dict[str, int], row_of: Any) -> None:
  """Refuses labels that are not a classification problem."""
  if len(counts) < 2:
    found = "".join(f"every label is {shown(c)}, from row {row_of(c)} on" for c in counts)
    raise InputError(
      f"{source}: {found or 'no node has a label'}; at least two classes are needed."
    )
  rarest = min(counts, key=lambda value: counts[value])
  example = f"{len(counts):,} different values, such as {shown(rarest)} in row {row_of(rarest)}"
  is_numeric = all(map(_is_number, counts))
  has_fractions = is_numeric and any(float(c.replace(",", ".")) % 1 for c in counts)
  is_scattered = len(counts) > sum(counts.values()) / 2
  if (has_fractions and (len(counts) > 20 or is_scattered)) or (
    is_numeric and len(counts) > 20 and len(counts) > sum(counts.values()) / 3
  ):
    raise InputError(f"{source} looks continuous: {example}. Group its values into classes.")
  if len(counts) > MAX_CLASSES or (is_scattered and len(counts) > 50):
    raise InputError(
      f"{source} has {example}: too many classes for its labels (limit {MAX_CLASSES})."
    )


def infer_schema(table: Table, reading: Reading, weight: str | None) -> Schema:
  id_name, label = id_column(table, reading), label_column(table, reading)
  if id_name == label:
    raise InputError(
      f"{table.source}: {label!r} cannot be both id and label; name the id with --id."
    )
  asked = {"categorical": reading.categorical, "text": reading.text, "ignored": reading.ignore}
  kinds = {table.column(name): kind for kind, names in asked.items() for name in names}
  # Sorted, so that the order of the columns changes nothing.
  names = sorted(set(table.names) - {id_name, label}, key=lambda name: (name_key(name), name))
  environment = reading.environment and table.column(reading.environment)
  if environment in (id_name, label):
    raise InputError(f"{table.source}: {environment!r} cannot also be the environment.")
  columns = tuple(
    Column(name, "ignored", remark="the environment")
    if name == environment
    else infer_column(table, name, reading.dates, kinds.get(name))
    for name in names
  )
  return Schema(id_name, label, columns, table.has_header, weight)


def _is_number(text: str) -> bool:
  return bool(_NUMBER.fullmatch(text))
