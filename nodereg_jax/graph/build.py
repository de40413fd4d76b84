"""Building and preparing graphs on the host, where indices are checked once."""

from typing import Any

import jax
import jraph
import numpy as np
import scipy.sparse as sp
from jax.sharding import Mesh

from nodereg_jax.errors import InputError
from nodereg_jax.graph.features import sparse_features
from nodereg_jax.graph.mesh import place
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
  nodes = dense(features)
  sizes = np.array(nodes.shape[:1]), np.array([len(senders)])
  return prepare(jraph.GraphsTuple(nodes, weights, receivers, senders, None, *sizes))


def graph_from_adjacency(features: Any, adjacency: sp.sparray) -> PreparedGraph:
  """A prepared graph in which `adjacency[u, v]` is the weight of the edge from u to v."""
  return prepare(host_graph(features, adjacency))


def host_graph(features: Any, adjacency: sp.sparray | None = None) -> jraph.GraphsTuple:
  """An unchecked graph of NumPy arrays, which takes no device's memory."""
  nodes = dense(features)
  edges = sp.coo_array((len(nodes), len(nodes)) if adjacency is None else adjacency)
  weights = None if (edges.data == 1).all() else edges.data.astype(np.float32, copy=False)
  sizes = np.array([len(nodes)]), np.array([edges.nnz])
  return jraph.GraphsTuple(nodes, weights, edges.col, edges.row, None, *sizes)


def plain_graph(x: np.ndarray, adjacency: sp.csr_array | None = None) -> jraph.GraphsTuple:
  """An unchecked graph without layouts, for a single pass or for no edges at all."""
  return jax.device_put(host_graph(x, adjacency))


def prepare(graph: jraph.GraphsTuple, mesh: Mesh | None = None) -> PreparedGraph:
  """Checks a concrete graph and attaches the layouts of the fast path. Results do not change.

  Args:
    graph: Its arrays may be on the host.
    mesh: Shards the nodes and edges over these devices. Their number must divide both counts; see
      `padded_to_multiples`.

  Raises:
    InputError: If an index is out of range, a weight is negative or a number is not finite.
  """
  graph = checked_graph(graph)
  size, num_edges = len(graph.nodes), len(graph.senders)
  if mesh and (size % mesh.size or num_edges % mesh.size):
    raise InputError(f"{size} nodes and {num_edges} edges do not divide among {mesh.size} devices.")
  loops = np.arange(size, dtype=np.int32)
  rows, columns = (np.concatenate([end, loops]) for end in (graph.receivers, graph.senders))
  pattern = Pattern.laid_out(rows, columns, (size, size), mesh)
  features = None if mesh else sparse_features(graph.nodes)
  graph = jraph.GraphsTuple(*place(graph[:4], mesh), *jax.device_put(graph[4:]))
  return with_cache(graph, Cache(pattern, ((num_edges, size),), features=features))


def padded_to_multiples(graph: jraph.GraphsTuple, multiple: int) -> jraph.GraphsTuple:
  """Appends, on the host, nodes without features or edges, and edges of weight 0."""
  graph = checked_graph(graph)
  nodes, edges = (-len(x) % multiple for x in (graph.nodes, graph.senders))
  pad = lambda x, count: np.pad(x, [(0, count)] + [(0, 0)] * (x.ndim - 1)) if count else x
  weights = np.ones(len(graph.senders), np.float32) if graph.edges is None else graph.edges
  ends = (pad(end, edges) for end in (graph.receivers, graph.senders))
  sizes = np.array([len(graph.nodes) + nodes]), np.array([len(weights) + edges])
  return jraph.GraphsTuple(
    pad(graph.nodes, nodes), pad(weights, edges), *ends, graph.globals, *sizes
  )


def checked_graph(graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
  """A plain copy with host arrays, or an error that names the first bad value."""
  nodes = checked_features(graph.nodes)
  senders, receivers, weights = checked_edges(
    len(nodes), graph.senders, graph.receivers, graph.edges
  )
  return jraph.GraphsTuple(nodes, weights, receivers, senders, *graph[4:])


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


def dense(features: Any) -> np.ndarray:
  return features.astype(np.float32).toarray() if sp.issparse(features) else np.asarray(features)


def checked_features(features: Any) -> np.ndarray:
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
  if indices.size and not 0 <= indices.min() <= indices.max() < size:
    bad = np.flatnonzero((indices < 0) | (indices >= size))
    raise InputError(f"{name}[{bad[0]}] is {indices[bad[0]]}, but the graph has {size} nodes.")
  return indices.astype(np.int32, copy=False)


def _checked_weights(values: Any, size: int) -> np.ndarray:
  if np.shape(values) not in ((size,), (size, 1)):
    raise InputError(f"Edge weights must be None or one weight for each of the {size} edges.")
  weights = np.asarray(values, np.float32)
  bad = np.flatnonzero(~np.isfinite(weights) | (weights < 0))
  if bad.size:
    raise InputError(f"Edge {bad[0]} has weight {weights.flat[bad[0]]}; it must be finite and ≥ 0.")
  return weights
