"""Graphs whose nodes go by position: arrays, a GraphsTuple or a PyG `Data`."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from nodereg_jax.config import Reading
from nodereg_jax.data.dataset import Dataset, FeatureKind
from nodereg_jax.errors import InputError
from nodereg_jax.graph.build import checked_edges
from nodereg_jax.tables import spelling, splits
from nodereg_jax.tables.assembly import Input
from nodereg_jax.tables.edge_columns import Target, infer_edge_schema
from nodereg_jax.tables.edge_encoding import Edges, encode_edges
from nodereg_jax.tables.edge_tables import EdgeTable
from nodereg_jax.tables.encoding import Features, side_by_side
from nodereg_jax.tables.frames import from_frame
from nodereg_jax.tables.labels import read_classes
from nodereg_jax.tables.schema import Schema
from nodereg_jax.tables.table import Table


class Arrays(NamedTuple):
  """A graph's parts, on the host and not yet checked.

  Attributes:
    features: Or None.
    ends: Senders and receivers.
    size: The number of nodes, if the graph says.
    weights: Of the edges.
    edge_columns: Further arrays with a row for each edge, by name.
    labels: The graph's own.
    parts: Each node's part of the graph's own split.
  """

  features: Any
  ends: Any
  size: int | None = None
  weights: Any = None
  edge_columns: dict[str, np.ndarray] | None = None
  labels: np.ndarray | None = None
  parts: np.ndarray | None = None


def plain_arrays(nodes: Any, edges: Any) -> Arrays:
  """From a GraphsTuple, or from features and edges."""
  if hasattr(nodes, "senders"):
    size, ends = int(np.sum(nodes.n_node)), (nodes.senders, nodes.receivers)
    if nodes.edges is not None and np.ndim(nodes.edges) == 2 and nodes.edges.shape[1] > 1:
      return Arrays(nodes.nodes, ends, size, edge_columns={"edges": on_host(nodes.edges)})
    return Arrays(nodes.nodes, ends, size, nodes.edges)
  if not sp.issparse(edges):
    pairs = np.zeros((0, 2), int) if edges is None or not np.size(edges) else on_host(edges)
    if pairs.ndim == 2 and 2 in pairs.shape:
      # Two rows of two: a list reads as pairs, an array as PyG's senders and receivers.
      is_two_rows = len(pairs) == 2 and (pairs.shape[1] != 2 or not isinstance(edges, list))
      return Arrays(nodes, pairs if is_two_rows else pairs.T)
    if pairs.ndim != 2 or len(pairs) != pairs.shape[1] or pairs.dtype.kind not in "biuf":
      raise InputError(
        "Edges must be an adjacency matrix, or node positions shaped [edges, 2] or [2, edges]."
      )
    edges = pairs
  matrix = sp.coo_array(edges)
  if matrix.shape[0] != matrix.shape[1]:
    raise InputError(f"An adjacency matrix must be square, not {matrix.shape}.")
  return Arrays(nodes, matrix.coords, matrix.shape[0], matrix.data)


def read_arrays(
  graph: Arrays, labels: Any, environments: Any, reading: Reading, schema: Schema | None
) -> Input:
  """With a `schema` they are to be predicted. `labels` replace the graph's own, and its split."""
  parts = graph.parts if labels is None else None
  labels = graph.labels if labels is None else on_host(labels)
  if schema is None and labels is None:
    raise InputError("Pass labels=, one per node, with None, NaN or -1 where there is none.")
  features = _features(graph, labels)
  size, width = features.shape
  if schema and width != schema.array_width:
    raise InputError(f"The model needs {schema.array_width} features, not {width}.")
  weights = None if graph.weights is None else on_host(graph.weights)
  senders, receivers, weights = checked_edges(size, graph.ends[0], graph.ends[1], weights)
  table = _edge_table(graph.edge_columns or {}, len(senders), weights is None)
  warnings: list[str] = []
  dataset = Dataset("arrays", features, sp.csr_array((size, size)), np.full(size, -1))
  if schema is None:
    assert labels is not None
    parts = np.full(size, splits.TRAIN) if parts is None else parts
    is_hidden = ~splits.is_for_training(parts)
    classes = read_classes(label_table(labels, size), "labels", reading, is_hidden)
    own = np.where(parts == splits.NONE, -1, classes.labels)
    split = splits.as_split(parts, own)
    dataset = dataclasses.replace(
      dataset, labels=own, class_names=classes.names, public_split=split
    )
    target, ends = Target("", (), np.where(is_hidden, -1, own)), (senders, receivers)
    edge_schema, warnings = infer_edge_schema(EdgeTable(table, ()), ends, reading, target, False)
    schema, warnings = (
      Schema(edges=(edge_schema,), array_width=width),
      [*classes.warnings, *warnings],
    )

  edges = encode_edges([Edges(table, schema.edges[0], senders, receivers, weights)], size, reading)
  dataset = dataclasses.replace(
    dataset,
    adjacency=edges.adjacency,
    relations=edges.relations,
    environments=None if environments is None else environment_names(environments, size),
  )
  if edges.summaries:
    own_features = Features.of(features, FeatureKind.NUMBER, [f"feature {i}" for i in range(width)])
    features = side_by_side([own_features, *edges.summaries], size)
    dataset = dataclasses.replace(
      dataset,
      features=features.values,
      feature_kinds=np.array(features.kinds, np.int8),
      feature_names=features.names,
      feature_columns=features.columns,
    )
  return Input(dataset, schema, (*warnings, *edges.warnings))


def on_host(value: Any) -> np.ndarray:
  """Also takes a torch tensor, without importing torch."""
  if isinstance(value, list | tuple) and any(
    isinstance(item, str) or item is None for item in value
  ):
    return np.fromiter(value, object)  # NumPy would turn a NaN among strings into "nan".
  try:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
  except (TypeError, ValueError) as error:
    raise InputError(f"A {type(value).__name__} could not be read as an array: {error}") from error


def as_column(array: np.ndarray) -> Any:
  """For a DataFrame: an array's rows, as vectors if they have several numbers."""
  if array.ndim == 1 or array[:1].size == 1:
    return array.ravel()
  rows = pa.FixedSizeListArray.from_arrays(array.ravel(), int(np.prod(array.shape[1:])))
  return pd.arrays.ArrowExtensionArray(rows)


def one_per_node(labels: np.ndarray, *, keep_minus_one: bool = False) -> pd.Series:
  """Labels from a vector, a column or one-hot rows, with None where there is none."""
  if labels.ndim == 2 and labels.shape[1] > 1:
    if labels.dtype.kind not in "biuf" or not np.isin(np.nan_to_num(labels), (0, 1)).all():
      raise InputError(f"The labels have shape {list(labels.shape)}; each node needs one class.")
    if ((counts := np.nansum(labels, axis=1)) > 1).any():
      raise InputError(
        f"Node {np.argmax(counts > 1)} has several labels, which is not supported. Fit once for "
        "each column of the labels."
      )
    labels = np.where(counts > 0, np.nan_to_num(labels).argmax(axis=1), -1)
  values = pd.Series(labels.ravel().tolist(), dtype=object)
  return values if keep_minus_one else values.where(~values.isin([-1]), None)


def label_table(labels: np.ndarray, size: int) -> Table:
  if labels.ndim not in (1, 2) or len(labels) != size or not labels.size:
    raise InputError(f"There are {size} nodes, but the labels have shape {list(labels.shape)}.")
  table = from_frame("The input", "labels", pd.DataFrame({"labels": one_per_node(labels)}))
  return dataclasses.replace(table, place=lambda row: f"The labels, node {row}")


def _edge_table(columns: dict[str, np.ndarray], size: int, needs_weights: bool) -> Table:
  for name, array in columns.items():
    if len(array) != size:
      raise InputError(f"There are {size} edges, but {name} has shape {list(array.shape)}.")
  frame = pd.DataFrame({name: as_column(array) for name, array in columns.items()}, range(size))
  is_weight = needs_weights and "edge_attr" in columns and columns["edge_attr"].size == size
  roles = {"weight": "edge_attr"} if is_weight else {}
  table = from_frame("The graph", "edges", frame, **roles)
  return dataclasses.replace(table, place=lambda row: f"The graph, edge {row}")


def count_nodes(graph: Arrays) -> int:
  """If only the edges show it, the nodes up to the last one that has an edge."""
  return _features(graph, None).shape[0]


def _features(graph: Arrays, labels: np.ndarray | None) -> np.ndarray | sp.csr_array:
  """In float32, unless they may need more digits."""
  if graph.features is None:
    last = lambda: int(np.max(graph.ends, initial=0))
    size = graph.size or (len(labels) if labels is not None and labels.ndim else last() + 1)
    return np.zeros((size, 0), np.float32)
  try:
    given = graph.features
    features = sp.csr_array(given) if sp.issparse(given) else on_host(given)
    if features.dtype != np.float32:
      features = features.astype(
        np.float32 if features.dtype.itemsize < 4 else np.float64, copy=False
      )
  except (TypeError, ValueError) as error:
    raise InputError(f"Features must be numbers, or else a DataFrame: {error}.") from error
  if features.ndim != 2 or not features.shape[0]:
    raise InputError(f"Features must have shape [nodes, width], not {list(features.shape)}.")
  if graph.size not in (None, features.shape[0]):
    rows = features.shape[0]
    raise InputError(f"The graph has {graph.size} nodes, but there are {rows} rows of features.")
  rows, columns = (abs(features) > 1e38).nonzero()
  if len(rows):
    raise InputError(f"Feature {columns[0]} of node {rows[0]} is infinite.")
  return features


def environment_names(given: Any, size: int) -> np.ndarray:
  values = on_host(given)
  if values.shape != (size,):
    raise InputError(f"There are {size} nodes, but environments has shape {list(values.shape)}.")
  names = spelling.id_keys(np.array(list(map(spelling.as_text, values.tolist())), object))
  if (names == "").any():
    raise InputError(f"Node {(names == '').argmax()} has no environment.")
  return names.astype(str)
