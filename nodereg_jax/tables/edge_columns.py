"""What an edge table's other columns are for: a weight, a type, or something to summarise."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import names, spelling
from nodereg_jax.tables.columns import asked_kinds, infer_column
from nodereg_jax.tables.edge_tables import EdgeTable
from nodereg_jax.tables.leaks import checked_edge_column
from nodereg_jax.tables.numbers import Notation
from nodereg_jax.tables.schema import Column, EdgeSchema

MAX_RELATIONS, _MAX_LEVELS = 16, 32
_DIRECTIONS = {"directed", "undirected", "mutual"}  # What Gephi calls an edge's type.
_SMALLEST_TIMESTAMP = 1e8
_LABEL_WORDS = {"label", "labels", "class", "mask", "split"}


class Target(NamedTuple):
  """What no edge column may restate.

  Attributes:
    name: Of the label column.
    classes: Their keys.
    labels: Each node's training class, or -1.
  """

  name: str
  classes: Collection[str]
  labels: np.ndarray


def infer_edge_schema(
  own: EdgeTable,
  ends: Sequence[np.ndarray],
  reading: Reading,
  target: Target,
  is_one_of_several: bool,
) -> tuple[EdgeSchema, list[str]]:
  """`ends` are the rows' nodes. Also gives warnings: a faulty column costs only that column."""
  table, warnings = own.table, []
  notation, asked = Notation(table, reading.decimal), asked_kinds(table, reading, positions=False)
  others = [name for name in table.names if name not in (*own.ends, *table.index)]
  type_name = table.named(reading.edge_type)
  weight, weights = _weight(notation, [n for n in others if n not in (*asked, type_name)], reading)
  columns: dict[str, Column] = {}
  for name in sorted(set(others) - {weight and weight.name}, key=lambda n: (names.name_key(n), n)):
    try:
      kind = "categorical" if name == type_name else asked.get(name)
      columns[name] = infer_column(notation, name, reading, kind)
    except InputError as error:
      if name in asked:
        raise
      warnings.append(f"The edge column {name!r} was left out. {error.with_flags}")
      columns[name] = Column(name, "ignored", remark="unreadable")
    if name not in (type_name, *asked):
      column = _unless_unfit(columns[name], target)
      columns[name] = checked_edge_column(table, column, ends, target.labels, warnings)

  type_name = type_name or _type_name(notation, columns, asked)
  edge_type = None
  if type_name and columns[type_name].is_used:
    del columns[type_name]
    edge_type = infer_column(notation, type_name, reading, "categorical")
  summarised = tuple(
    dataclasses.replace(c, levels=c.levels[:_MAX_LEVELS] if c.kind == "categorical" else ())
    if c.kind != "text"
    else Column(c.name, "ignored", remark="text")
    for c in columns.values()
  )
  is_scaled = is_one_of_several and np.any(weights > 0)
  unit = float(np.median(weights[weights > 0])) if is_scaled else 1.0
  schema = EdgeSchema(table.name, own.ends, own.kinds, weight, unit, edge_type, summarised)
  return schema, warnings


def _weight(
  notation: Notation, free: list[str], reading: Reading
) -> tuple[Column | None, np.ndarray]:
  """Unless the user names it, a signed column is no weight, and is summarised like any other."""
  table, nothing = notation.table, (None, np.zeros(0))
  asked = table.named(reading.weight)
  name = asked or table.roles.get("weight") or table.find(names.WEIGHTS)
  is_guess = name is None and not table.has_header and len(free) == 1
  name = free[0] if is_guess else name
  if name is None or (name not in free and not asked):
    return nothing
  numbers = notation.numbers(name, required=not is_guess)
  if numbers is None:
    return nothing
  values = numbers.values
  is_time = is_guess and np.all(values > _SMALLEST_TIMESTAMP)
  is_blank = len(values) and np.isnan(values).all()
  if not asked and (np.any(values < 0) or is_time or is_blank):
    return nothing
  return Column(name, "numeric", notation=numbers.marks, unit=numbers.unit), values


def _unless_unfit(column: Column, target: Target) -> Column:
  words = {word for word in names.words(column.name) if not word.isdigit()}
  label_words = set(names.words(target.name)) - {"target"}
  has_classes = column.kind == "categorical" and all(
    level in target.classes and not level.isdigit() for level in column.levels
  )
  # Gephi and Gremlin call an edge's type its label.
  is_a_type = words == {"label"} and column.kind == "categorical"
  is_named_so = bool(words & _LABEL_WORDS) or (bool(label_words) and label_words <= words)
  if column.is_used and (has_classes or (is_named_so and not is_a_type)):
    return Column(column.name, "ignored", remark="it may restate labels")
  if column.kind == "categorical" and set(column.levels) <= _DIRECTIONS:
    return Column(column.name, "ignored", remark="directions")
  if (
    column.kind == "categorical"
    and names.is_id_like(column.name)
    and len(column.levels) > _MAX_LEVELS
  ):
    return Column(column.name, "ignored", remark="identifiers")
  return column


def _type_name(
  notation: Notation, columns: dict[str, Column], asked: Collection[str]
) -> str | None:
  """By its name; or else the one column of a few categories, if there is just one."""
  table = notation.table
  for name in filter(None, (table.find([usual]) for usual in names.TYPES)):
    column = columns.get(name)
    if (
      column and name not in asked and column.kind == "numeric" and name.casefold() != "interaction"
    ):
      keys = spelling.id_keys(table.cells(name).distinct.texts[:1000])
      if len(keys) < table.size / 2 and all(key.isdigit() for key in keys if key):
        return name
    elif column and column.kind == "categorical":
      return name
  few = [
    n for n, c in columns.items() if c.kind == "categorical" and len(c.levels) <= MAX_RELATIONS
  ]
  return few[0] if len(few) == 1 else None
