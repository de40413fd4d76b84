"""Mixup for nodes (Wang et al., 2021): train on blends of two labelled nodes' neighbourhoods."""

import jax
import jax.numpy as jnp

from nodereg_jax.graph import num_nodes, uniform
from nodereg_jax.methods.common import (
  EXTENDS_LABELS,
  OWNS_LABELS,
  SETS_TARGETS,
  SUPPLIES_MODEL,
  backbone,
  hyperparameter,
)
from nodereg_jax.models import Mixture, MixupNetwork, Model, Output
from nodereg_jax.training import Batch, Method, Settings, Step


class Mixup(Method):
  """Each epoch draws one share, and a permutation of the training nodes."""

  roles = frozenset({SUPPLIES_MODEL, OWNS_LABELS, EXTENDS_LABELS, SETS_TARGETS})
  defaults = {"linear_head": True, "normalization": "none"}

  alpha: float = hyperparameter(0.4, "The share is drawn from Beta(α, α).", above=0)

  def model(self, settings: Settings, num_classes: int) -> Model:
    return MixupNetwork(backbone(settings, num_classes, linear_head=True))  # type: ignore[arg-type]

  def inputs(self, batch: Batch, step: Step) -> Batch:
    labels, size = batch.labels, num_nodes(batch.graph)
    share_key, order_key = jax.random.split(step.key)
    share = jax.random.beta(share_key, self.alpha, self.alpha)
    shuffled = jnp.argsort(jnp.where(labels.mask, uniform(order_key, labels.mask.shape), 2))
    # Real labels take the shuffled real ones in turn, and padding keeps to itself.
    order = jnp.where(labels.mask, shuffled[jnp.cumsum(labels.mask) - 1], 0)
    rows = jnp.where(labels.mask, labels.nodes, size)
    partners = jnp.arange(size).at[rows].set(labels.nodes[order], mode="drop")
    own = labels.replace(weights=2 * share * labels.weights)
    other = labels.replace(
      classes=labels.classes[order], weights=2 * (1 - share) * labels.weights[order]
    )
    graph = batch.graph._replace(globals=Mixture(share, partners))
    return batch.replace(graph=graph, labels=own.extended(other))

  def adjust_logits(self, logits: jax.Array, batch: Batch, output: Output, step: Step) -> jax.Array:
    """Only the cross-entropy sees the mixture. Other terms read each node's own logits."""
    return logits + (output.extras - output.logits)[batch.labels.nodes]
