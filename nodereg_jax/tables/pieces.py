"""Opening all the tables of one graph, for training or for predicting."""

import pathlib
from collections.abc import Sequence
from concurrent import futures
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.tables import node_tables
from nodereg_jax.tables.edge_tables import EdgeTable, read_edge_table
from nodereg_jax.tables.ends import find_ends
from nodereg_jax.tables.graph_tables import GraphTables
from nodereg_jax.tables.node_tables import NodeTable
from nodereg_jax.tables.schema import EdgeSchema
from nodereg_jax.tables.sources import Source, as_sources
from nodereg_jax.tables.table import Table, check_column


class Sources(NamedTuple):
  nodes: list[Source]
  edges: list[Source]
  labels: list[Source]

  @classmethod
  def of(cls, nodes: Any, edges: Any, labels: Any) -> "Sources":
    """A whole graph gives both its tables, unless another is named in the place of one."""
    opened: dict[Any, GraphTables] = {}
    node_sources, edge_sources = (
      as_sources(nodes, "node", opened),
      as_sources(edges, "edge", opened),
    )
    wholes = lambda sources: [
      own for own in sources if isinstance(own.content, GraphTables) and own.content.is_whole
    ]
    return cls(
      node_sources or wholes(edge_sources),
      edge_sources or wholes(node_sources),
      as_sources(labels, "label", opened),
    )


def open_edges(
  sources: Sources,
  tables: Sequence[Table],
  ids: Sequence[Sequence[str]],
  reading: Reading,
  stored: Sequence[EdgeSchema] = (),
) -> tuple[list[Table], list[EdgeTable]]:
  """The edge tables, and the node `tables` less any edges that share a file with them.

  `ids` holds the columns that may be each node table's ids, the likeliest first.
  """
  tables = list(tables)
  columns = [(t, own[0]) for t, own in zip(tables, ids, strict=True)]
  columns += [(t, name) for t, own in zip(tables, ids, strict=True) for name in own[1:]]
  known = [table.cells(name).distinct.texts for table, name in columns]
  stored_ends = [end for schema in stored for end in schema.ends]
  shared = [_shared_with(source, sources.nodes) for source in sources.edges]
  opened = [
    read_edge_table(source, reading, known, stored_ends) if index is None else tables[index]
    for source, index in zip(sources.edges, shared, strict=True)
  ]
  for wanted in (reading.source, reading.target, reading.weight, reading.edge_type):
    check_column(opened, wanted if opened else None)
  edges, everyone = [], pd.unique(np.concatenate([np.zeros(0, object), *known]))
  for table, index in zip(opened, shared, strict=True):
    fitting = (own.ends for own in stored if own.ends and all(table.find([e]) for e in own.ends))
    as_trained = next(fitting, stored[0].ends) if stored else None
    ends = find_ends(table, reading, [name for _, name in columns], everyone, as_trained)
    if index is not None:
      tables[index], table = _separated(table, ids[index][0], ends, reading)
    edges.append(EdgeTable(table, ends))
    with futures.ThreadPoolExecutor(
      2
    ) as pool:  # The ids are kept, and Arrow frees the interpreter.
      list(pool.map(edges[-1].ids, (0, 1)))
  return tables, edges


def without_totals(
  own: NodeTable, label: str | None, edges: Sequence[EdgeTable], warnings: list[str]
) -> NodeTable:
  name = node_tables.totals_row(own, label)
  if name is None or any(name in table.ids(end) for table in edges for end in (0, 1)):
    return own
  warnings.append(f"The last row, {name!r}, was taken for the columns' sums and left out.")
  return own._replace(table=own.table.take(np.arange(own.table.size - 1)))


def _shared_with(edges: Source, nodes: Sequence[Source]) -> int | None:
  for index, own in enumerate(nodes):
    is_same_frame = isinstance(own.content, pd.DataFrame) and own.content is edges.content
    paths = [s.content for s in (own, edges) if isinstance(s.content, pathlib.Path)]
    is_same_file = len(paths) == 2 and paths[0].resolve() == paths[1].resolve()
    if is_same_frame or (is_same_file and paths[0].suffix != ".xlsx"):  # That has sheets.
      return index
  return None


def _separated(
  table: Table, id_name: str, ends: Sequence[str], reading: Reading
) -> tuple[Table, Table]:
  """The nodes and the edges of one table: Neo4j's export, or staff with each one's manager."""
  is_edge = ~table.is_blank(ends[0]) & ~table.is_blank(ends[1])
  is_node = np.ones(table.size, bool) if id_name in ends else ~is_edge
  is_node = is_node if is_node.any() else is_edge
  nodes, edges = table.take(np.flatnonzero(is_node)), table.take(np.flatnonzero(is_edge))
  kept = {*ends, *map(table.named, (reading.weight, reading.edge_type))}
  of_nodes = {name for name in table.names if name not in kept and not nodes.is_empty(name)}
  return nodes.without(set(table.names) - of_nodes - {id_name}), edges.without(of_nodes)
