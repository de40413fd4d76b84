"""The node table and the edge table of something that holds both, or could be either."""

import dataclasses
from typing import NamedTuple

import pandas as pd

from nodereg_jax.tables.frames import from_frame
from nodereg_jax.tables.table import Table

ID, SOURCE, TARGET = "(node)", "(source)", "(target)"


class GraphTables(NamedTuple):
  """What a file or object holds. `is_whole` says that it has both tables, not one or the other."""

  source: str
  nodes: pd.DataFrame
  edges: pd.DataFrame
  is_whole: bool = True

  def table(self, role: str, name: str) -> Table:
    frame = self.edges if role == "edge" else self.nodes
    usual = {"id": ID, "source": SOURCE, "target": TARGET}
    roles = {key: column for key, column in usual.items() if column in frame}
    table = from_frame(self.source, name, frame, **roles)
    what = "edge" if role == "edge" else "node"
    return dataclasses.replace(table, place=lambda row: f"{self.source}, {what} {row + 1}")


def records_frame(records: list, *columns: str) -> pd.DataFrame:
  """Objects keep a whole number whole, even where other rows lack it."""
  return pd.DataFrame(records or None, columns=None if records else columns, dtype=object)
