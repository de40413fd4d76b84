"""Reading the labels that a trained model is to be scored on."""

import dataclasses
import pathlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.data.dataset import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.tables import arrays, names, node_tables, pyg, splits
from nodereg_jax.tables.by_id import find_nodes
from nodereg_jax.tables.for_predicting import open_node_tables
from nodereg_jax.tables.known_classes import match_classes
from nodereg_jax.tables.node_tables import NodeTable
from nodereg_jax.tables.pieces import Sources
from nodereg_jax.tables.read import goes_by_id, holds_tables, label_table
from nodereg_jax.tables.schema import Schema
from nodereg_jax.tables.table import Table, check_column, shown, stacked


class LabelsToScore(NamedTuple):
  """The labels of the test part, or all of them if there is no split.

  Attributes:
    ids: Of their nodes, each once.
    classes: Positions in `names`.
    names: The model's classes, and then those that it lacks.
    outside_test: The number of labels in other parts of the split.
    size: The number of nodes, if the labels went by position.
  """

  ids: np.ndarray
  classes: np.ndarray
  names: list[Any]
  outside_test: int
  size: int | None = None


class _Column(NamedTuple):
  """A column of labels, with each row's id and whether it is in the test part."""

  table: Table
  name: str
  ids: np.ndarray
  is_test: np.ndarray


def read_for_scoring(
  nodes: Any,
  edges: Any,
  labels: Any,
  reading: Reading,
  schema: Schema,
  classes: Sequence[Any],
  split: str | None,
) -> tuple[LabelsToScore, Any]:
  """Takes what `read_graph` does, with a model's `reading`, `schema` and `classes`.

  `split` names the split's column. None takes the one of training or detects one, and "" none.

  Returns:
    The labels, and `nodes` with its files already open where that saves reading them again.
  """
  given = nodes
  if pyg.is_hetero_data(nodes):
    nodes, edges = pyg.from_hetero_data(nodes, with_labels=labels is None)
  if isinstance(nodes, Dataset) or not goes_by_id(nodes, edges, labels, schema):
    if reading.label or split:
      raise InputError("Without a node table, there is no column for --label or --split to name.")
    column = _by_position(nodes, labels, has_split=split is None)
    return _tested(column, reading, classes, [])._replace(size=column.table.size), given

  # In a Series or dict, -1 is no label unless the model knows it as a class.
  is_table = labels is None or (holds_tables(labels) and not isinstance(labels, dict))
  labels = label_table(labels, nodes, dataclasses.replace(reading, unlabelled=()))
  sources = Sources.of(nodes, edges if holds_tables(edges) else None, labels)
  tables, paired, id_names = open_node_tables(sources, reading, schema)
  of_labelled_kind = [
    NodeTable(table, id_name)
    for table, index, id_name in zip(tables, paired, id_names, strict=True)
    if schema.nodes[index].kind == 0
  ]
  column = _by_id(of_labelled_kind, sources, reading, schema, split)
  found = _tested(column, reading, classes, [] if is_table else ["-1"])
  return found, tables if _are_files_of_their_own(sources) else given


def _by_position(graph: Any, labels: Any, has_split: bool) -> _Column:
  is_test = None
  if isinstance(graph, Dataset):
    if labels is not None:
      raise InputError("A Dataset holds its own edges and labels.")
    values = np.fromiter([*map(str, graph.classes), None], object)[graph.labels]
    if graph.public_split:
      is_test = np.isin(np.arange(len(values)), graph.public_split.test)
  elif holds_tables(labels) or isinstance(labels, dict):
    raise InputError("With features as an array, the labels go by position: pass an array.")
  elif labels is not None:
    values = arrays.on_host(labels)
  elif pyg.is_data(graph) and graph.y is not None:
    values, parts = arrays.on_host(graph.y), pyg.parts_of(graph, graph.num_nodes)
    # Without a test mask, the test is whatever does not train.
    is_test = next((parts == part for part in (splits.TEST, splits.NONE) if part in parts), None)
  else:
    raise InputError("Pass labels=, one per node, with None, NaN or -1 where there is none.")
  table = arrays.label_table(values, len(values) if values.ndim else 0)
  if is_test is None or not has_split:
    is_test = np.ones(table.size, bool)
  elif len(is_test) != table.size:
    raise InputError(f"There are {len(is_test)} nodes, but {table.size} labels.")
  ids = graph.node_ids if isinstance(graph, Dataset) else np.arange(table.size)
  if isinstance(graph, Dataset):  # Other kinds of node have ids of their own.
    listed = graph.listed_nodes
    table, ids, is_test = table.take(listed), ids[listed], is_test[listed]
  return _Column(table, "labels", ids, is_test)


def _by_id(
  tables: list[NodeTable], sources: Sources, reading: Reading, schema: Schema, split: str | None
) -> _Column:
  searched = tables
  if sources.labels:
    table = stacked([node_tables.read_node_table(own, "label", reading) for own in sources.labels])
    usual = [own.id for own in tables if own.table.has_header]
    usual += [own.id for own in schema.nodes if own.kind == 0 and own.has_header]
    # A position means one in the node tables.
    is_position = bool(tables) and (reading.id or "").lstrip("-").isdigit()
    how = dataclasses.replace(reading, id=None) if is_position else reading
    # Every DataFrame has an index, whether or not it means anything.
    usual = [name for name in usual if name not in table.index or len(table.names) == 2]
    searched = [NodeTable(table, node_tables.id_candidates(table, how, usual)[0], is_labels=True)]
    tables = [*tables, *searched]
  if not tables:
    raise InputError("There are no labels. Pass a table of them as --labels, or in --nodes.")
  features = {column.name for own in schema.nodes if own.kind == 0 for column in own.used}
  name = _label_name(searched, reading, schema, features)
  holders = [own for own in searched if own.table.find([name])]
  ids = np.concatenate([_ids(own) for own in holders])
  table = stacked([own.table for own in holders])
  name = table.find([name]) or name
  return _Column(table, name, ids, _is_test(ids, tables, reading, split, {name, *features}))


def _label_name(
  tables: list[NodeTable], reading: Reading, schema: Schema, features: set[str]
) -> str:
  """The column that was asked for, else the one of training, else one of the usual name."""
  check_column([own.table for own in tables], reading.label)
  for own in [] if reading.label else tables:
    trained = [t.label for t in schema.nodes if t.label and (t.has_header or not own.is_labels)]
    if name := own.table.find(trained):
      return name
  index, name = node_tables.label_column(tables, reading)
  is_feature = not tables[index].is_labels and names.name_key(name) in map(names.name_key, features)
  if is_feature and not reading.label:
    raise InputError(
      f"{tables[index].table.source} has no labels. Name their column with --label, or pass a "
      "table of them as --labels."
    )
  return name


def _is_test(
  ids: np.ndarray, tables: list[NodeTable], reading: Reading, split: str | None, taken: set[str]
) -> np.ndarray:
  """As in training, a node is tested if any table says so."""
  check_column([own.table for own in tables], split)
  if split is None and reading.split and any(own.table.find([reading.split]) for own in tables):
    split = reading.split
  reading = dataclasses.replace(reading, split=split)
  parts, named = np.full(len(ids), splits.NONE), frozenset[int]()
  for own in [] if split == "" else tables:
    if found := splits.read_parts(own.table, reading, {own.id, *taken}):
      codes, distinct = pd.factorize(_ids(own), use_na_sentinel=False)
      of_ids = np.full(len(distinct) + 1, splits.NONE)  # The last is for ids that the table lacks.
      np.maximum.at(of_ids, codes, found.of_rows)
      parts = np.maximum(parts, of_ids[find_nodes(ids, distinct)])
      named |= found.named
  return splits.completed(parts, named) == splits.TEST if named else np.ones(len(ids), bool)


def _tested(
  column: _Column, reading: Reading, classes: Sequence[Any], marks: Sequence[str]
) -> LabelsToScore:
  table, name, ids, is_test = column
  found = match_classes(table, name, reading, classes, is_test, marks)
  if not (is_labelled := found.labels >= 0).any():
    raise InputError(f"{table.source}, column {name!r}: no node has a label.")
  rows = np.flatnonzero(is_labelled & is_test)
  if not len(rows):
    raise InputError(
      f"None of the {is_labelled.sum():,} labels is in the test part of the split. To score them "
      'all the same, pass --split="".'
    )
  pairs = pd.DataFrame({"id": ids[rows], "label": found.labels[rows]}, rows).drop_duplicates()
  if (differing := pairs.index[pairs.id.duplicated()]).size:
    node, label = shown(ids[differing[0]]), shown(table.cell(name, differing[0]))
    raise table.error(differing[0], f"the node {node} has another label before {label}.")
  outside_test = int(np.sum(is_labelled & ~is_test))
  return LabelsToScore(ids[pairs.index], pairs.label.to_numpy(), found.names, outside_test)


def _ids(own: NodeTable) -> np.ndarray:
  return own.table.cells(own.id).given(np.arange(own.table.size))


def _are_files_of_their_own(sources: Sources) -> bool:
  """Whether each node table is a file that holds no edges."""
  path = lambda source: isinstance(source.content, pathlib.Path) and source.content.resolve()
  own = set(map(path, sources.nodes))
  return bool(own) and all(own) and own.isdisjoint(map(path, sources.edges))
