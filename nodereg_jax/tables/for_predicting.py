"""Reading tables the way that a model's schema says."""

import dataclasses
from collections.abc import Sequence

from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import names, node_tables
from nodereg_jax.tables.assembly import Input, assemble
from nodereg_jax.tables.edge_tables import EdgeTable, check_ends
from nodereg_jax.tables.encoding import level_codes, own_names
from nodereg_jax.tables.node_tables import NodeTable
from nodereg_jax.tables.numbering import number_nodes
from nodereg_jax.tables.pieces import Sources, open_edges, without_totals
from nodereg_jax.tables.schema import Column, EdgeSchema, NodeSchema, Schema
from nodereg_jax.tables.table import Table, check_column, listed, stacked
from nodereg_jax.tables.text_model import Embedder


def read_for_predicting(
  sources: Sources, reading: Reading, schema: Schema, embedder: Embedder | None
) -> Input:
  warnings: list[str] = []
  tables, paired, ids = open_node_tables(sources, reading, schema)
  tables, edges = open_edges(sources, tables, [[name] for name in ids], reading, schema.edges)

  nodes, node_schemas = [], []
  for index, stored in enumerate(schema.nodes):
    parts = [
      without_totals(NodeTable(table, id_name, stored.kind), None, edges, warnings)
      for table, id_name, own in zip(tables, ids, paired, strict=True)
      if own == index
    ]
    if not parts and stored.used:
      columns = listed([column.name for column in stored.used])
      raise InputError(f"The model needs a node table like {stored.name!r}, with {columns}.")
    for part in parts:
      warnings += _unusable_columns(part.table, stored)
    if parts:
      nodes.append(parts[0]._replace(table=stacked([part.table for part in parts])))
      node_schemas.append(stored)

  edges = _arranged(edges, schema.edges, warnings)
  edge_schemas = tuple(
    _renamed(stored, own.table, reading) for own, stored in zip(edges, schema.edges, strict=True)
  )
  closed = {stored.kind for stored in node_schemas if stored.used}
  numbering = number_nodes(
    nodes, edges, closed, allow_unlisted=reading.allow_unlisted, training=False
  )
  if not len(numbering.rows):
    raise InputError("There are no nodes to classify.")
  present = dataclasses.replace(schema, nodes=tuple(node_schemas), edges=edge_schemas)
  tables = [own.table for own in nodes]
  return assemble(present, tables, edges, numbering, reading, embedder, warnings)


def open_node_tables(
  sources: Sources, reading: Reading, schema: Schema
) -> tuple[list[Table], list[int], list[str]]:
  """The node tables, with each one's position in `schema.nodes` and its id column."""
  in_order = lambda index: schema.nodes[min(index, len(schema.nodes) - 1)]
  tables = [
    node_tables.read_node_table(source, "node", reading, in_order(index))
    for index, source in enumerate(sources.nodes)
  ]
  check_column(tables, reading.id)
  paired = _paired(tables, schema.nodes, [])
  ids = [_id(table, reading, schema.nodes[i]) for table, i in zip(tables, paired, strict=True)]
  return tables, paired, ids


def _paired(
  tables: Sequence[Table], schemas: Sequence[NodeSchema | EdgeSchema], warnings: list[str]
) -> list[int]:
  """For each table, the schema that its columns suit best, then its name, then its place."""
  paired = []
  for place, table in enumerate(tables):
    fits = [_suitability(table, stored) for stored in schemas]
    best = [index for index, fit in enumerate(fits) if fit == max(fits)]
    paired.append(place if place in best else best[0])
    if best[1:] and isinstance(schemas[0], EdgeSchema):
      warnings.append(
        f"By its place in the list, {table.source} stands for {schemas[paired[-1]].name!r}."
      )
  return paired


def _suitability(table: Table, stored: NodeSchema | EdgeSchema) -> tuple[int, ...]:
  count = lambda wanted: sum(table.find([name]) is not None for name in wanted)
  if isinstance(stored, EdgeSchema):
    keys, needed = stored.ends, [column.name for column in stored.needed]
    is_complete = count(needed) == len(needed)
  else:
    keys, needed = (stored.id,), [column.name for column in stored.used]
    is_complete = count(needed) == len(needed) > 0
  shared_words = set(names.words(stored.name)) & set(names.words(table.name))
  return is_complete, count(keys), stored.name == table.name, len(shared_words), count(needed)


def _id(table: Table, reading: Reading, stored: NodeSchema) -> str:
  width = 1 + len(stored.columns) + bool(stored.label)
  widths = (width, width - (stored.label == str(width)))
  if (
    not stored.has_header and stored.used and len(set(table.names) - set(table.index)) not in widths
  ):
    raise InputError(f"{table.source} needs the {width} columns that the model was trained on.")
  name = node_tables.stored_id(table, reading, stored)
  if name is None and len(table.names) == 1:
    return table.names[0]
  if name is None:
    raise InputError(
      f"{table.source} has no column {stored.id!r}. Name the id column with --id, among "
      f"{listed(table.names)}."
    )
  return name


def _arranged(
  edges: list[EdgeTable], schemas: Sequence[EdgeSchema], warnings: list[str]
) -> list[EdgeTable]:
  """One table for each schema."""
  if not schemas:
    if edges:
      warnings.append("The model was trained without edges, so it ignores these.")
    return []
  paired, arranged = _paired([own.table for own in edges], schemas, warnings), []
  for index, stored in enumerate(schemas):
    parts = [own for own, own_index in zip(edges, paired, strict=True) if own_index == index]
    if not parts:
      raise InputError(
        f"The model needs an edge table like {stored.name!r}. If there are no such edges, pass a "
        "table with a header alone."
      )
    for part in parts:
      check_ends(part)
      if part.ends != parts[0].ends:
        raise InputError(f"{part.table.source} must name its ends as {parts[0].table.source} does.")
    ends = parts[0].ends
    keys = [list(map(names.name_key, own)) for own in (ends, stored.ends[::-1])]
    ends = ends[::-1] if keys[0] == keys[1] and len(set(stored.kinds)) > 1 else ends
    arranged.append(EdgeTable(stacked([part.table for part in parts]), ends, stored.kinds))
  return arranged


def _renamed(stored: EdgeSchema, table: Table, reading: Reading) -> EdgeSchema:
  """The weights and types may go by other names than in training."""
  others = [name for name in table.names if name not in table.index][2:]
  third = others[0] if len(others) == 1 and not table.has_header else None

  def renamed(column: Column | None, asked: str | None, usual: Sequence[str]) -> Column | None:
    name = column and (table.named(asked) or table.find([column.name, *usual]) or third)
    return dataclasses.replace(column, name=name) if column and name else column

  return dataclasses.replace(
    stored,
    weight=renamed(stored.weight, reading.weight, names.WEIGHTS),
    type=renamed(stored.type, reading.edge_type, names.TYPES),
  )


def _unusable_columns(table: Table, stored: NodeSchema) -> list[str]:
  """Warnings of columns that were full in training, and are blank or all unknown here."""
  own = own_names(table, stored.used)
  full = [c for c in stored.used if not c.remark and c.kind not in ("vector", "embedding")]
  blank = [own[c.name] for c in full if table.is_empty(own[c.name])]
  categories = [
    c for c in stored.used if c.kind == "categorical" and not table.is_empty(own[c.name])
  ]
  unknown = [
    own[c.name] for c in categories if level_codes(table.cells(own[c.name]), c.levels).max() < 0
  ]
  problems = {"are blank here": blank, "have none of their known categories here": unknown}
  return [
    f"The model relies on columns that {what}: {listed(found)}."
    for what, found in problems.items()
    if found
  ]
