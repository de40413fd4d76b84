"""The edge table."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.data.tables import values
from nodereg_jax.data.tables.parse import Expected
from nodereg_jax.data.tables.read import read_table
from nodereg_jax.data.tables.table import Table, listed, shown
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


class Edges(NamedTuple):
  """Ends as positions among the nodes' ids, and how the table was read."""

  senders: np.ndarray
  receivers: np.ndarray
  weights: np.ndarray | None
  weight_column: str | None
  description: str


def read_edges(source: Any, reading: Reading, ids: pd.Index) -> Edges:
  names = [n for n in (reading.source, reading.target) if n and not n.isdigit()]

  def is_header(rows: list[list[str]]) -> bool:
    # A first edge with a mistyped id must be reported, not taken for a header.
    known = set(ids.str.casefold())
    return not any(cell.casefold() in known or cell.isdigit() for cell in rows[0])

  usual = [name for name in (*names, *_SOURCE_NAMES, *_TARGET_NAMES) if name not in ids]
  table = read_table(source, "edge", Expected(usual, is_header, lambda t: list(_ends(t, reading))))
  ends = _ends(table, reading)
  senders, receivers = (_positions(table, name, ids) for name in ends)
  others = [name for name in table.names if name not in ends]
  weight = table.column(reading.weight) if reading.weight else table.find(_WEIGHT_NAMES)
  if weight is None and not table.has_header and len(others) == 1:
    weight = others[0] if values.numbers(table, others[0]) else None
  description = f"from {ends[0]!r} to {ends[1]!r}" + (f", weighted by {weight!r}" if weight else "")
  if ignored := [name for name in others if name != weight]:
    description += f"; ignored {listed(ignored)}"
  return Edges(senders, receivers, _weights(table, weight) if weight else None, weight, description)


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
  codes, cells = table.factorized(name)
  positions = ids.get_indexer(cells)
  # macOS writes ü as u and an accent, and most other systems as one letter.
  for form in ("NFC", "NFD"):
    if (is_unknown := positions < 0).any():
      positions[is_unknown] = ids.get_indexer(
        pd.Series(cells[is_unknown], dtype=object).str.normalize(form)
      )
  positions = positions[codes]
  if (unknown := np.flatnonzero(positions < 0)).size:
    more = f" ({len(unknown) - 1:,} more rows have unknown ids)" if len(unknown) > 1 else ""
    problem = (
      f"unknown id {shown(cells[codes[unknown[0]]])} in column {name!r}: no node has it{more}."
    )
    raise table.error(unknown[0], problem)
  return positions


def _weights(table: Table, name: str) -> np.ndarray:
  parsed = values.numbers(table, name, required=True)
  assert parsed is not None
  weights = parsed.values
  if (bad := np.flatnonzero(~(weights >= 0))).size:
    problem = "missing" if np.isnan(weights[bad[0]]) else f"negative: {weights[bad[0]]:g}"
    raise table.error(bad[0], f"the weight in column {name!r} is {problem}.")
  return weights
