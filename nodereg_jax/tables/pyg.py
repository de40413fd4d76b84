"""PyTorch Geometric's graphs, read without importing torch."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp

from nodereg_jax.errors import InputError
from nodereg_jax.tables import splits
from nodereg_jax.tables.arrays import Arrays, as_column, on_host, one_per_node
from nodereg_jax.tables.frames import from_frame
from nodereg_jax.tables.table import Table


def is_data(value: Any) -> bool:
  return hasattr(type(value), "edge_index")


def is_hetero_data(value: Any) -> bool:
  return hasattr(type(value), "node_types") and hasattr(type(value), "to_homogeneous")


def from_data(data: Any, with_labels: bool) -> Arrays:
  ends, weights, columns = _edges(data)
  size = data.num_nodes
  if not with_labels or data.y is None:
    return Arrays(_features(data), ends, size, weights, columns)
  return Arrays(
    _features(data), ends, size, weights, columns, on_host(data.y), parts_of(data, size)
  )


def from_hetero_data(data: Any, with_labels: bool) -> tuple[list[Table], list[Table]]:
  """A table for each type of node and of edge. A node's id is its position within its type."""
  nodes, edges = [], []
  for kind in data.node_types:
    store = data[kind]
    frame = pd.DataFrame({f"{kind}_id": np.arange(store.num_nodes)})
    if (features := _features(store)) is not None:
      frame["x"] = as_column(features.toarray() if sp.issparse(features) else features)
    if with_labels and "y" in store:
      labels, parts = one_per_node(on_host(store.y)), parts_of(store, len(frame))
      frame["label"] = labels.where(parts != splits.NONE, None)
      frame["split"] = np.where(parts == splits.TEST, "test", "train")
    table = from_frame(f"The {kind!r} nodes", kind, frame, id=f"{kind}_id")
    nodes.append(dataclasses.replace(table, kinds=(kind,)))
  for first, relation, second in data.edge_types:
    ends, weights, columns = _edges(data[first, relation, second])
    source, target, name = f"source_{first}", f"target_{second}", f"{first} {relation} {second}"
    columns = {source: ends[0], target: ends[1], **columns}
    columns |= {} if weights is None else {"weight": weights}
    frame = pd.DataFrame({column: as_column(values) for column, values in columns.items()})
    table = from_frame(f"The {name!r} edges", name, frame, source=source, target=target)
    edges.append(dataclasses.replace(table, kinds=(first, second)))
  return nodes, edges


def _features(store: Any) -> Any:
  x = getattr(store, "x", None)
  if x is None or str(getattr(x, "layout", "torch.strided")) == "torch.strided":
    return x if x is None else on_host(x)
  rows, columns, values = _entries(x)
  return sp.csr_array((values, (rows, columns)), tuple(x.shape))


def _edges(store: Any) -> tuple[np.ndarray, np.ndarray | None, dict[str, np.ndarray]]:
  """The ends, the weights, and whatever else the edges carry."""
  present = {name: getattr(store, name, None) for name in ("edge_weight", "edge_attr", "edge_type")}
  columns = {name: on_host(value) for name, value in present.items() if value is not None}
  weights = columns.pop("edge_weight", None)
  if getattr(store, "edge_index", None) is not None:
    ends = on_host(store.edge_index)
    if ends.ndim != 2 or len(ends) != 2:
      raise InputError(f"edge_index must have shape [2, edges], not {list(ends.shape)}.")
    return ends, weights, columns
  if getattr(store, "adj_t", None) is None:
    return np.zeros((2, 0), int), None, {}
  receivers, senders, values = _entries(store.adj_t)
  return np.stack([senders, receivers]), values, columns


def _entries(matrix: Any) -> tuple[np.ndarray, np.ndarray, Any]:
  """Of a torch tensor in any layout, or a `torch_sparse.SparseTensor`."""
  if hasattr(matrix, "coo"):
    rows, columns, values = matrix.coo()
  else:
    entries = matrix.to_sparse_coo().coalesce()
    (rows, columns), values = entries.indices(), entries.values()
  return on_host(rows), on_host(columns), None if values is None else on_host(values)


def parts_of(store: Any, size: int) -> np.ndarray:
  """Only `train_mask` trains, as in PyG's own protocols, so that scores can be compared."""
  train, test = _mask(store, "train", size), _mask(store, "test", size)
  test = np.zeros(size, bool) if test is None else test
  train = ~test if train is None else train
  return np.select([train, test], [splits.TRAIN, splits.TEST], splits.NONE)


def _mask(store: Any, part: str, size: int) -> np.ndarray | None:
  """From Booleans, or from the positions of the nodes."""
  usual = (f"{part}_{suffix}" for suffix in ("mask", "idx", "index"))
  name = next((name for name in usual if getattr(store, name, None) is not None), None)
  if name is None:
    return None
  mask = on_host(getattr(store, name))
  if mask.ndim == 2 and mask.shape[1] > 1:
    raise InputError(
      f"{name} holds several splits. Keep one, or pass the training labels as labels=."
    )
  mask = mask.ravel()
  if len(mask) == size and np.isin(mask, (0, 1)).all():
    return mask.astype(bool)
  if mask.dtype.kind not in "iu" or np.any((mask < 0) | (mask >= size)):
    raise InputError(
      f"{name} must hold a Boolean for each of the {size} nodes, or their positions."
    )
  return np.isin(np.arange(size), mask)
