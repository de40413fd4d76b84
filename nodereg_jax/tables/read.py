"""The one way in: whatever form a graph comes in, to a `Dataset`."""

import dataclasses
import os
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from nodereg_jax.config import Reading
from nodereg_jax.data.dataset import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.tables import arrays, graph_files, pyg
from nodereg_jax.tables.assembly import Input
from nodereg_jax.tables.for_predicting import read_for_predicting
from nodereg_jax.tables.for_training import read_for_training
from nodereg_jax.tables.frames import from_frame
from nodereg_jax.tables.pieces import Sources
from nodereg_jax.tables.schema import Schema
from nodereg_jax.tables.table import Table
from nodereg_jax.tables.text_model import Embedder


def read_graph(
  nodes: Any,
  edges: Any = None,
  labels: Any = None,
  reading: Reading | None = None,
  *,
  environments: Any = None,
  schema: Schema | None = None,
  progress: Callable[[int, int], None] | None = None,
) -> Input:
  """Reads a graph to train on, or with a model's `schema` one to predict.

  The arguments are those of `classifier.fit`. `progress` hears of the texts that are embedded.
  """
  reading = reading or Reading()
  if isinstance(nodes, Dataset):
    return _as_it_is(nodes, edges, labels, environments, schema)
  if pyg.is_hetero_data(nodes):
    nodes, edges = pyg.from_hetero_data(nodes, with_labels=schema is None and labels is None)
  if isinstance(edges, list) and not edges and holds_tables(nodes):
    edges = None
  if not goes_by_id(nodes, edges, labels, schema):
    return _read_by_position(nodes, edges, labels, environments, reading, schema)

  if environments is not None:
    raise InputError("With a node table, name the environments' column with environment=.")
  if isinstance(edges, list) and edges and all(isinstance(own, tuple | list) for own in edges):
    edges = dataclasses.replace(
      from_frame("The edges", "edges", pd.DataFrame(edges)), has_header=False
    )
  if edges is not None and not holds_tables(edges):
    raise InputError("A node table needs an edge table: a file or a DataFrame of ids.")
  sources = Sources.of(nodes, edges, label_table(labels, nodes, reading))
  stored = schema.text_model if schema else None
  is_embedded = stored if schema else reading.text_model
  embedder = Embedder(reading.text_model, stored, progress) if is_embedded else None
  if schema:
    read = read_for_predicting(sources, reading, schema, embedder)
  else:
    read = read_for_training(sources, reading, embedder)
  pa.default_memory_pool().release_unused()
  return read


def goes_by_id(nodes: Any, edges: Any, labels: Any, schema: Schema | None) -> bool:
  """Whether a graph comes as tables rather than arrays, as it must if the `schema`'s did."""
  if nodes is None and holds_tables(edges):  # Or a DataFrame of positions.
    has_ids = labels is None or isinstance(labels, pd.Series | dict) or holds_tables(labels)
    has_tables = schema.array_width is None if schema else has_ids
  else:
    has_tables = holds_tables(nodes)
  if schema and has_tables != (schema.array_width is None):
    trained_on = "tables" if schema.array_width is None else "arrays"
    raise InputError(f"This model was trained on {trained_on}, and needs the same to predict.")
  return has_tables


def _as_it_is(
  dataset: Dataset, edges: Any, labels: Any, environments: Any, schema: Schema | None
) -> Input:
  if edges is not None or labels is not None:
    raise InputError("A Dataset holds its own edges and labels.")
  if environments is not None:
    names = arrays.environment_names(environments, len(dataset.labels))
    dataset = dataclasses.replace(dataset, environments=names)
  return Input(dataset, schema or Schema.of_arrays(dataset.features.shape[1]))


def _read_by_position(
  nodes: Any, edges: Any, labels: Any, environments: Any, reading: Reading, schema: Schema | None
) -> Input:
  if reading.environment:
    raise InputError("Without a node table, pass environments=, one per node.")
  if reading.text_model:
    raise InputError("A text model needs a node table with a column of text.")
  if any(isinstance(given, str | os.PathLike | dict) for given in (edges, labels)):
    raise InputError("With features as an array, edges and labels go by position: pass arrays.")
  if pyg.is_data(nodes):
    graph = pyg.from_data(nodes, with_labels=schema is None and labels is None)
  else:
    graph = arrays.plain_arrays(nodes, edges)
  return arrays.read_arrays(graph, labels, environments, reading, schema)


def holds_tables(given: Any) -> bool:
  items = list(given.values()) if isinstance(given, dict) else given
  items = items if isinstance(items, list | tuple) else [items]
  is_table = lambda item: (
    isinstance(item, str | os.PathLike | pd.DataFrame | Table) or hasattr(item, "to_pandas")
  )
  return bool(items) and all(is_table(item) or graph_files.is_networkx(item) for item in items)


def label_table(labels: Any, nodes: Any, reading: Reading) -> Any:
  """Labels may also be a Series or dict by id, or come in the order of a NetworkX graph's nodes."""
  if labels is None or (holds_tables(labels) and not isinstance(labels, list | dict | tuple)):
    return labels
  if isinstance(labels, pd.Series):
    ids, values = labels.index.to_flat_index(), labels.to_numpy()
  elif isinstance(labels, dict):
    ids, values = list(labels), arrays.on_host(list(labels.values()))
  elif graph_files.is_networkx(nodes) and len(values := arrays.on_host(labels)) == len(nodes):
    ids = list(nodes)
  else:
    raise InputError(
      "With tables, the labels go by id: name a column with label=, or pass a table, a Series or a "
      "dict as labels=."
    )
  # As in arrays, -1 is no label, unless the user says otherwise or it is one of two classes.
  is_class = values.ndim == 1 and (
    reading.unlabelled is not None or pd.Series(values).nunique() == 2
  )
  classes = arrays.one_per_node(values, keep_minus_one=is_class)
  frame = pd.DataFrame({"id": np.fromiter(ids, object), "label": classes})
  return from_frame("The labels", "labels", frame, id="id")
