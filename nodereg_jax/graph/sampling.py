"""Neighbourhoods of fixed shape, drawn under `jit`.

A sample is a chain of blocks, one for each layer. A block's first nodes receive, and each reads
itself and `fanout` nodes of its own among the rest. Its weights come from the whole graph's
normalised adjacency, scaled up for the neighbours left out, so its sums are unbiased.
"""

import jax
import jax.numpy as jnp
import jraph
import numpy as np

from nodereg_jax.graph.build import checked_graph
from nodereg_jax.graph.layout import Block, Layout, stable_order
from nodereg_jax.graph.prepared import Cache, PreparedGraph, cache_of, num_nodes, with_cache
from nodereg_jax.graph.random import uniform
from nodereg_jax.graph.sparse import Pattern, SparseMatrix


def prepare_for_sampling(graph: jraph.GraphsTuple) -> PreparedGraph:
  """Checks a concrete graph and sorts its edges by receiver. It gets no layouts, to save memory."""
  graph = checked_graph(graph)
  size = num_nodes(graph)
  order, ends = stable_order(graph.receivers, size)
  edges = {name: getattr(graph, name) for name in ("senders", "receivers", "edges")}
  graph = jax.device_put(graph._replace(**jax.tree.map(lambda x: x[order], edges)))
  loops = jnp.arange(size)
  rows, columns = (jnp.concatenate([end, loops]) for end in (graph.receivers, graph.senders))
  starts = jax.device_put(np.pad(ends, (1, 0)).astype(np.int32))
  cache = Cache(Pattern(rows, columns, (size, size)), ((len(order), size),), starts=starts)
  return with_cache(graph, cache)


def sample(
  key: jax.Array, graph: jraph.GraphsTuple, nodes: jax.Array, *, layers: int, fanout: int
) -> jraph.GraphsTuple:
  """A graph on which a `Backbone` gives the output of `nodes` alone.

  Args:
    key: Draws the neighbours: one from each of `fanout` equal parts of a node's edges.
    graph: From `prepare_for_sampling`, with the model's adjacency precomputed.
    nodes: `[batch]`.
    layers: The model's.
    fanout: A node with no more neighbours than this reads them all.
  """
  cache, block = cache_of(graph), None
  assert cache and cache.starts is not None
  for layer in range(layers if cache.matrices else 0):
    starts, slots = cache.starts[nodes, None], jnp.arange(fanout)
    degrees = cache.starts[nodes + 1, None] - starts
    strides = jnp.maximum(degrees / fanout, 1)
    draws = uniform(jax.random.fold_in(key, layer), (len(nodes), fanout)) * (degrees > fanout)
    positions = starts + jnp.minimum(((slots + draws) * strides).astype(int), degrees - 1)
    loops, is_used = len(graph.senders) + nodes, slots < degrees
    entries = jnp.append(loops, jnp.where(is_used, positions, loops[:, None]))
    factors = jnp.append(jnp.ones(len(nodes)), is_used * strides)
    pattern = _fans(len(nodes), fanout)
    matrices = {
      name: SparseMatrix.of(pattern, matrix.values[entries] * factors)
      for name, matrix in cache.matrices.items()
    }
    nodes = cache.pattern.columns[entries]
    own = Cache(pattern, (), matrices, following=block)
    block = with_cache(_edgeless(jnp.zeros((len(nodes), 0))), own)
  features = _edgeless(graph.nodes[nodes])
  return features if block is None else with_cache(features, block.cache)


def _fans(size: int, fanout: int) -> Pattern:
  """Entry j lies in column j: first each receiver's own, then each one's `fanout` neighbours."""
  own, entries = jnp.arange(size), jnp.arange(size * (1 + fanout))
  rows = jnp.append(own, own.repeat(fanout))
  slots = jnp.hstack([own[:, None], entries[size:].reshape(size, fanout)])
  by_row = Layout((Block(slots, slots, None),), len(entries))
  by_column = Layout((Block(entries[:, None], rows[:, None], None),), len(entries))
  return Pattern(rows, entries, (size, len(entries)), by_row, by_column)


def _edgeless(features: jax.Array) -> jraph.GraphsTuple:
  none, sizes = jnp.zeros(0, int), (np.array([len(features)]), np.array([0]))
  return jraph.GraphsTuple(features, None, none, none, None, *sizes)
