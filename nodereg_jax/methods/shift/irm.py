"""Invariant risk minimisation (Arjovsky et al., 2019)."""

import jax

from nodereg_jax import losses
from nodereg_jax.methods.common import hyperparameter
from nodereg_jax.methods.shift.environments import EnvironmentMethod, label_environments
from nodereg_jax.training import Pass, Step


class IRM(EnvironmentMethod):
  """Adds `irm_penalty` on the training labels."""

  weight: float = hyperparameter(1.0, "The term's factor in the loss.", at_least=0)

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    task = step.task
    return self.weight * losses.irm_penalty(
      result.output.logits[task.train.nodes],
      task.train.classes,
      label_environments(task),
      num_environments=task.num_environments,
      sigmoid=task.sigmoid,
    )
