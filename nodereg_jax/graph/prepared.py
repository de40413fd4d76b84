"""A `jraph.GraphsTuple` that carries its layouts, and drops them when an edit outdates them."""

from typing import Any

import jax
import jraph
from flax import struct
from jax.sharding import Mesh

from nodereg_jax.graph.features import Features
from nodereg_jax.graph.sparse import Pattern, SparseMatrix


class Cache(struct.PyTreeNode):
  """What was derived from a graph ahead of time.

  Attributes:
    pattern: Receivers by senders: every edge, and a self-loop for every node.
    edge_runs: The order of its entries: so many edges, then so many loops, and so on.
    matrices: Normalised adjacencies, by `Propagation.name`.
    features: The nodes in a faster form, if there is one.
    starts: In a graph to sample from: where each receiver's edges begin, and where the last end.
    following: In a sampled block, whose pattern has fewer rows than columns: the next layer's.
  """

  pattern: Pattern
  edge_runs: tuple[tuple[int, int], ...] = struct.field(pytree_node=False)
  matrices: dict[str, SparseMatrix] = struct.field(default_factory=dict)
  features: Features | None = None
  starts: jax.Array | None = None
  following: Any = None

  def without_weights(self) -> "Cache":
    features = self.features and self.features.replace(aggregated={})
    return self.replace(matrices={}, features=features)


class PreparedGraph(jraph.GraphsTuple):
  """A GraphsTuple with a `Cache`, made by `prepare`.

  jraph's batching and padding build plain tuples, and `_replace` keeps only the parts of the
  cache that still hold.
  """

  cache: Any = None  # A `Cache`; None in a copy that was rebuilt field by field.

  def _replace(self, **changes: Any) -> jraph.GraphsTuple:
    graph = jraph.GraphsTuple(*self)._replace(**changes)
    changed = {name for name, value in changes.items() if value is not getattr(self, name)}
    if (
      self.cache is None
      or changed & {"senders", "receivers"}
      or num_nodes(graph) != num_nodes(self)
    ):
      return graph
    cache = self.cache.without_weights() if "edges" in changed else self.cache
    return with_cache(graph, cache.replace(features=None) if "nodes" in changed else cache)

  __replace__ = _replace


def with_cache(graph: jraph.GraphsTuple, cache: Cache) -> PreparedGraph:
  prepared = PreparedGraph(*graph)
  prepared.cache = cache
  return prepared


def cache_of(graph: jraph.GraphsTuple) -> Cache | None:
  return getattr(graph, "cache", None)


def num_nodes(graph: jraph.GraphsTuple) -> int:
  """The static node count, padding included."""
  leaves = jax.tree.leaves(graph.nodes)
  return leaves[0].shape[0] if leaves else int(sum(graph.n_node))


def mesh_of(graph: jraph.GraphsTuple) -> Mesh | None:
  cache = cache_of(graph)
  return cache.pattern.mesh if cache else None


def next_layer(graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
  """The graph that the next layer reads: the same one, unless this is a sampled block."""
  cache = cache_of(graph)
  return cache.following if cache and cache.following else graph


def is_block(graph: jraph.GraphsTuple) -> bool:
  cache = cache_of(graph)
  return bool(cache and cache.pattern.shape[0] < cache.pattern.shape[1])


def receiving(graph: jraph.GraphsTuple, x: Any) -> Any:
  """The rows of a layer's input that the layer gives an output for."""
  if not is_block(graph):
    return x
  size = graph.cache.pattern.shape[0]
  return Features(x.base[:size], size) if isinstance(x, Features) else x[:size]  # type: ignore[index]


def node_features(graph: jraph.GraphsTuple) -> Features:
  """The graph's features, ready for `@` and dropout."""
  cache = cache_of(graph)
  return cache.features if cache and cache.features else Features(graph.nodes, num_nodes(graph))


jax.tree_util.register_pytree_node(
  PreparedGraph,
  lambda graph: ((tuple(graph), graph.cache), None),
  lambda _, children: with_cache(*children),
)
