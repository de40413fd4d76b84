"""Tables of edges: reading them, and finding their two ends."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import matrices, names, spelling
from nodereg_jax.tables.delimited import Expected
from nodereg_jax.tables.labels import is_number
from nodereg_jax.tables.node_tables import looks_like_those_below
from nodereg_jax.tables.sources import Source, read_table
from nodereg_jax.tables.table import Table, listed

ANY_KIND = -1  # Of an end whose ids come from several node tables that share none.


class EdgeTable(NamedTuple):
  """A table, the columns of its first and second end, and their kinds of node."""

  table: Table
  ends: tuple[str, ...]
  kinds: tuple[int, ...] = (0, 0)

  def ids(self, end: int) -> np.ndarray:
    """Each once."""
    return self.table.cells(self.ends[end]).distinct.texts


def read_edge_table(
  source: Source, reading: Reading, known: Sequence[np.ndarray], stored: Sequence[str] = ()
) -> Table:
  """`known` holds each node table's ids, and `stored` the names of the ends in training."""
  asked = [
    name for name in (reading.source, reading.target, *stored) if name and not name.isdigit()
  ]
  usual = np.array([*asked, *names.SOURCES, *names.TARGETS], object)
  everyone = np.concatenate([np.zeros(0, object), *known])

  @functools.cache
  def keys() -> pd.Index:
    return pd.Index(spelling.category_keys(everyone), dtype=object)

  def is_header(rows: list[list[str]], recurs: Callable[[str], bool]) -> bool:
    # A first edge with a mistyped id must be reported, not taken for a header.
    first = np.array(rows[0], object)
    if any(map(is_number, first)) or keys().isin(spelling.category_keys(first[first != ""])).any():
      return False
    is_like_the_rest = all(looks_like_those_below(rows, i) for i in range(len(first[:2])))
    return not is_like_the_rest and not any(map(recurs, first[:2]))

  is_an_id = pd.Index(usual, dtype=object).isin(
    everyone[pd.Index(everyone, dtype=object).isin(usual)]
  )
  expected = Expected(usual[~is_an_id].tolist(), is_header, matrices.edge_index_rows)
  table = read_table(source, "edge", expected)
  return matrices.from_adjacency_matrix(table, known) or table


def find_ends(
  table: Table, reading: Reading, id_names: Sequence[str], stored: Sequence[str] = ()
) -> tuple[str, ...]:
  """`id_names` are the node tables' id columns, and `stored` the names of the ends in training."""
  asked = table.named(reading.source), table.named(reading.target)
  if {"source", "target"} <= table.roles.keys():
    return table.roles["source"], table.roles["target"]
  by_name = [table.find([name]) for name in stored if table.has_header]
  if not any(asked) and by_name and all(by_name):
    return tuple(filter(None, by_name))
  usual = table.find(names.SOURCES), table.find(names.TARGETS)
  source, target = (asked[i] or (usual[i] if usual[i] not in asked else None) for i in (0, 1))
  if source and target and source != target:
    return source, target

  weight = table.named(reading.weight) or table.find(names.WEIGHTS)
  taken = (weight, table.named(reading.edge_type))
  free = [name for name in table.names if name not in taken]
  if len(set(free) - set(table.index)) >= 2 and len(table.index) == 1:
    free = [name for name in free if name not in table.index]
  elif len(table.index) > 1:  # Its levels' tuples are no column of ids.
    free = [name for name in free if name != table.index[-1]]
  if table.has_header and not any(asked):
    pairs = itertools.permutations(free[:100], 2)
    named = [pair for pair in pairs if names.are_ends(*pair)]
    # Ids, rather than the names that may stand beside them.
    if best := [pair for pair in named if "name" not in names.words(pair[0])] or named:
      return best[0]
  rest = [name for name in free if name not in (source, target)]
  needed = [source, target].count(None)
  if table.has_header and len(rest) > needed:
    rest = _likely_ends(table, rest, id_names, needed)
  elif len(rest) > needed == 2 and _are_triples(table, rest):
    rest = [rest[0], rest[2]]
  if not needed or len(rest) < needed:
    among = listed([name for name in table.names if name not in table.index] or table.names)
    raise InputError(
      f"{table.source}: name the two ends with --source and --target, among {among}."
    )
  return source or rest.pop(0), target or rest.pop(0)


def check_ends(own: EdgeTable) -> None:
  """Refuses what has two columns to take for ends, and yet is no table of edges."""
  table, first, second = own.table, own.ids(0), own.ids(1)
  if len(first) == table.size > 5 and (label := table.find(names.LABELS[:2])) in own.ends:
    raise InputError(
      f"{table.source} has a {label!r} for each id, so it is no table of edges. Pass it as "
      "--nodes or --labels."
    )
  others = [name for name in table.names if name not in (*own.ends, *table.index)]
  if len(others) < 2 or (table.has_header and not others[0].isdigit()):
    return
  if len({*first[:3], *second[:3]}) <= 2 < table.size:
    raise InputError(
      f"{table.source} looks like a matrix, but not one with a row and a column for each node. "
      "Save one row for each edge instead."
    )
  ids = np.concatenate([first, second])
  columns = (table.cells(name).distinct.texts for name in others[:5])
  holds_ids = lambda texts: 2 * len(texts) > len(second) and np.isin(texts, ids).mean() > 0.9
  if len(first) == table.size > 5 and all(map(holds_ids, columns)):
    raise InputError(
      f"{table.source} lists several neighbours in each row. Save one row for each edge instead."
    )


def _likely_ends(table: Table, free: list[str], id_names: Sequence[str], count: int) -> list[str]:
  """The columns named after nodes, if there are just so many."""
  nouns = set(map(names.noun, id_names)) - {""} | names.ENTITIES | names.ROLES
  is_own_id = lambda name: (
    names.noun(name) in ("", "edge", "link", "row")
    or (len(table.cells(name).distinct.texts) == table.size)
  )
  by_noun = [name for name in free if names.noun(name) in nouns]
  by_suffix = [name for name in free if names.is_id_like(name) and not is_own_id(name)]
  either = [name for name in free if name in by_noun or name in by_suffix]
  levels = [name for name in free if name in table.index]
  return next((found for found in (either, by_suffix, levels) if len(found) == count), [])


def _are_triples(table: Table, columns: list[str]) -> bool:
  """Whether the second column holds types, between two of ids."""
  first, middle, last = (table.cells(name).distinct.texts for name in columns[:3])
  if all(map(is_number, middle[:20])) or len(middle) >= len(last):
    return False
  is_shared = lambda texts: pd.Index(texts, dtype=object).isin(first).any()
  is_measure = any(is_number(text) and not text.isdigit() for text in last[:20])
  return (
    not is_shared(middle)
    and not is_measure
    and (is_shared(last) or len(middle) <= 20 and not last[0].isdigit())
  )
