"""Preparing a graph so that the labels given for some of its nodes are the only ones in it."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.data.dataset import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.tables import arrays, node_tables, pyg, splits
from nodereg_jax.tables.by_id import as_texts, find_nodes
from nodereg_jax.tables.columns import asked_kinds
from nodereg_jax.tables.frames import from_frame
from nodereg_jax.tables.label_copies import holds_labels
from nodereg_jax.tables.node_tables import NodeTable
from nodereg_jax.tables.pieces import Sources
from nodereg_jax.tables.read import goes_by_id, holds_tables
from nodereg_jax.tables.table import check_column, listed


class Relabelled(NamedTuple):
  """The arguments for `read_graph`, beside the edges.

  Attributes:
    nodes: As they were given, unless they are a `Dataset`.
    labels: In the form that those take.
    reading: It leaves out the columns of labels and splits.
    suspected: The columns left out for seeming to hold the labels, which the user did not name.
  """

  nodes: Any
  labels: Any
  reading: Reading
  suspected: tuple[str, ...] = ()


def with_labels_alone(
  nodes: Any, edges: Any, ids: np.ndarray, classes: np.ndarray, names: list[Any], reading: Reading
) -> Relabelled:
  """`classes` holds a position in `names` for each of `ids`.

  `reading.label` and `reading.split` name columns to leave out; others are detected.
  """
  # Every name is a class, whatever it looks like.
  as_given = dataclasses.replace(
    reading, label=None, split=None, unlabelled=(), case_sensitive=True
  )
  if isinstance(nodes, Dataset):
    listed_nodes, labels = nodes.listed_nodes, np.full(len(nodes.labels), -1)
    labels[listed_nodes[positions(ids, nodes.node_ids[listed_nodes])]] = classes
    dataset = dataclasses.replace(nodes, labels=labels, class_names=names, public_split=None)
    return Relabelled(dataset, None, as_given)
  values = np.fromiter(names, object)[classes]
  if pyg.is_hetero_data(nodes):  # Its own labels are not read when others are given.
    frame = pd.DataFrame({_id_of_labelled_kind(nodes, reading): ids, "label": values})
    table = from_frame("The labels", "labels", frame, id=frame.columns[0])
    return Relabelled(nodes, table, as_given)
  if not goes_by_id(nodes, edges, None, None):
    graph = pyg.from_data(nodes, False) if pyg.is_data(nodes) else arrays.plain_arrays(nodes, edges)
    labels = np.full(arrays.count_nodes(graph), None)
    # In an array, only the number -1 means unlabelled.
    labels[positions(ids, np.arange(len(labels)))] = np.where(values == -1, "-1", values)
    return Relabelled(nodes, labels, as_given)

  tables = _node_tables(nodes, edges, ids, reading)
  for wanted in (reading.label, reading.split):
    check_column([own.table for own in tables], wanted)
  named, suspected, split_columns, id_names = (list[str]() for _ in range(4))
  for own in tables:
    label = own.table.named(reading.label)
    found = splits.find_columns(own.table, reading, {own.id, label})
    parts, asked = [*found[0], *found[1]], asked_kinds(own.table, reading)
    free = [name for name in own.table.names if name not in {own.id, label, *parts, *asked}]
    rows = _rows_of(ids, own)
    copies = [
      name
      for name in free
      if name not in own.table.index and holds_labels(own.table, name, rows, classes, names)
    ]
    named += [label] if label else []
    suspected += copies
    split_columns += parts
    if (label or copies or own.table.named(reading.id)) and own.table.has_header:
      id_names.append(own.id)  # Among several kinds of node, it tells which has the labels.

  # If the labels keep their column's name, the reader leaves out edge columns named after it.
  label_name, id_name = [*named, *suspected, "label"][0], [*id_names, "(node)"][0]
  frame = pd.DataFrame({id_name: ids, label_name: values})
  ignored = (*reading.ignore, *named, *suspected, *split_columns)
  return Relabelled(
    nodes,
    from_frame("The labels", "labels", frame, id=id_name),
    dataclasses.replace(as_given, label=label_name, ignore=ignored),
    tuple(suspected),
  )


def positions(wanted: np.ndarray, ids: np.ndarray) -> np.ndarray:
  """As `find_nodes`, and refuses an id that is not there."""
  found = find_nodes(wanted, ids)
  if (is_absent := found < 0).any():
    raise InputError(
      f"The graph has no node {listed(wanted[is_absent].tolist(), 4)}. Its ids are like "
      f"{listed(ids[:3].tolist())}."
    )
  return found


def _node_tables(nodes: Any, edges: Any, ids: np.ndarray, reading: Reading) -> list[NodeTable]:
  sources = Sources.of(nodes, edges if holds_tables(edges) else None, None)
  tables = [node_tables.read_node_table(source, "node", reading) for source in sources.nodes]
  choose_id = lambda table: node_tables.choose_id(
    table, node_tables.id_candidates(table, reading), lambda: as_texts(ids)
  )
  return [NodeTable(table, choose_id(table)) for table in tables]


def _rows_of(ids: np.ndarray, own: NodeTable) -> np.ndarray:
  """Each id's row, or -1."""
  cells = own.table.cells(own.id)
  first = cells.distinct.first_rows()
  return np.append(first, -1)[find_nodes(ids, cells.given(first))]


def _id_of_labelled_kind(graph: Any, reading: Reading) -> str:
  labelled = [kind for kind in graph.node_types if "y" in graph[kind]] or graph.node_types
  if not reading.id and len(labelled) > 1:
    raise InputError(f'Say which type of node the ids are of, as in id="{labelled[0]}_id".')
  return reading.id or f"{labelled[0]}_id"
