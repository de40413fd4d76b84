"""Static-shape pieces for methods that make new labelled nodes.

A *position* is an index into the task's training labels.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from nodereg_jax import graph as graph_ops
from nodereg_jax.methods.common import one_hot_labels
from nodereg_jax.numerics import divide_or_zero
from nodereg_jax.training import Batch, Labels, Task


def class_deficits(task: Task, level: Callable = np.max) -> np.ndarray:
  """The classes of the new nodes that fill each labelled class to a level of the counts."""
  counts = np.bincount(task.train.unpadded().classes)
  missing = np.where(counts > 0, np.maximum(int(level(counts[counts > 0])) - counts, 0), 0)
  return np.repeat(np.arange(len(counts), dtype=np.int32), missing)


def sources_in_turn(task: Task) -> np.ndarray:
  """A position for each node of `class_deficits`; a class's labels take turns."""
  labels = task.train
  return np.concatenate([
    np.resize(np.flatnonzero(labels.mask & (labels.classes == label)), count)
    for label, count in enumerate(np.bincount(class_deficits(task), minlength=1))
  ]).astype(np.int32)  # fmt: skip


def nearest_of_class(x: jax.Array, labels: Labels, positions: jax.Array) -> jax.Array:
  """For each position, the closest other one of its class by the rows of `x`; or else itself."""
  squares = jnp.sum(x * x, axis=1)

  def nearest(position: jax.Array) -> jax.Array:
    is_peer = labels.mask & (labels.classes == labels.classes[position])
    is_peer &= jnp.arange(len(x)) != position
    products = jnp.matmul(x, x[position], precision="highest")  # Most of it cancels below.
    distances = jnp.where(is_peer, squares - 2 * products, jnp.inf)
    return jnp.where(is_peer.any(), jnp.argmin(distances), position)

  return jax.lax.map(nearest, positions, batch_size=256)


def draw(
  key: jax.Array,
  weights: jax.Array,
  rows: jax.Array,
  between: tuple[jax.Array, jax.Array] | None = None,
) -> jax.Array:
  """For each entry of `rows`, a column in proportion to that row of the weights.

  `between` confines each draw to a range of columns, given by its start and its end.
  """
  width = weights.shape[1]
  # Whole numbers add up exactly, so a weight of 0 is never drawn.
  shares = divide_or_zero(weights, weights.sum(axis=1, keepdims=True))
  ends = jnp.cumsum(jnp.ceil(shares * (2**30 // len(weights))).astype(jnp.int32))
  low, high = (jnp.append(0, ends)[rows * width + column] for column in between or (0, width))
  points = low + (graph_ops.uniform(key, rows.shape) * (high - low)).astype(int)
  points = jnp.minimum(points, high - 1)
  return jnp.searchsorted(ends, points, side="right", method="scan_unrolled") % width


def draw_pairs(key: jax.Array, task: Task, classes: jax.Array) -> tuple[jax.Array, jax.Array]:
  """GraphENS's positions: a source of each of `classes`, and a target of any class."""
  members = one_hot_labels(task.train, task.num_classes).T
  counts = jnp.maximum(members.sum(axis=1), 1)
  # log(1) / 1 is 0, so the floor matters when every class has a single label.
  appeal = jnp.maximum(jnp.log(counts) / counts, 1e-9) @ members
  rows = jnp.stack([classes, jnp.full_like(classes, task.num_classes)])
  sources, targets = draw(key, jnp.vstack([members, appeal]), rows)
  return sources, targets


def central_shares(key: jax.Array, count: int) -> jax.Array:
  """`[count, 1]` draws from Beta(2, 2), by inverting its distribution function."""
  return 0.5 + jnp.sin(jnp.arcsin(2 * graph_ops.uniform(key, (count, 1)) - 1) / 3)


def attach(
  batch: Batch,
  features: jax.Array,
  classes: jax.Array,
  incoming: tuple[jax.Array, jax.Array, jax.Array],
  outgoing: tuple[jax.Array, jax.Array, jax.Array] | None = None,
) -> Batch:
  """Adds labelled nodes.

  Args:
    batch: What to add them to.
    features: `[new, width]`.
    classes: `[new]`; negative for a node without a label.
    incoming: The edges into them: indices among the new nodes, other ends and weights.
    outgoing: Likewise, the edges out of them.
  """
  first = graph_ops.num_nodes(batch.graph)
  own, senders, weights = incoming
  receivers = first + own
  if outgoing:
    senders, receivers = (
      jnp.append(senders, first + outgoing[0]),
      jnp.append(receivers, outgoing[1]),
    )
    weights = jnp.append(weights, outgoing[2])
  graph = graph_ops.add_nodes(batch.graph, features)
  graph = graph_ops.add_edges(graph, senders, receivers, weights)
  new = first + jnp.arange(len(classes))
  labels = Labels(new, jnp.maximum(classes, 0), jnp.ones(len(new)), classes >= 0)
  return batch.replace(graph=graph, labels=batch.labels.extended(labels))


def listed_edges(
  neighbors: jax.Array, weights: jax.Array
) -> tuple[jax.Array, jax.Array, jax.Array]:
  """Edges for `attach`, from a row of neighbours and weights for each new node."""
  own = jnp.repeat(jnp.arange(len(neighbors)), neighbors.shape[1])
  return own, neighbors.ravel(), weights.ravel()
