"""Some nodes' neighbours, in static shapes whose memory does not grow with a hub's degree."""

from typing import Self

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import scipy.sparse as sp
from flax import struct

from nodereg_jax.adjacency import without_self_loops
from nodereg_jax.graph import to_scipy, uniform


class IncomingEdges(struct.PyTreeNode):
  """Every edge into some chosen nodes, self-loops aside, padded with weight 0.

  Attributes:
    positions: Each edge's receiver, as a position among the chosen nodes.
    senders: Node indices.
    weights: The edges'.
  """

  positions: jax.Array
  senders: jax.Array
  weights: jax.Array

  @classmethod
  def of(cls, graph: jraph.GraphsTuple, nodes: np.ndarray, *, reverse: bool = False) -> Self:
    edges = _incoming(graph, reverse)[np.asarray(nodes)].tocoo()
    # A power of two, so that runs with other labels mostly share the shape.
    padding = (0, _power_of_two(max(edges.nnz, 256)) - edges.nnz)
    parts = edges.row.astype(np.int32), edges.col.astype(np.int32), edges.data.astype(np.float32)
    return cls(*jax.device_put([np.pad(part, padding) for part in parts]))

  def mean(self, x: jax.Array, nodes: jax.Array) -> jax.Array:
    """The mean of `x` over each of the chosen `nodes` and its neighbours."""
    total = x[nodes].at[self.positions].add(self.weights[:, None] * x[self.senders])
    return total / jnp.ones(len(nodes)).at[self.positions].add(self.weights)[:, None]


class Neighborhoods(struct.PyTreeNode):
  """Every node's senders, for drawing new nodes' edges.

  Attributes:
    starts: `[nodes]`: where each node's ascending senders begin in `senders`.
    degrees: `[nodes]`.
    senders: `[edges + 1]`.
    width: The most neighbours that a list holds: enough for 95% of the nodes, and at least 16.
  """

  starts: jax.Array
  degrees: jax.Array
  senders: jax.Array
  width: int = struct.field(pytree_node=False)

  @classmethod
  def of(cls, graph: jraph.GraphsTuple) -> Self:
    incoming = _incoming(graph)
    degrees = np.diff(incoming.indptr)
    parts = incoming.indptr[:-1], degrees, np.pad(incoming.indices, (0, 1))
    width = _power_of_two(max(int(np.quantile(degrees, 0.95)), 16))
    return cls(*jax.device_put([part.astype(np.int32) for part in parts]), width)  # type: ignore[call-arg]

  def lists(self, key: jax.Array, nodes: jax.Array) -> jax.Array:
    """`[len(nodes), width]` ascending neighbours, padded with the number of nodes in the graph.

    A node with more neighbours gets an evenly spaced sample, in which each is equally likely.
    """
    degrees, slots = self.degrees[nodes, None], jnp.arange(self.width)
    offsets = jnp.minimum(uniform(key, degrees.shape) * degrees, degrees - 1).astype(int)
    spaced = (slots * degrees + offsets) // self.width
    positions = self.starts[nodes, None] + jnp.where(degrees > self.width, spaced, slots)
    return jnp.where(slots < degrees, self.senders[positions], len(self.degrees))

  def blend(
    self, key: jax.Array, first: jax.Array, second: jax.Array, first_share: jax.Array
  ) -> tuple[jax.Array, jax.Array]:
    """The neighbours of pairs of nodes, `[pairs, 2 × width]`, and a probability for each.

    A node's neighbours divide its share evenly. A common one stands once, with both parts.
    """
    lists = [self.lists(key, nodes) for nodes in (first, second)]
    present = [own < len(self.degrees) for own in lists]
    first_mass, second_mass = (
      share[:, None] / jnp.maximum(is_present.sum(axis=1, keepdims=True), 1)
      for share, is_present in zip((first_share, 1 - first_share), present, strict=True)
    )
    mass = jnp.hstack([
      present[0] * (first_mass + _is_in(*lists) * second_mass),
      (present[1] & ~_is_in(*lists[::-1])) * second_mass,
    ])  # fmt: skip
    return jnp.where(mass > 0, jnp.hstack(lists), 0), mass

  def draw(
    self,
    key: jax.Array,
    sources: jax.Array,
    candidates: jax.Array,
    mass: jax.Array,
    copy: jax.Array,
  ) -> tuple[jax.Array, jax.Array]:
    """Draws new nodes' neighbours without replacement.

    A new node's degree is the smaller of its source's and a random node's.

    Args:
      key: Random key.
      sources: `[new]` nodes.
      candidates: `[new, at least width]` nodes.
      mass: Their probabilities.
      copy: Whether to take the sources' own neighbours instead.

    Returns:
      Neighbours `[new, width]`, and weights that are 1 for those drawn and 0 for padding.
    """
    degree_key, race_key, copy_key = jax.random.split(key, 3)
    speeds, winners = race(race_key, mass, self.width)
    any_node = (uniform(degree_key, sources.shape) * len(self.degrees)).astype(int)
    degrees = jnp.minimum(self.degrees[sources], self.degrees[any_node])[:, None]
    own = self.lists(copy_key, sources)
    is_drawn = (jnp.arange(self.width) < degrees) & (speeds > 0)
    is_used = jnp.where(copy, own < len(self.degrees), is_drawn)
    neighbors = jnp.where(copy, own, jnp.take_along_axis(candidates, winners, axis=1))
    return jnp.where(is_used, neighbors, 0), is_used.astype(float)


def race(key: jax.Array, mass: jax.Array, count: int) -> tuple[jax.Array, jax.Array]:
  """Draws `count` columns per row without replacement. Those of mass 0 come last, at speed 0."""
  speeds, winners = jax.lax.top_k(mass / -jnp.log(uniform(key, mass.shape)), count)
  return speeds, winners


def _incoming(graph: jraph.GraphsTuple, reverse: bool = False) -> sp.csr_array:
  matrix = without_self_loops(to_scipy(graph) if reverse else to_scipy(graph).T.tocsr())
  matrix.eliminate_zeros()
  matrix.sort_indices()
  return matrix


def _power_of_two(at_least: int) -> int:
  return 1 << (at_least - 1).bit_length()


@jax.vmap
def _is_in(values: jax.Array, ascending: jax.Array) -> jax.Array:
  return ascending[jnp.searchsorted(ascending, values, method="scan_unrolled")] == values
