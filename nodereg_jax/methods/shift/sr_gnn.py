"""Shift-robust GNNs (Zhu et al., 2021): labelled nodes should look like all the others."""

import jax
import jax.numpy as jnp

from nodereg_jax import losses
from nodereg_jax.methods.common import hyperparameter, task_rows, unlabelled_mask
from nodereg_jax.training import Method, Pass, Step


class SRGNN(Method):
  """Adds `cmd_loss` between the labelled and unlabelled nodes, on tanh of the hidden layer."""

  weight: float = hyperparameter(0.1, "The term's factor in the loss.", at_least=0)

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    labels, bounded = step.task.train, jnp.tanh(task_rows(result.output.hidden, step))
    return self.weight * losses.cmd_loss(
      bounded[labels.nodes],
      bounded,
      source_where=labels.mask,
      target_where=unlabelled_mask(step.task),
    )
