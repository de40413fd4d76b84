"""Tables, arrays and other libraries' graphs, as a `Dataset` that does not depend on row order."""

import dataclasses
import os
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected
from nodereg_jax.config import Reading
from nodereg_jax.data.dataset import Dataset, FeatureKind
from nodereg_jax.data.tables import nodes as node_tables
from nodereg_jax.data.tables.columns import category_indicators, encode, feature_names
from nodereg_jax.data.tables.edges import read_edges
from nodereg_jax.data.tables.leaks import check_for_leaks
from nodereg_jax.data.tables.nodes import Schema
from nodereg_jax.data.tables.table import Table, as_text, listed
from nodereg_jax.errors import InputError
from nodereg_jax.graph.build import checked_edges


class Inputs(NamedTuple):
  """A user's graph, and how it was read.

  Attributes:
    dataset: With its nodes sorted by id.
    schema: How the node table was read; None without one.
    warnings: What the user should know about it.
    edge_reading: How the edge table was read, in words.
    environment_column: Where the environments came from.
  """

  dataset: Dataset
  schema: Schema | None = None
  warnings: tuple[str, ...] = ()
  edge_reading: str = ""
  environment_column: str | None = None


def is_table(value: Any) -> bool:
  return isinstance(value, str | os.PathLike | pd.DataFrame)


def read_inputs(
  nodes: Any,
  edges: Any,
  labels: Any,
  reading: Reading,
  *,
  training: bool,
  schema: Schema | None = None,
  environments: Any = None,
) -> Inputs:
  """See `fit` for the forms that the arguments take."""
  if is_table(nodes):
    if labels is not None:
      raise InputError("With a node table, put the labels in a column and name it with label=.")
    if environments is not None:
      raise InputError("With a node table, name the environments' column with environment=.")
    return _from_tables(nodes, edges, reading, training, schema)
  if reading.environment:
    raise InputError("Without a node table, pass environments=, one per node.")
  if not isinstance(nodes, Dataset):
    dataset = _from_arrays(nodes, edges, labels, reading, training)
  elif edges is None and labels is None:
    dataset = nodes
  else:
    raise InputError("A Dataset holds its own edges and labels.")
  if environments is not None:
    names = _environments(environments, len(dataset.labels))
    dataset = dataclasses.replace(dataset, environments=names)
  return Inputs(dataset)


def _from_tables(
  nodes: Any, edges: Any, reading: Reading, training: bool, schema: Schema | None
) -> Inputs:
  table = node_tables.read_nodes(nodes, reading, schema)
  ids = node_tables.node_ids(table, node_tables.id_column(table, reading, schema))
  label, warnings = node_tables.label_column(table, reading) if training else None, []
  if not is_table(edges):
    raise InputError("A node table needs an edge table: a file or a DataFrame of ids.")
  read_links = lambda ids: read_edges(edges, reading, pd.Index(ids, dtype=object))
  if node_tables.ends_in_totals(table, ids, label) and len(ids) - 1 not in np.array(
    read_links(ids)[:2]
  ):
    warnings.append(f"The last row, {ids[-1]!r}, was taken for the columns' sums and left out.")
    table, ids = dataclasses.replace(table, frame=table.frame[:-1]), ids[:-1]
  names: list[Any] = []
  classes = np.full(len(ids), -1)
  if label:
    names, classes = node_tables.node_labels(table, label, reading.unlabelled)
  by_id = np.argsort(ids, kind="stable")
  table = dataclasses.replace(table, frame=table.frame.iloc[by_id])
  ids, classes, order = ids[by_id], classes[by_id], np.argsort(by_id)
  links = read_links(ids)
  weights = links.weights
  if schema is None:
    schema = node_tables.infer_schema(table, reading, links.weight_column)
    schema, leaks = check_for_leaks(table, schema, classes)
    warnings += leaks
  else:
    warnings += _differences(table, schema)
    if schema.weight and weights is None:
      raise InputError(f"The edge table lacks a column that the model needs: {schema.weight!r}.")
    weights = weights if schema.weight else None
  if not table.is_unicode:
    warnings.append(f"{table.source} is not Unicode, and was read as Windows-1252 (Western).")
  numbers, bags = encode(table, schema.columns, reading.dates)
  adjacency = _adjacency(
    len(ids), links.senders, links.receivers, weights, directed=reading.directed
  )
  column = reading.environment and table.column(reading.environment)
  environments = node_tables.node_environments(table, column) if column else None
  kinds = np.where(category_indicators(schema.columns), FeatureKind.CATEGORY, FeatureKind.NUMBER)
  dataset = Dataset(
    table.source,
    sp.hstack([sp.csr_array(numbers), bags], format="csr") if bags.shape[1] else numbers,
    adjacency,
    classes,
    environments=environments,
    feature_kinds=np.append(kinds, np.full(bags.shape[1], FeatureKind.BAG)),
    feature_names=feature_names(schema.columns),
    ids=ids,
    class_names=names,
    rows=order,
  )
  return Inputs(dataset, schema, tuple(warnings), links.description, column)


def _differences(table: Table, schema: Schema) -> list[str]:
  """Columns that were full in training and are blank throughout a table to predict."""
  found = (table.find([c.name]) for c in schema.columns if c.kind != "ignored" and not c.remark)
  blank = [name for name in found if name and table.frame[name].isna().all()]
  return [f"The model relies on columns that are blank here: {listed(blank)}."] if blank else []


def _from_arrays(nodes: Any, edges: Any, labels: Any, reading: Reading, training: bool) -> Dataset:
  size: int | None = None
  ends: Any
  if hasattr(nodes, "senders"):  # A GraphsTuple.
    size, weights = int(np.sum(nodes.n_node)), nodes.edges
    nodes, ends = nodes.nodes, (nodes.senders, nodes.receivers)
  elif hasattr(nodes, "edge_index"):  # A PyG Data.
    if labels is None and training:
      labels = _pyg_labels(nodes)
    size, weights = nodes.num_nodes, getattr(nodes, "edge_weight", None)
    nodes, ends = nodes.x, _host(nodes.edge_index)
  elif sp.issparse(edges):
    matrix = sp.coo_array(edges)
    if matrix.shape[0] != matrix.shape[1]:
      raise InputError(f"An adjacency matrix must be square, not {matrix.shape}.")
    size, weights, ends = matrix.shape[0], matrix.data, matrix.coords
  else:
    ends, weights = _pairs(edges), None

  if training and labels is None:
    raise InputError("Pass labels=, one per node, with None, NaN or -1 where there is none.")
  labels = None if labels is None else _host(labels)
  if nodes is None:
    size = size or (len(labels) if labels is not None else int(np.max(ends, initial=0)) + 1)
    nodes = np.zeros((size, 0))
  numbers = _features(nodes)
  if size not in (None, numbers.shape[0]):
    raise InputError(
      f"The graph has {size} nodes, but there are {numbers.shape[0]} rows of features."
    )
  size = numbers.shape[0]
  names, classes = ([], np.full(size, -1)) if labels is None else _classes(labels, size)
  checked = checked_edges(size, ends[0], ends[1], None if weights is None else _host(weights))
  adjacency = _adjacency(size, *checked, directed=reading.directed)
  return Dataset("arrays", numbers, adjacency, classes, class_names=names)


def _adjacency(
  size: int,
  senders: np.ndarray,
  receivers: np.ndarray,
  weights: np.ndarray | None,
  *,
  directed: bool,
) -> sp.csr_array:
  """Repeats of an edge add their weights, if they have any. Listing it both ways is no repeat."""
  data = np.ones(len(senders), bool) if weights is None else np.ravel(weights).astype(np.float64)
  adjacency = sp.csr_array((data, (senders, receivers)), (size, size))
  return (adjacency if directed else undirected(adjacency)).astype(np.float32)


def _host(value: Any) -> np.ndarray:
  """Also takes a torch tensor, without importing torch."""
  if isinstance(value, list | tuple) and any(isinstance(item, str) for item in value):
    return np.array(value, object)  # NumPy would turn a NaN among strings into "nan".
  return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def _pyg_labels(data: Any) -> np.ndarray | None:
  """Only those of `train_mask`, if there is one: the others are somebody's test set."""
  if data.y is None:
    return None
  labels, mask = _host(data.y).reshape(-1), getattr(data, "train_mask", None)
  if mask is None:
    return labels
  if mask.ndim != 1:
    raise InputError("train_mask holds several splits; pass the training labels as labels=.")
  return np.where(_host(mask), labels, -1)


def _pairs(edges: Any) -> np.ndarray:
  pairs = np.zeros((0, 2), int) if edges is None or not np.size(edges) else _host(edges)
  if edges is None or pairs.ndim != 2 or 2 not in pairs.shape:
    raise InputError(
      "Edges must be a SciPy matrix, or node positions shaped [edges, 2] or [2, edges]."
    )
  # Two rows of two: a list reads as pairs, an array as PyG's senders and receivers.
  return (
    pairs if len(pairs) == 2 and (pairs.shape[1] != 2 or not isinstance(edges, list)) else pairs.T
  )


def _features(nodes: Any) -> np.ndarray | sp.csr_array:
  try:
    numbers = sp.csr_array(nodes) if sp.issparse(nodes) else _host(nodes)
    exact = np.float32 if np.can_cast(numbers.dtype, np.float32) else np.float64
    numbers = numbers.astype(exact, copy=False)
  except (TypeError, ValueError) as error:
    raise InputError(f"Features must be numbers, or else a DataFrame: {error}.") from error
  if numbers.ndim != 2 or not numbers.shape[0]:
    raise InputError(f"Features must have shape [nodes, width], not {list(numbers.shape)}.")
  rows, columns = (abs(numbers) > np.finfo(np.float32).max).nonzero()
  if len(rows):
    raise InputError(f"Feature {columns[0]} of node {rows[0]} is infinite.")
  return numbers


def _environments(values: Any, size: int) -> np.ndarray:
  if _host(values).shape != (size,):
    raise InputError(
      f"There are {size} nodes, but environments has shape {[*_host(values).shape]}."
    )
  names = np.array([as_text(value) for value in _host(values).tolist()])
  if (names == "").any():
    raise InputError(f"Node {(names == '').argmax()} has no environment.")
  return names


def _classes(labels: np.ndarray, size: int) -> tuple[list[Any], np.ndarray]:
  if labels.shape not in ((size,), (size, 1)):
    raise InputError(f"There are {size} nodes, but the labels have shape {list(labels.shape)}.")
  cells = pd.Series(labels.ravel().tolist(), dtype=object)
  classes, found = pd.factorize(cells.where(~cells.isin([-1, ""])), sort=True)
  names = [int(name) if isinstance(name, float) and name.is_integer() else name for name in found]
  texts = list(map(as_text, names))
  counts = dict(zip(texts, np.bincount(classes[classes >= 0]).tolist(), strict=True))
  node_tables.check_classes(
    "The labels", counts, lambda text: (classes == texts.index(text)).argmax()
  )
  return names, classes
