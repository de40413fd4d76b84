"""Static-shape edits that keep a prepared graph on the fast path. All work under `jit`.

What is added goes through segment operations, so add little. Pad with edges of weight 0.
"""

import jax
import jax.numpy as jnp
import jraph

from nodereg_jax.graph.operations import edge_weights
from nodereg_jax.graph.prepared import Cache, cache_of, node_features, num_nodes, with_cache


def reweight_edges(graph: jraph.GraphsTuple, factors: jax.Array) -> jraph.GraphsTuple:
  """Multiplies each edge's weight, differentiably. A weight of 0 removes the edge."""
  return graph._replace(edges=edge_weights(graph) * factors)


def add_edges(
  graph: jraph.GraphsTuple, senders: jax.Array, receivers: jax.Array, weights: jax.Array
) -> jraph.GraphsTuple:
  """Appends edges, whose ends must be nodes of the graph even where the weight is 0."""
  edited = graph._replace(
    senders=jnp.concatenate([graph.senders, senders]),
    receivers=jnp.concatenate([graph.receivers, receivers]),
    edges=jnp.concatenate([edge_weights(graph), weights]),
    n_edge=jnp.asarray(graph.n_edge).at[-1].add(len(senders)),
  )
  cache = cache_of(graph)
  if cache is None:
    return edited
  return with_cache(edited, _extended(cache, senders, receivers, (len(senders), 0)))


def add_nodes(graph: jraph.GraphsTuple, features: jax.Array) -> jraph.GraphsTuple:
  """Appends nodes without edges."""
  size = num_nodes(graph) + len(features)
  new = jnp.arange(num_nodes(graph), size)
  edited = graph._replace(
    nodes=jnp.concatenate([graph.nodes, features]),
    n_node=jnp.asarray(graph.n_node).at[-1].add(len(features)),
  )
  cache = cache_of(graph)
  if cache is None:
    return edited
  cache = cache.replace(features=node_features(graph).patched(new, features, size))
  return with_cache(edited, _extended(cache, new, new, (0, len(new))))


def add_to_features(
  graph: jraph.GraphsTuple, nodes: jax.Array, offsets: jax.Array
) -> jraph.GraphsTuple:
  """Adds to some nodes' features.

  On a prepared graph, input dropout masks the offsets independently of the rows that they join.
  """
  edited = graph._replace(nodes=jnp.asarray(graph.nodes).at[nodes].add(offsets))
  cache = cache_of(graph)
  if cache is None:
    return edited
  features = node_features(graph).patched(nodes, offsets, num_nodes(graph))
  return with_cache(edited, cache.replace(features=features))


def probe_features(
  graph: jraph.GraphsTuple, nodes: jax.Array, zeros: jax.Array
) -> jraph.GraphsTuple:
  """A cheaper `add_to_features` for zeros, whose gradient is that of those nodes' features.

  On a prepared graph it is the gradient after input dropout and `scale_features`.
  """
  edited, cache = add_to_features(graph, nodes, zeros), cache_of(graph)
  if cache is None:
    return edited
  x = node_features(graph)
  x = x.replace(probes=(*x.probes, (nodes, zeros)), aggregated={})
  return with_cache(edited, cache.replace(features=x))


def scale_features(graph: jraph.GraphsTuple, factors: jax.Array) -> jraph.GraphsTuple:
  """Multiplies each feature column."""
  edited = graph._replace(nodes=graph.nodes * factors)
  cache = cache_of(graph)
  if cache is None:
    return edited
  return with_cache(edited, cache.replace(features=node_features(graph).scaled(factors)))


def _extended(
  cache: Cache, senders: jax.Array, receivers: jax.Array, run: tuple[int, int]
) -> Cache:
  size = cache.pattern.shape[0] + run[1]
  pattern = cache.pattern.replace(
    rows=jnp.concatenate([cache.pattern.rows, receivers]),
    columns=jnp.concatenate([cache.pattern.columns, senders]),
    shape=(size, size),
  )
  return cache.without_weights().replace(pattern=pattern, edge_runs=(*cache.edge_runs, run))
