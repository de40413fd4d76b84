"""Putting one `Dataset` together, from tables whose meaning is settled."""

from collections.abc import Iterator, Sequence
from concurrent import futures
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.config import Reading
from nodereg_jax.data.dataset import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.tables import spelling
from nodereg_jax.tables.edge_encoding import Edges, encode_edges
from nodereg_jax.tables.edge_tables import EdgeTable
from nodereg_jax.tables.encoding import Features, encode, side_by_side, stored_notation
from nodereg_jax.tables.node_names import read_node_names
from nodereg_jax.tables.numbering import Numbering
from nodereg_jax.tables.schema import NodeSchema, Schema
from nodereg_jax.tables.table import Table, shown
from nodereg_jax.tables.text_model import Embedder

_BAG_WIDTH = 64  # So many numbers may be a bag of words.


class Input(NamedTuple):
  """A user's graph.

  Attributes:
    dataset: The graph. Nodes from tables are sorted by kind and id.
    schema: How it was read.
    warnings: What the user should know about that.
    environment_column: Where its environments came from.
  """

  dataset: Dataset
  schema: Schema
  warnings: tuple[str, ...] = ()
  environment_column: str | None = None


def assemble(
  schema: Schema,
  tables: Sequence[Table],
  edges: Sequence[EdgeTable],
  numbering: Numbering,
  reading: Reading,
  embedder: Embedder | None,
  warnings: Sequence[str],
) -> Input:
  """The dataset has no labels yet. `tables` and `edges` go with `schema`'s, one for one."""
  size = len(numbering.ids)
  numbered = zip(edges, schema.edges, numbering.of_edges, strict=True)
  linked = [Edges(own.table, stored, *ends) for own, stored, ends in numbered]

  def parts() -> Iterator[Features]:
    for table, own, nodes in zip(tables, schema.nodes, numbering.of_tables, strict=True):
      yield from _node_features(table, own, nodes, size, reading, embedder, schema.prefix(own))
    if any(own.used for own in schema.edges):
      yield from encoding.result().summaries

  with futures.ThreadPoolExecutor(1) as pool:  # SciPy sorts the edges on one core.
    encoding = pool.submit(encode_edges, linked, size, reading)
    features, encoded = side_by_side(parts(), size), encoding.result()
  column, environments = _environments(schema, tables, numbering, reading.environment)
  dataset = Dataset(
    "tables",
    features.values,
    encoded.adjacency,
    np.full(size, -1),
    environments=environments,
    feature_kinds=np.array(features.kinds, np.int8),
    feature_names=features.names,
    feature_columns=features.columns,
    relations=encoded.relations,
    node_kinds=numbering.kinds,
    ids=numbering.ids,
    node_names=read_node_names(schema, tables, numbering),
    rows=numbering.rows,
  )
  guessed = [
    f"{table.source} is not Unicode, and was read as Windows-1252 (Western)."
    for table in (*tables, *(own.table for own in edges))
    if not table.is_unicode
  ]
  said = (*warnings, *numbering.warnings, *encoded.warnings, *guessed)
  return Input(dataset, schema, tuple(dict.fromkeys(said)), column)


def _node_features(
  table: Table,
  schema: NodeSchema,
  nodes: np.ndarray,
  size: int,
  reading: Reading,
  embedder: Embedder | None,
  prefix: str,
) -> Iterator[Features]:
  """A table's features, with a row for every node. Those that it does not list lack them."""
  notation = stored_notation(table, schema.used, reading)
  rows = np.full(size, -1)
  rows[nodes] = np.arange(len(nodes))
  unlisted = np.flatnonzero(rows < 0)
  width = sum(c.width if c.kind == "vector" else c.kind == "numeric" for c in schema.used)
  for column in schema.used:
    may_be_in_a_bag = width >= _BAG_WIDTH and column.kind in ("numeric", "vector")
    for values, kinds, names, _ in encode(notation, column, reading, embedder):
      if isinstance(values, np.ndarray):
        placed = values.take(rows, axis=0)
        if len(unlisted):  # A bag has to stay sparse.
          is_in_a_bag = may_be_in_a_bag and np.mean(values == 0) > 0.75
          placed[unlisted] = 0 if is_in_a_bag else np.nan
      else:
        entries = sp.coo_array(values)
        placed = sp.coo_array((entries.data, (nodes[entries.row], entries.col)), (size, len(names)))
      names = [prefix + name for name in names]
      yield Features(placed, kinds, names, [prefix + column.name] * len(names))


def _environments(
  schema: Schema, tables: Sequence[Table], numbering: Numbering, wanted: str | None
) -> tuple[str | None, np.ndarray | None]:
  """The column, and each node's value in it; "" for those of other kinds than 0."""
  if not wanted:
    return None, None
  own = [index for index, table in enumerate(schema.nodes) if table.kind == 0]
  index, name = next(((i, name) for i in own if (name := tables[i].named(wanted))), (0, None))
  if name is None:
    raise InputError(
      f"The nodes have no column {wanted!r}, the environment. If it is in a table of its own, "
      "add that to --nodes."
    )
  distinct = tables[index].cells(name).distinct
  if (is_blank := distinct.texts == "").any():
    problem = f"the environment in column {name!r} is blank."
    raise tables[index].error(distinct.first_row(is_blank), problem)
  environments = np.full(len(numbering.ids), "", object)
  environments[numbering.of_tables[index]] = spelling.id_keys(distinct.texts)[distinct.codes]
  if (lacking := numbering.rows[environments[numbering.rows] == ""]).size:
    node = shown(numbering.ids[lacking[0]])
    raise InputError(f"The node {node} is not in {tables[index].source}, so it has no environment.")
  return name, environments.astype(str)
