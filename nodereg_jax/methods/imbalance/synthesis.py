"""Static-shape pieces for methods that make new labelled nodes in each epoch."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct

from nodereg_jax import graph as graph_ops
from nodereg_jax.training import Batch, Labels, Task


def class_deficits(task: Task) -> np.ndarray:
  """The classes of the new nodes that fill each labelled class to the largest count."""
  counts = np.bincount(task.train.unpadded().classes)
  missing = np.where(counts > 0, counts.max() - counts, 0)
  return np.repeat(np.arange(len(counts), dtype=np.int32), missing)


def draw(key: jax.Array, weights: jax.Array) -> jax.Array:
  """One column index per row, in proportion to the weights, from one random number each."""
  totals = jnp.cumsum(weights.astype(float), axis=1)
  point = (1 - jax.random.uniform(key, (len(weights), 1))) * totals[:, -1:]
  return jnp.argmax((totals >= point) & (weights > 0), axis=1)


def attach(
  batch: Batch, features: jax.Array, classes: jax.Array, neighbors: jax.Array, weights: jax.Array
) -> Batch:
  """Adds labelled nodes, with edges of `weights` into each from its row of `neighbors`."""
  new = graph_ops.num_nodes(batch.graph) + jnp.arange(len(classes))
  graph = graph_ops.add_nodes(batch.graph, features)
  receivers = jnp.repeat(new, neighbors.shape[1])
  graph = graph_ops.add_edges(graph, neighbors.ravel(), receivers, weights.ravel())
  labels = Labels(new, classes, jnp.ones(len(new)), jnp.ones(len(new), bool))
  return batch.replace(graph=graph, labels=batch.labels.extended(labels))


class Neighborhoods(struct.PyTreeNode):
  """The training nodes' neighbours, in the order of `task.train`.

  Attributes:
    nodes: `[labels]`.
    lists: `[labels, width]`, ascending, padded with the number of nodes in the graph.
    degrees: `[nodes]`: every node's.
  """

  nodes: jax.Array
  lists: jax.Array
  degrees: jax.Array

  @classmethod
  def of(cls, task: Task) -> Self:
    incoming = graph_ops.to_scipy(task.graph).T.tocsr()
    incoming.setdiag(0)
    incoming.eliminate_zeros()
    incoming.sort_indices()
    rows = incoming[np.asarray(task.train.nodes)]
    lengths = np.diff(rows.indptr)
    # A power of two, so that runs with other labels mostly share the shape.
    width = 1 << int(max(lengths.max() - 1, 0)).bit_length()
    lists = np.full((len(lengths), width), incoming.shape[0], np.int32)
    lists[np.arange(width) < lengths[:, None]] = rows.indices
    return cls(*jax.device_put((task.train.nodes, lists, np.diff(incoming.indptr))))

  def mean(self, x: jax.Array) -> jax.Array:
    """The mean of `x` over each training node and its neighbours."""
    total = x.at[self.lists].get(mode="fill", fill_value=0).sum(axis=1) + x[self.nodes]
    return total / (self.degrees[self.nodes, None] + 1)

  def mix(
    self,
    key: jax.Array,
    sources: jax.Array,
    targets: jax.Array,
    source_share: jax.Array,
    copy: jax.Array,
  ) -> tuple[jax.Array, jax.Array]:
    """Draws, without replacement, from a blend of two training nodes' neighbours.

    The degree is the smaller of the source's and a random node's.

    Args:
      key: Random key.
      sources: `[new]` positions among the training nodes.
      targets: Likewise.
      source_share: `[new]`: the probability mass of the source's neighbours.
      copy: Whether to take exactly the source's neighbours instead.

    Returns:
      Neighbours `[new, width]`, and weights that are 1 for those drawn and 0 for padding.
    """
    degree_key, race_key = jax.random.split(key)
    size, width = len(self.degrees), self.lists.shape[1]
    first, second = self.lists[sources], self.lists[targets]
    first_degree, second_degree = (self.degrees[self.nodes[i], None] for i in (sources, targets))
    first_mass = source_share[:, None] / jnp.maximum(first_degree, 1)
    second_mass = (1 - source_share[:, None]) / jnp.maximum(second_degree, 1)
    # A common neighbour stands once, in the first list, with both masses.
    mass = jnp.hstack([
      (first < size) * (first_mass + _is_in(first, second) * second_mass),
      ((second < size) & ~_is_in(second, first)) * second_mass,
    ])  # fmt: skip
    speeds, winners = jax.lax.top_k(mass / jax.random.exponential(race_key, mass.shape), width)
    drawn = jnp.take_along_axis(jnp.hstack([first, second]), winners, axis=1)
    degree = jnp.minimum(first_degree, jax.random.choice(degree_key, self.degrees, (len(mass), 1)))
    is_used = jnp.where(copy, first < size, (jnp.arange(width) < degree) & (speeds > 0))
    return jnp.where(is_used, jnp.where(copy, first, drawn), 0), is_used.astype(float)


@jax.vmap
def _is_in(values: jax.Array, ascending: jax.Array) -> jax.Array:
  return ascending[jnp.searchsorted(ascending, values)] == values
