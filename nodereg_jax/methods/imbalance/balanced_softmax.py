"""Balanced Softmax (Ren et al., 2020)."""

import jax
import jax.numpy as jnp

from nodereg_jax.methods.common import CORRECTS_COUNTS, hyperparameter
from nodereg_jax.models import Output
from nodereg_jax.training import Batch, Method, Step


class BalancedSoftmax(Method):
  """Trains on z + strength · log(class counts), and predicts from z."""

  roles = frozenset({CORRECTS_COUNTS})
  reads = "labels"

  strength: float = hyperparameter(1.0, "Other than 1, this is logit adjustment.", at_least=0)

  def adjust_logits(self, logits: jax.Array, batch: Batch, output: Output, step: Step) -> jax.Array:
    counts = batch.labels.counts(step.task.num_classes)
    return logits + self.strength * jnp.log(jnp.maximum(counts, 1))
