"""Building and preparing graphs on the host, where indices are checked once."""

from typing import Any

import jax
import jraph
import numpy as np
import scipy.sparse as sp

from nodereg_jax.errors import InputError
from nodereg_jax.graph.features import sparse_features
from nodereg_jax.graph.prepared import Cache, PreparedGraph, with_cache
from nodereg_jax.graph.sparse import Pattern


def build_graph(features: Any, senders: Any, receivers: Any, weights: Any = None) -> PreparedGraph:
  """A prepared graph. Messages flow from senders to receivers, so list both ways if undirected.

  Args:
    features: `[nodes, width]`, an array or a SciPy sparse matrix.
    senders: `[edges]` node indices.
    receivers: `[edges]` node indices.
    weights: `[edges]`, non-negative. Default: 1.
  """
  nodes = features.astype(np.float32).toarray() if sp.issparse(features) else np.asarray(features)
  return prepare(
    jraph.GraphsTuple(
      nodes=nodes,
      edges=weights,
      senders=senders,
      receivers=receivers,
      globals=None,
      n_node=np.array(nodes.shape[:1]),
      n_edge=np.array([len(senders)]),
    )
  )


def graph_from_adjacency(features: Any, adjacency: sp.sparray) -> PreparedGraph:
  """A prepared graph in which `adjacency[u, v]` is the weight of the edge from u to v."""
  edges = sp.coo_array(adjacency)
  return build_graph(
    features, edges.row, edges.col, None if (edges.data == 1).all() else edges.data
  )


def plain_graph(x: np.ndarray, adjacency: sp.csr_array | None = None) -> jraph.GraphsTuple:
  """An unchecked graph without layouts, for a single pass or for no edges at all."""
  edges = sp.coo_array((len(x), len(x)) if adjacency is None else adjacency, dtype=np.float32)
  sizes = np.array([len(x)]), np.array([edges.nnz])
  return jax.device_put(jraph.GraphsTuple(x, edges.data, edges.col, edges.row, None, *sizes))


def prepare(graph: jraph.GraphsTuple) -> PreparedGraph:
  """Checks a concrete graph and attaches the layouts of the fast path. Results do not change.

  Raises:
    InputError: If an index is out of range, a weight is negative or a number is not finite.
  """
  nodes = _checked_features(graph.nodes)
  senders, receivers, weights = checked_edges(
    len(nodes), graph.senders, graph.receivers, graph.edges
  )
  loops = np.arange(len(nodes), dtype=np.int32)
  pattern = Pattern.laid_out(
    np.concatenate([receivers, loops]), np.concatenate([senders, loops]), (len(nodes), len(nodes))
  )
  checked = jraph.GraphsTuple(*graph)._replace(
    nodes=nodes, edges=weights, senders=senders, receivers=receivers
  )
  cache = Cache(pattern, ((len(senders), len(nodes)),), features=sparse_features(nodes))
  return with_cache(jax.device_put(checked), cache)


def checked_edges(
  size: int, senders: Any, receivers: Any, weights: Any
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None]:
  """The edges among `size` nodes as host arrays, or an error that names the first bad one."""
  senders = _checked_indices("senders", senders, size)
  receivers = _checked_indices("receivers", receivers, size)
  if len(senders) != len(receivers):
    raise InputError(f"The graph has {len(senders)} senders but {len(receivers)} receivers.")
  return senders, receivers, None if weights is None else _checked_weights(weights, len(senders))


def to_scipy(graph: jraph.GraphsTuple) -> sp.csr_array:
  """The float64 adjacency of a concrete graph: `[u, v]` sums the edges from u to v."""
  size = len(graph.nodes)
  weights = np.ones(len(graph.senders)) if graph.edges is None else np.ravel(graph.edges)
  positions = np.asarray(graph.senders), np.asarray(graph.receivers)
  return sp.csr_array((np.asarray(weights, np.float64), positions), (size, size))


def _checked_features(features: Any) -> np.ndarray:
  if np.ndim(features) != 2 or not np.size(features):
    raise InputError(f"Features must have shape [nodes, width], not {list(np.shape(features))}.")
  nodes = np.asarray(features, np.float32)
  if not np.isfinite(nodes).all():
    row, column = np.argwhere(~np.isfinite(nodes))[0]
    raise InputError(f"Feature {column} of node {row} is {nodes[row, column]}.")
  return nodes


def _checked_indices(name: str, values: Any, size: int) -> np.ndarray:
  indices = np.asarray(values)
  if indices.ndim != 1 or (indices.size and indices.dtype.kind not in "iu"):
    raise InputError(f"{name} must be a vector of integers, not {indices.dtype}{[*indices.shape]}.")
  bad = np.flatnonzero((indices < 0) | (indices >= size))
  if bad.size:
    raise InputError(f"{name}[{bad[0]}] is {indices[bad[0]]}, but the graph has {size} nodes.")
  return indices.astype(np.int32)


def _checked_weights(values: Any, size: int) -> np.ndarray:
  if np.shape(values) not in ((size,), (size, 1)):
    raise InputError(f"Edge weights must be None or one weight for each of the {size} edges.")
  weights = np.asarray(values, np.float32)
  bad = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
  if bad.size:
    raise InputError(f"Edge {bad[0]} has weight {weights.flat[bad[0]]}; it must be finite and ≥ 0.")
  return weights
