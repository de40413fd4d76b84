"""TAM (Song, Park and Yang, 2022): margins that depend on how typical a label's neighbours are.

It corrects no class counts, and is meant to follow a method that does.
"""

import jax
import jax.numpy as jnp
import jraph

from nodereg_jax.graph import RANDOM_WALK, aggregate, precompute
from nodereg_jax.methods.common import (
  SETS_TARGETS,
  hyperparameter,
  one_hot_labels,
  with_known_labels,
)
from nodereg_jax.models import Output
from nodereg_jax.numerics import divide_or_zero
from nodereg_jax.training import Batch, Method, Step

_FLOOR = 1e-6


class TAM(Method):
  """Adds margins to the other classes' logits of every label, synthetic ones included."""

  roles = frozenset({SETS_TARGETS})

  connectivity: float = hyperparameter(2.5, "α, for unusually mixed neighbours.", at_least=0)
  distribution: float = hyperparameter(0.5, "β, for nearness to another class.", at_least=0)
  sharpness: float = hyperparameter(1.2, "φ, the largest inverse temperature.", above=0)
  warmup: float = hyperparameter(5, "Epochs without margins.", at_least=0)

  def precompute(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    return precompute(graph, RANDOM_WALK)

  def adjust_logits(self, logits: jax.Array, batch: Batch, output: Output, step: Step) -> jax.Array:
    counts = step.task.train.counts(step.task.num_classes)
    margins = self.margins(jax.lax.stop_gradient(output.logits), batch, counts)
    return logits + jnp.where(step.epoch >= self.warmup, jax.lax.stop_gradient(margins), 0)

  def margins(self, logits: jax.Array, batch: Batch, counts: jax.Array) -> jax.Array:
    """`[labels, classes]`, from every node's logits and the true labels per class."""
    labels, members = batch.labels, one_hot_labels(batch.labels, len(counts))
    sizes = 0.4 * counts / counts.sum()
    p = jax.nn.softmax(self.sharpness * (sizes + 1 - sizes.max()) * logits)
    around = aggregate(batch.graph, with_known_labels(p, labels), RANDOM_WALK)[labels.nodes]
    typical = divide_or_zero(members.T @ around, members.sum(axis=0)[:, None])
    around, typical = jnp.maximum(around, _FLOOR), jnp.maximum(typical, _FLOOR)

    own = lambda x: jnp.take_along_axis(x, labels.classes[:, None], axis=1)
    excess = around / typical[labels.classes]
    anomaly = jnp.minimum(own(excess) / excess, 1)
    to_classes = _jensen_shannon(around[:, None], typical)
    between = jnp.maximum(_jensen_shannon(typical[:, None], typical), _FLOOR)[labels.classes]
    nearness = (own(to_classes) ** 2 + between**2 - to_classes**2) / (2 * between**2)
    return (1 - members) * (self.connectivity * jnp.log(anomaly) - self.distribution * nearness)


def _jensen_shannon(p: jax.Array, q: jax.Array) -> jax.Array:
  middle = (p + q) / 2
  return jnp.sum(p * jnp.log(p / middle) + q * jnp.log(q / middle), axis=-1) / 2
