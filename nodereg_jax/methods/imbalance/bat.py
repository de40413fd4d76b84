"""BAT (Liu et al., 2024): nodes at risk of a wrong class get a shortcut to a likelier one.

Each epoch adds one labelled virtual node per class, with the mean features of the nodes predicted
to be of that class. It corrects no class counts, and can follow a method that does.
"""

import jax
import jax.numpy as jnp
import jraph

from nodereg_jax.graph import NEIGHBOR_MEAN, aggregate, node_features, precompute, uniform
from nodereg_jax.methods.common import EXTENDS_LABELS, hyperparameter, with_known_labels
from nodereg_jax.methods.imbalance.synthesis import attach
from nodereg_jax.numerics import divide_or_zero
from nodereg_jax.training import Batch, Method, Step, Task


class BAT(Method):
  """Reads the epoch's evaluation pass, so it makes no pass of its own."""

  roles = frozenset({EXTENDS_LABELS})

  order: int = hyperparameter(
    1, "Find the likelier classes in a node's prediction (0) or its neighbours' (1).",
    static=True, at_least=0, at_most=1,
  )  # fmt: skip

  def precompute(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    return precompute(graph, NEIGHBOR_MEAN) if self.order else graph

  def inputs(self, batch: Batch, step: Step) -> Batch:
    predicted, chances = self.link_chances(step.task, jax.nn.softmax(step.evaluate().logits))
    sizes = predicted.sum(axis=0)
    features = divide_or_zero(node_features(step.task.graph).sums(predicted), sizes[:, None])
    # A mean excess of uncertainty is at most 1/4, which bounds the expected number of links.
    room = len(chances) // 4 + 2 * int(len(chances) ** 0.5) + 4
    is_linked = (uniform(step.key, chances.shape) < chances) & (sizes > 0)
    links = _listed(is_linked.astype(float), room)
    return attach(batch, features, jnp.where(sizes > 0, jnp.arange(len(sizes)), -1), links, links)

  def link_chances(self, task: Task, p: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each node's one-hot class, known or predicted, and its chance of a link to each class."""
    predicted = with_known_labels(jax.nn.one_hot(p.argmax(axis=1), task.num_classes), task.train)
    if task.node_mask is not None:
      predicted *= task.node_mask[:, None]
    uncertainty, counts = 1 - p.max(axis=1), task.train.counts(task.num_classes)
    usual = divide_or_zero(uncertainty @ predicted, predicted.sum(axis=0))
    risk = jnp.maximum(uncertainty - predicted @ usual, 0) * (predicted @ counts) / counts.max()
    others = (aggregate(task.graph, predicted, NEIGHBOR_MEAN) if self.order else p) * (
      1 - predicted
    )
    return predicted, risk[:, None] * divide_or_zero(others, others.sum(axis=1, keepdims=True))


def _listed(links: jax.Array, room: int) -> tuple[jax.Array, jax.Array, jax.Array]:
  """The columns, rows and values of the first ones of a 0/1 matrix, padded with zeros.

  `jnp.nonzero` would take a running sum over every cell, which is slow on the CPU.
  """
  within = links @ jnp.triu(jnp.ones((links.shape[1],) * 2))
  ends, slots = jnp.cumsum(within[:, -1].astype(int)), jnp.arange(room)
  rows = jnp.searchsorted(ends, slots, side="right", method="scan_unrolled") % len(links)
  columns = jnp.argmax(within[rows] > (slots - ends[rows])[:, None] + within[rows, -1:], axis=1)
  return columns, rows, (slots < ends[-1]).astype(float)
