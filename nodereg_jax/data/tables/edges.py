"""The edge table."""

from typing import Any

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.data.tables import values
from nodereg_jax.data.tables.read import Expected, read_table
from nodereg_jax.data.tables.table import Table, listed, name_key, shown
from nodereg_jax.errors import InputError

_SOURCE_NAMES = (
  "source",
  "src",
  "from",
  "source_id",
  "from_id",
  "sender",
  "node_1",
  "node1",
  "id_1",
  "id1",
  "u",
)
_TARGET_NAMES = (
  "target",
  "dst",
  "to",
  "target_id",
  "to_id",
  "receiver",
  "node_2",
  "node2",
  "id_2",
  "id2",
  "v",
  "dest",
  "destination",
)
_WEIGHT_NAMES = ("weight", "weights", "edge_weight", "w")


def read_edges(
  source: Any, reading: Reading, ids: pd.Index
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, str]:
  """Senders and receivers as positions in `ids`, any weights, and how the table was read."""
  named = {
    name_key(n) for n in (reading.source, reading.target, *_SOURCE_NAMES, *_TARGET_NAMES) if n
  }

  def is_header(row: list[str]) -> bool:
    # A first edge with a mistyped id must be reported, not taken for a header.
    is_named = sum(name_key(cell) in named and not cell.isdigit() for cell in row) >= 2
    return is_named or not any(cell in ids or cell.isdigit() for cell in row)

  table = read_table(source, "edge", Expected(is_header, lambda t: list(_ends(t, reading))))
  ends = _ends(table, reading)
  senders, receivers = (_positions(table, name, ids) for name in ends)
  others = [name for name in table.names if name not in ends]
  weight = table.column(reading.weight) if reading.weight else table.find(_WEIGHT_NAMES)
  if weight is None and not table.has_header and len(others) == 1:
    weight = others[0] if values.numbers(table, others[0]) is not None else None
  description = f"from {ends[0]!r} to {ends[1]!r}" + (f", weighted by {weight!r}" if weight else "")
  if ignored := [name for name in others if name != weight]:
    description += f"; ignored {listed(ignored)}"
  return senders, receivers, _weights(table, weight) if weight else None, description


def _ends(table: Table, reading: Reading) -> tuple[str, str]:
  source = table.column(reading.source) if reading.source else table.find(_SOURCE_NAMES)
  target = table.column(reading.target) if reading.target else table.find(_TARGET_NAMES)
  weight = table.column(reading.weight) if reading.weight else table.find(_WEIGHT_NAMES)
  rest = [name for name in table.names if name not in (source, target, weight)]
  needed = [source, target].count(None)
  if (
    (source and source == target)
    or len(rest) < needed
    or (0 < needed < len(rest) and table.has_header)
  ):
    raise InputError(
      f"{table.source}: name the two ends with --source and --target, among {listed(table.names)}."
    )
  return source or rest.pop(0), target or rest.pop(0)


def _positions(table: Table, name: str, ids: pd.Index) -> np.ndarray:
  cells = table.text(name)
  positions = ids.get_indexer(cells)
  if (unknown := np.flatnonzero(positions < 0)).size:
    more = f" ({len(unknown) - 1:,} more rows have unknown ids)" if len(unknown) > 1 else ""
    problem = f"unknown id {shown(cells[unknown[0]])} in column {name!r}: no node has it{more}."
    raise table.error(unknown[0], problem)
  return positions


def _weights(table: Table, name: str) -> np.ndarray:
  weights = np.array(values.numbers(table, name, required=True))
  if (bad := np.flatnonzero(~(weights >= 0))).size:
    problem = "missing" if np.isnan(weights[bad[0]]) else f"negative: {weights[bad[0]]:g}"
    raise table.error(bad[0], f"the weight in column {name!r} is {problem}.")
  return weights
