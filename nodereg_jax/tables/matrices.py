"""Edges that come as a matrix: an adjacency matrix, or PyG's two rows of ends."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from nodereg_jax.errors import InputError
from nodereg_jax.tables import spelling
from nodereg_jax.tables.frames import from_frame
from nodereg_jax.tables.labels import is_number
from nodereg_jax.tables.numbers import Notation
from nodereg_jax.tables.table import Table

_WIDER_THAN_EDGES = 8  # Columns. A square table of so few may just be a very short list of edges.


def edge_index_rows(rows: list[list[str]]) -> list[list[str]] | None:
  """The two rows, less the header and index that pandas would add; None for any other table."""
  if len(rows) == 3 and rows[0][-1].strip() in (str(len(rows[0]) - 1), str(len(rows[0]) - 2)):
    skipped = int(not rows[0][0].strip())
    if rows[0][skipped : skipped + 3] == ["0", "1", "2"]:
      rows = [row[skipped:] for row in rows[1:]]
  if len(rows) != 2 or len(rows[0]) != len(rows[1]) or len(rows[0]) < 4:
    return None
  keys = spelling.id_keys(np.array(rows[0][:100] + rows[1][:100], object))
  is_long = len(rows[0]) > _WIDER_THAN_EDGES and len(set(rows[0])) < len(rows[0])
  return rows if is_long or all(key.isdigit() for key in keys) else None


def from_adjacency_matrix(table: Table, known: Sequence[np.ndarray]) -> Table | None:
  """Its entries as a table of edges; None if it is no such matrix. `known` holds the nodes' ids."""
  columns = [name for name in table.names if name not in table.index]
  if len(columns) < 3 or abs(table.size - len(columns)) > 1 or table.roles:
    return None
  texts = lambda name: table.cells(name).distinct.texts[table.cells(name).distinct.codes]
  body, column_ids, row_ids = table, np.array(columns, object), None
  if not table.has_header:
    top = np.array([table.cell(name, 0) for name in columns], object)
    has_both = len(set(top[1:])) == len(top) - 1 and set(top[1:]) == set(texts(columns[0])[1:])
    if has_both or table.size > len(columns):
      body, column_ids = table.take(np.arange(1, table.size)), top
  has_column_ids = table.has_header or body is not table
  if body.size < len(columns):
    row_ids, columns, column_ids = texts(columns[0])[-body.size :], columns[1:], column_ids[1:]
  elif table.index and set(texts(table.index[0])) == set(columns):
    row_ids = texts(table.index[0])
  if body.size != len(columns) or not _holds_a_matrix(body, columns):
    return None
  # Names that are just positions say nothing about the ids.
  is_named = has_column_ids and any(
    text.lstrip("VX") != str(i + (column_ids[0] != "0")) for i, text in enumerate(column_ids)
  )
  if row_ids is None:
    row_ids = column_ids = column_ids if is_named else _ids_in_order(table, known, body.size)
  elif not has_column_ids or set(row_ids) != set(column_ids):
    as_in_r = lambda ids: [re.sub(r"^X|\W", "", text) for text in ids]
    if is_named and as_in_r(row_ids) != as_in_r(column_ids):
      raise not_square(table)
    column_ids = row_ids

  notation, parts = Notation(body, None), []
  for position, name in enumerate(columns):
    numbers = notation.numbers(name, required=True)
    assert numbers is not None
    rows = np.flatnonzero(np.nan_to_num(numbers.values))
    parts.append((rows, np.full(len(rows), position), numbers.values[rows]))
  rows, positions, weights = map(np.concatenate, zip(*parts, strict=True))
  frame = pd.DataFrame({"(row)": row_ids[rows], "(column)": column_ids[positions]})
  if np.any(weights != 1):
    frame["weight"] = weights
  edges = from_frame(table.source, table.name, frame, source="(row)", target="(column)")
  return dataclasses.replace(edges, place=lambda row: body.place(rows[row]))


def not_square(table: Table) -> InputError:
  return InputError(
    f"{table.source} looks like a matrix, but not one with a row and a column for each node. Save "
    "one row for each edge instead."
  )


def _holds_a_matrix(body: Table, columns: list[str]) -> bool:
  cells = [body.cell(name, row) for name in columns[:20] for row in range(min(body.size, 5))]
  if not all(is_number(cell) or cell.casefold() in ("", "true", "false", "nan") for cell in cells):
    return False
  diagonal = (body.cell(name, row) for row, name in enumerate(columns))
  is_empty = lambda cell: cell.strip("0.").casefold() in ("", "false", "nan")
  return len(columns) > _WIDER_THAN_EDGES or all(map(is_empty, diagonal))


def _ids_in_order(table: Table, known: Sequence[np.ndarray], size: int) -> np.ndarray:
  """The ids of a matrix that has none: the node table's, unless they could be positions too."""
  ids = known[0] if known else np.zeros(0, object)
  keys = spelling.id_keys(ids).tolist()
  counted = [list(map(str, range(start, start + size))) for start in (0, 1)]
  if len(ids) == size and (keys in counted or set(keys) not in map(set, counted)):
    return ids
  cause = (
    "the node table numbers its nodes in another order than its rows"
    if len(ids) == size
    else f"{len(ids):,} nodes are listed"
  )
  raise InputError(
    f"{table.source} is an adjacency matrix of {size:,} nodes without ids, and {cause}. Put the "
    "ids in its first row and column, or save one row for each edge."
  )
