"""IceBerg's double balancing: pseudo-labels under a Balanced Softmax of their own."""

import jax
import jax.numpy as jnp

from nodereg_jax.methods.common import (
  BALANCES_PSEUDO_LABELS,
  hyperparameter,
  task_logits,
  unlabelled_mask,
)
from nodereg_jax.numerics import masked_mean
from nodereg_jax.training import Method, Pass, Step


class DoubleBalancing(Method):
  """Each epoch, pseudo-labels the non-training nodes of at least their mean confidence."""

  roles = frozenset({BALANCES_PSEUDO_LABELS})

  weight: float = hyperparameter(1.0, "The term's factor in the loss.", at_least=0)
  start: float = hyperparameter(0, "The first epoch with pseudo-labels.", at_least=0)

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    probabilities = jax.nn.softmax(step.evaluate().logits)
    confidence, is_free = probabilities.max(axis=1), unlabelled_mask(step.task)
    is_chosen = is_free & (confidence >= masked_mean(confidence, is_free))
    targets = jax.nn.one_hot(probabilities.argmax(axis=1), step.task.num_classes)
    counts = is_chosen.astype(float) @ targets
    log_p = jax.nn.log_softmax(task_logits(result, step) + jnp.log(jnp.maximum(counts, 1)))
    loss = masked_mean(-jnp.sum(targets * log_p, axis=1), is_chosen)
    return self.weight * (step.epoch >= self.start) * loss
