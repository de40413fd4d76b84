"""From the ids in all the tables to one numbering of the nodes, whatever the order of the rows."""

import dataclasses
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodereg_jax.errors import InputError, flag
from nodereg_jax.tables import spelling
from nodereg_jax.tables.cells import TEXT, Distinct
from nodereg_jax.tables.edge_tables import ANY_KIND, EdgeTable
from nodereg_jax.tables.kinds import share_among
from nodereg_jax.tables.node_tables import NodeTable
from nodereg_jax.tables.table import Table, listed, shown

_ALLOW = "To make nodes of such ids, pass --allow_unlisted."


class Numbering(NamedTuple):
  """The nodes, sorted by kind and id.

  Attributes:
    ids: As the user gave them.
    kinds: Each node's.
    rows: The nodes of kind 0, in the order in which they first came.
    of_tables: For each node table, each row's node.
    of_edges: For each edge table, each row's first and second end.
    warnings: About nodes that no table lists.
  """

  ids: np.ndarray
  kinds: np.ndarray
  rows: np.ndarray
  of_tables: list[np.ndarray]
  of_edges: list[tuple[np.ndarray, np.ndarray]]
  warnings: list[str]


@dataclasses.dataclass
class _Found:
  """The nodes so far, in the order in which they came."""

  texts: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, object))
  given: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, object))
  kinds: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int32))

  def of_kind(self, kind: int) -> np.ndarray:
    return np.flatnonzero((self.kinds == kind) | (kind == ANY_KIND))

  def find(self, texts: np.ndarray, kind: int) -> np.ndarray:
    nodes = self.of_kind(kind)
    return np.append(nodes, -1)[spelling.match(texts, self.texts[nodes])]

  def add(self, texts: np.ndarray, given: np.ndarray, kind: int) -> np.ndarray:
    start = len(self.texts)
    self.texts, self.given = np.append(self.texts, texts), np.append(self.given, given)
    self.kinds = np.append(self.kinds, np.full(len(texts), max(kind, 0), np.int32))
    return np.arange(start, len(self.texts))


def number_nodes(
  nodes: Sequence[NodeTable],
  edges: Sequence[EdgeTable],
  closed: Collection[int],
  *,
  allow_unlisted: bool,
  training: bool,
) -> Numbering:
  """`closed` holds the kinds that have features: an id that their tables lack is a mistake."""
  found, warnings = _Found(), list[str]()
  of_tables = []
  for own in nodes:
    may_add = not own.is_labels or own.kind not in closed or allow_unlisted
    of_tables.append(_number_rows(own, found, nodes, may_add, training))
  num_listed = len(found.texts)

  of_ends: dict[tuple[int, int], np.ndarray] = {}
  for kind in sorted({kind for own in edges for kind in own.kinds}, reverse=True):
    ends = [(i, end) for i, own in enumerate(edges) for end in (0, 1) if own.kinds[end] == kind]
    columns = [(edges[i].table, edges[i].ends[end]) for i, end in ends]
    tables = [own for own in nodes if kind in (own.kind, ANY_KIND)]
    is_closed = any(own.kind in closed for own in tables)
    of_texts = _number_ends(columns, kind, found, tables, is_closed, allow_unlisted, warnings)
    of_ends |= dict(zip(ends, of_texts, strict=True))
  if training:
    _check_joined(
      nodes, of_tables, edges, list(of_ends.values()), found, num_listed, allow_unlisted
    )
    warnings += _labelled_alone(nodes, of_tables, list(of_ends.values()), found)

  keys = pa.table({"kind": found.kinds, "id": pa.array(spelling.id_keys(found.texts), TEXT)})
  order = np.asarray(pc.sort_indices(keys, [("kind", "ascending"), ("id", "ascending")]), int)
  position = np.empty(len(order), np.int32)
  position[order] = np.arange(len(order))

  def of_end(index: int, end: int) -> np.ndarray:
    codes = edges[index].table.cells(edges[index].ends[end]).distinct.codes
    return position[of_ends[index, end]][codes]

  return Numbering(
    found.given[order],
    found.kinds[order],
    position[found.kinds == 0],
    [position[own] for own in of_tables],
    [(of_end(i, 0), of_end(i, 1)) for i in range(len(edges))],
    warnings,
  )


def _number_rows(
  own: NodeTable, found: _Found, tables: Sequence[NodeTable], may_add: bool, training: bool
) -> np.ndarray:
  table, cells = own.table, own.table.cells(own.id)
  codes, texts = cells.distinct
  _check_blanks(table, own.id)
  nodes = found.find(texts, own.kind)
  if (is_new := nodes < 0).any():
    if not may_add:
      others = [other for other in tables if other.kind == own.kind and not other.is_labels]
      raise _unknown(table, own.id, is_new, _other_id_column(texts, others) or _ALLOW)
    new = np.flatnonzero(is_new)
    # Within one table 250 and 250.0 are two ids, but spellings that look the same are one.
    alike = spelling.id_keys("#" + texts[new]) if training else texts[new]
    groups, firsts = _groups(spelling.id_keys(texts[new]) if own.is_labels else alike)
    given = cells.given(cells.distinct.first_rows()[new[firsts]])
    nodes[new] = found.add(texts[new[firsts]], given, own.kind)[groups]
  nodes = nodes[codes]
  if not own.is_labels and (is_repeat := pd.Index(nodes).duplicated()).any():
    row = int(is_repeat.argmax())
    earlier = table.place(int((nodes == nodes[row]).argmax())).removeprefix(f"{table.source}, ")
    raise table.error(
      row,
      f"duplicate id {shown(texts[codes[row]])} in column {own.id!r}, first seen in {earlier}. A "
      "node has one row and one label; if the ids are in another column, name it with --id.",
    )
  return nodes


def _number_ends(
  columns: list[tuple[Table, str]],
  kind: int,
  found: _Found,
  tables: list[NodeTable],
  is_closed: bool,
  allow_unlisted: bool,
  warnings: list[str],
) -> list[np.ndarray]:
  """For each column of one kind's ids, the node of each of its distinct texts."""
  each = [table.cells(name).distinct.texts for table, name in columns]
  bounds = np.cumsum(list(map(len, each)))[:-1]
  codes, texts = pd.factorize(np.concatenate(each))
  nodes = found.find(texts, kind)
  if (is_new := nodes < 0).any():
    for table, name in columns:
      _check_blanks(table, name)
    if not allow_unlisted:
      is_odd, remedy = _suspicious(
        texts, is_new, found.texts[found.of_kind(kind)], tables, is_closed
      )
      odd_by_column = np.split(is_odd[codes], bounds)
      for (table, name), is_own_odd in zip(columns, odd_by_column, strict=True):
        if is_own_odd.any():
          is_one_sided = is_own_odd.mean() > 0.5 and not all(map(np.any, odd_by_column))
          sided = " If it holds another kind of node, pass --bipartite." * bool(is_one_sided)
          raise _unknown(table, name, is_own_odd, remedy + sided)
    new = np.flatnonzero(is_new)
    groups, firsts = _groups(spelling.id_keys(texts[new]))
    given = np.concatenate([
      table.cells(name).given(table.cells(name).distinct.first_rows())
      for table, name in columns
    ])[Distinct(codes, texts).first_rows()]  # fmt: skip
    nodes[new] = found.add(texts[new[firsts]], given[new[firsts]], kind)[groups]
    if any(not own.is_labels for own in tables):
      warnings.append(
        f"{len(firsts):,} ids in the edges, such as {shown(texts[new[0]])}, are in no node table. "
        "They are nodes without a label or features."
      )
  return np.split(nodes[codes], bounds)


def _suspicious(
  texts: np.ndarray, is_new: np.ndarray, known: np.ndarray, tables: list[NodeTable], is_closed: bool
) -> tuple[np.ndarray, str]:
  """Which of the new ids are more likely mistakes than nodes, and what the user can do."""
  if remedy := _other_id_column(texts, tables):
    return is_new, remedy
  if is_closed:
    return is_new, _ALLOW
  keys = spelling.category_keys(texts)
  is_alike = pd.Index(keys, dtype=object).isin(spelling.category_keys(known))
  return is_new & (is_alike | spelling.is_missing(keys)), _ALLOW


def _other_id_column(ids: np.ndarray, tables: Sequence[NodeTable]) -> str | None:
  for table, id_name, *_ in tables:
    for name in table.names if len(ids) <= table.size else ():
      cells = table.cells(name) if name != id_name else None
      if cells is None or cells.is_list or len(cells.values) < max(len(ids), 0.99 * table.size):
        continue
      if (
        len(cells.text.unique()) >= 0.99 * table.size
        and share_among(ids, cells.distinct.texts) == 1
      ):
        return f"All the ids are in column {name!r} of {table.source}; pass {flag('id', name)}."
  return None


def _check_joined(
  nodes: Sequence[NodeTable],
  of_tables: list[np.ndarray],
  edges: Sequence[EdgeTable],
  of_ends: list[np.ndarray],
  found: _Found,
  num_listed: int,
  allow_unlisted: bool,
) -> None:
  """Refuses tables that spell their ids so differently that the edges miss the labelled nodes."""
  has_edge = np.zeros(len(found.texts), bool)
  has_edge[np.concatenate([np.zeros(0, int), *of_ends])] = True
  has_unlisted = (found.kinds[num_listed:] == 0).any()
  for own, rows in zip(nodes, of_tables, strict=True):
    share = has_edge[rows].mean()
    is_missed = (has_unlisted and share < 0.5 and not allow_unlisted) or (
      not share and has_edge.any()
    )
    if own.kind == 0 and is_missed:
      remedy = _other_id_column(found.texts[has_edge & (found.kinds == 0)], [own])
      or_allow = "; if they are right, pass --allow_unlisted" if share else ""
      remedy = remedy or f"Name the columns with --id, --source and --target{or_allow}."
      missed, reached = found.texts[rows[~has_edge[rows]][0]], found.texts[has_edge][-1]
      raise InputError(
        f"{1 - share:.0%} of the ids in {own.table.source}, such as {shown(missed)}, are in no "
        f"edge, while {edges[0].table.source} has ids such as {shown(reached)}. {remedy}"
      )


def _labelled_alone(
  nodes: Sequence[NodeTable], of_tables: list[np.ndarray], of_ends: list[np.ndarray], found: _Found
) -> list[str]:
  """Ids that only the labels have may be numbered from 1 where the edges start at 0."""
  others = [rows for own, rows in zip(nodes, of_tables, strict=True) if not own.is_labels]
  is_alone = np.ones(len(found.texts), bool)
  is_alone[np.concatenate([np.zeros(0, int), *others, *of_ends])] = False
  if not is_alone.any():
    return []
  ids = listed(found.texts[is_alone].tolist(), 3)
  return [f"Some ids among the labels are in no other table: {ids}. Are all numbered alike?"]


def _check_blanks(table: Table, name: str) -> None:
  distinct = table.cells(name).distinct
  if (is_blank := distinct.texts == "").any():
    raise table.error(distinct.first_row(is_blank), f"the id in column {name!r} is blank.")


def _unknown(table: Table, name: str, is_unknown: np.ndarray, remedy: str) -> InputError:
  codes, texts = table.cells(name).distinct
  rows = np.flatnonzero(is_unknown[codes])
  more = f" ({len(rows) - 1:,} more rows have unknown ids)" if len(rows) > 1 else ""
  problem = f"unknown id {shown(texts[codes[rows[0]]])} in column {name!r}: no node has it{more}."
  return table.error(rows[0], f"{problem} {remedy}")


def _groups(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """Each key's group of equals, and the position of each group's first key."""
  distinct = Distinct(*pd.factorize(keys))
  return distinct.codes, distinct.first_rows()
