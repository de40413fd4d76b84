"""Inverse-frequency weights."""

import jax.numpy as jnp

from nodereg_jax.methods.common import CORRECTS_COUNTS, hyperparameter
from nodereg_jax.numerics import masked_mean
from nodereg_jax.training import Batch, Method, Step


class Reweight(Method):
  """Weights each label by 1 / its class's count, rescaled to mean 1."""

  roles = frozenset({CORRECTS_COUNTS})
  reads = "labels"

  power: float = hyperparameter(1.0, "Of the count; 0 leaves the classes alone.", at_least=0)

  def inputs(self, batch: Batch, step: Step) -> Batch:
    labels = batch.labels
    factors = jnp.maximum(labels.counts(step.task.num_classes), 1)[labels.classes] ** -self.power
    weights = labels.weights * factors / masked_mean(factors, labels.mask)
    return batch.replace(labels=labels.replace(weights=weights))
