"""Reading tables for the first time: deciding what everything in them is."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import names, node_tables, spelling, splits
from nodereg_jax.tables.assembly import Input, assemble
from nodereg_jax.tables.columns import asked_kinds, infer_column
from nodereg_jax.tables.edge_columns import Target, infer_edge_schema
from nodereg_jax.tables.edge_tables import EdgeTable, check_ends
from nodereg_jax.tables.frames import UNNAMED_INDEX
from nodereg_jax.tables.kinds import assign_kinds, overlap
from nodereg_jax.tables.labels import read_classes
from nodereg_jax.tables.node_tables import NodeTable
from nodereg_jax.tables.numbering import Numbering, number_nodes
from nodereg_jax.tables.numbers import Notation
from nodereg_jax.tables.pieces import Sources, open_edges, without_totals
from nodereg_jax.tables.schema import Column, NodeSchema, Schema
from nodereg_jax.tables.table import Table, check_column, shown, stacked
from nodereg_jax.tables.text_model import Embedder


def read_for_training(sources: Sources, reading: Reading, embedder: Embedder | None) -> Input:
  warnings: list[str] = []
  kinds, nodes, edges = _open(sources, reading, warnings)
  labelled, label = node_tables.label_column(nodes, reading)
  for wanted in (reading.split, reading.environment):
    check_column([own.table for own in nodes if own.kind == 0], wanted)
  parts = [
    splits.read_parts(own.table, reading, {own.id, own.table.find([label])}) for own in nodes
  ]
  schemas = [
    _node_schema(own, label, index == labelled, parts[index], reading, is_first=index == 0)
    for index, own in enumerate(nodes)
  ]
  closed = {schema.kind for schema in schemas if schema.used}
  numbering = number_nodes(
    nodes, edges, closed, allow_unlisted=reading.allow_unlisted, training=True
  )

  node_parts = _parts_of_nodes(nodes, parts, numbering)
  rows = numbering.of_tables[labelled]
  classes = read_classes(
    nodes[labelled].table, label, reading, ~splits.is_for_training(node_parts[rows])
  )
  labels = _labels_of_nodes(nodes[labelled], label, classes.labels, rows, len(numbering.ids))
  split = splits.as_split(node_parts, labels)
  warnings += classes.warnings

  known = np.where(splits.is_for_training(node_parts), labels, -1)
  if embedder:
    schemas = _with_embeddings(schemas, embedder, warnings)

  trained = [spelling.as_text(classes.names[index]) for index in np.unique(known[known >= 0])]
  target = Target(label, set(spelling.category_keys(np.array(trained, object))), known)
  edge_schemas = []
  for table, ends in zip(edges, numbering.of_edges, strict=True):
    edge_schema, problems = infer_edge_schema(table, ends, reading, target, len(edges) > 1)
    edge_schemas.append(edge_schema)
    warnings += problems
  is_embedded = any(c.kind == "text" and c.width for own in schemas for c in own.columns)
  text_model = embedder.model if embedder and is_embedded else None
  schema = Schema(tuple(schemas), tuple(edge_schemas), tuple(kinds), text_model)
  tables = [own.table for own in nodes]
  read = assemble(schema, tables, edges, numbering, reading, embedder, warnings)
  dataset = dataclasses.replace(
    read.dataset, labels=labels, class_names=classes.names, public_split=split
  )
  return read._replace(dataset=dataset)


def _open(
  sources: Sources, reading: Reading, warnings: list[str]
) -> tuple[list[str], list[NodeTable], list[EdgeTable]]:
  """The names of the kinds of node, and the tables, with kind 0 the one that has labels."""
  if not sources.nodes and not sources.labels:
    raise InputError("There are no labels. Pass a table of them as --labels, or in --nodes.")
  tables = [node_tables.read_node_table(source, "node", reading) for source in sources.nodes]
  check_column(tables, reading.id if tables and not sources.labels else None)
  ids = [node_tables.id_candidates(table, reading) for table in tables]
  if sources.labels:
    table = stacked([node_tables.read_node_table(own, "label", reading) for own in sources.labels])
    shared = [own[0] for own, t in zip(ids, tables, strict=True) if t.has_header and not own[1:]]
    # A position means one in the node tables.
    is_position = bool(tables) and (reading.id or "").lstrip("-").isdigit()
    how = dataclasses.replace(reading, id=None) if is_position else reading
    ids, tables = [*ids, node_tables.id_candidates(table, how, shared)], [*tables, table]
    check_column(tables, reading.id)
  for table in tables:
    node_tables.check_not_edges(table)
  tables, edges = open_edges(sources, tables, ids, reading)
  for own in edges:
    check_ends(own)
  _check_asked(tables, [own.table for own in edges], reading, has_labels_apart=bool(sources.labels))

  @functools.cache
  def mentioned() -> np.ndarray:
    ends = (own.ids(end) for own in edges for end in (0, 1))
    return pd.unique(np.concatenate([np.zeros(0, object), *ends]))

  nodes = [
    NodeTable(table, node_tables.choose_id(table, own, mentioned), 0, i >= len(sources.nodes))
    for i, (table, own) in enumerate(zip(tables, ids, strict=True))
  ]
  labelled, label = node_tables.label_column(nodes, reading)
  if label == nodes[labelled].id:
    raise InputError(
      f"{tables[labelled].source}: {label!r} cannot be both id and label; name the id with --id."
    )
  nodes = [without_totals(own, own.table.find([label]), edges, warnings) for own in nodes]
  kinds = assign_kinds(nodes, _with_unique_names(edges), reading.bipartite)
  warnings += kinds.warnings
  first = kinds.nodes[labelled].kind
  swapped = lambda kind: first if kind == 0 else 0 if kind == first else kind
  return (
    [kinds.names[swapped(kind)] for kind in range(len(kinds.names))],
    _stack_parts([own._replace(kind=swapped(own.kind)) for own in kinds.nodes]),
    [own._replace(kinds=tuple(map(swapped, own.kinds))) for own in kinds.edges],
  )


def _check_asked(
  nodes: list[Table], edges: list[Table], reading: Reading, has_labels_apart: bool
) -> None:
  several = (reading.label or "").split(",")
  if several[1:] and all(any(table.named(name) for table in nodes) for name in several):
    raise InputError("Several labels per node are not supported. Fit once for each column.")
  check_column(nodes[-1:] if has_labels_apart else nodes, reading.label)
  for wanted in (*reading.numeric, *reading.categorical, *reading.text, *reading.ignore):
    check_column([*nodes, *edges], wanted)


def _with_unique_names(edges: list[EdgeTable]) -> list[EdgeTable]:
  """Their relations go by them."""
  if len({own.table.name for own in edges}) == len(edges):
    return edges
  renamed = (
    dataclasses.replace(o.table, name=f"{o.table.name} {i + 1}") for i, o in enumerate(edges)
  )
  return [own._replace(table=table) for own, table in zip(edges, renamed, strict=True)]


def _stack_parts(nodes: list[NodeTable]) -> list[NodeTable]:
  """Tables of one kind hold either further nodes, which go below, or further columns."""
  groups: list[list[NodeTable]] = []
  for own in nodes:
    for group in groups:
      first = group[0]
      is_alike = (first.kind, first.is_labels) == (own.kind, own.is_labels)
      if is_alike and own.table.find([first.id]) == own.id:
        has_same_columns = set(own.table.names) == set(first.table.names) and own.table.has_header
        if has_same_columns or overlap(own.ids, first.ids) <= 0.5:
          group.append(own)
          break
    else:
      groups.append([own])
  return [group[0]._replace(table=stacked([own.table for own in group])) for group in groups]


def _node_schema(
  own: NodeTable,
  label: str,
  has_labels: bool,
  parts: splits.Parts | None,
  reading: Reading,
  is_first: bool,
) -> NodeSchema:
  table = own.table
  named_label = table.find([label]) if has_labels or table.has_header else None
  environment = table.named(reading.environment) if own.kind == 0 else None
  if environment and environment in (own.id, named_label):
    raise InputError(f"{table.source}: {environment!r} cannot also be the environment.")
  reasons: dict[str | None, str] = {}
  reasons |= dict.fromkeys(table.names if own.is_labels else (), "among the labels")
  reasons |= dict.fromkeys(parts.columns if parts else (), "the split")
  reasons |= {named_label: "the label", environment: "the environment"}
  asked, notation = (
    asked_kinds(table, reading, positions=is_first),
    Notation(table, reading.decimal),
  )
  label_name = label if has_labels else None
  left_out = {own.id, label_name, UNNAMED_INDEX}
  # Sorted, so that the order of the columns changes nothing.
  others = sorted(set(table.names) - left_out, key=lambda name: (names.name_key(name), name))
  columns = tuple(
    Column(name, "ignored", remark=reasons[name])
    if name in reasons
    else infer_column(notation, name, reading, asked.get(name))
    for name in others
  )
  return NodeSchema(table.name, own.kind, own.id, label_name, columns, table.has_header)


def _parts_of_nodes(
  nodes: Sequence[NodeTable], parts: Sequence[splits.Parts | None], numbering: Numbering
) -> np.ndarray:
  """Where several tables hold a split, a node is tested if any says so."""
  of_nodes, named = np.full(len(numbering.ids), splits.NONE), frozenset[int]()
  for table, own, rows in zip(nodes, parts, numbering.of_tables, strict=True):
    if own and table.kind == 0:
      np.maximum.at(of_nodes, rows, own.of_rows)
      named |= own.named
  return splits.completed(of_nodes, named)


def _labels_of_nodes(
  own: NodeTable, name: str, of_rows: np.ndarray, nodes: np.ndarray, size: int
) -> np.ndarray:
  labels, rows = np.full(size, -1), np.flatnonzero(of_rows >= 0)
  labels[nodes[rows[::-1]]] = of_rows[rows[::-1]]
  if (differing := rows[labels[nodes[rows]] != of_rows[rows]]).size:
    node, label = (shown(own.table.cell(column, differing[0])) for column in (own.id, name))
    raise own.table.error(
      differing[0],
      f"the node {node} has another label before {label}, and several labels per node are not "
      "supported. Fit once for each label, as yes or no.",
    )
  return labels


def _with_embeddings(
  schemas: list[NodeSchema], embedder: Embedder, warnings: list[str]
) -> list[NodeSchema]:
  """A text model also makes sense of names, in which no word need occur twice."""
  if not any(column.is_prose for schema in schemas for column in schema.columns):
    warnings.append(
      "No column was read as text, so the text model is unused. Name one with --text."
    )
    return schemas

  def embedded(column: Column) -> Column:
    remark = column.remark if column.is_used else ""
    return dataclasses.replace(column, kind="text", remark=remark, width=embedder.model.width)

  return [
    dataclasses.replace(own, columns=tuple(embedded(c) if c.is_prose else c for c in own.columns))
    for own in schemas
  ]
