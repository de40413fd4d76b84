"""Tables of edges: reading them, and refusing what is none."""

import functools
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
from nodereg_jax.tables.table import Table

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
  usual = [*asked, *names.SOURCES, *names.TARGETS]
  everyone = np.concatenate([np.zeros(0, object), *known])

  @functools.cache
  def keys() -> pd.Index:
    return pd.Index(spelling.category_keys(everyone), dtype=object)

  def is_header(rows: list[list[str]], recurs: Callable[[str], bool]) -> bool:
    # A first edge with a mistyped id must be reported, not taken for a header.
    first = np.array(rows[0], object)
    if rows[0][:3] == ["", "0", "1"] and len(first) < len(rows) - 1:
      return True  # What pandas calls columns that have no name.
    if rows[0][:2] == ["0", "1"] and rows[1:] and not any(is_number(row[0]) for row in rows[1:]):
      return True
    if any(map(is_number, first)) or keys().isin(spelling.category_keys(first[first != ""])).any():
      return False
    is_like_the_rest = all(looks_like_those_below(rows, i) for i in range(len(first[:2])))
    return not is_like_the_rest and not any(map(recurs, first[:2]))

  also_ids = everyone[pd.Index(everyone, dtype=object).isin(usual)]
  expected = Expected(set(usual) - set(also_ids), is_header, matrices.edge_index_rows)
  table = read_table(source, "edge", expected)
  return matrices.from_adjacency_matrix(table, known) or table


def check_ends(own: EdgeTable) -> None:
  """Refuses what has two columns to take for ends, and yet is no table of edges."""
  table, first, second = own.table, own.ids(0), own.ids(1)
  if len(first) == table.size > 5 and (label := table.find(names.LABELS[:2])) in own.ends:
    raise InputError(
      f"{table.source} has a {label!r} for each id, so it is no table of edges. Pass it as "
      "--nodes or --labels."
    )
  others = [name for name in table.names if name not in (*own.ends, *table.index)]
  if len(others) >= 2 and len({*first[:3], *second[:3]}) <= 2 and table.size > 4:
    raise matrices.not_square(table)
  if len(others) < 2 or (table.has_header and not others[0].isdigit()):
    return
  ids = np.concatenate([first, second])
  columns = (table.cells(name).distinct.texts for name in others[:5])
  holds_ids = lambda texts: 2 * len(texts) > len(second) and np.isin(texts, ids).mean() > 0.9
  if len(first) == table.size > 5 and all(map(holds_ids, columns)):
    raise InputError(
      f"{table.source} lists several neighbours in each row. Save one row for each edge instead."
    )
