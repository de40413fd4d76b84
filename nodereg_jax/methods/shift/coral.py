"""Deep CORAL (Sun and Saenko, 2016)."""

import jax

from nodereg_jax import losses
from nodereg_jax.methods.common import hyperparameter
from nodereg_jax.methods.shift.environments import EnvironmentMethod, label_environments
from nodereg_jax.training import Pass, Step


class Coral(EnvironmentMethod):
  """Adds `coral_loss` on the training labels' last hidden layer."""

  weight: float = hyperparameter(0.01, "The term's factor in the loss.", at_least=0)
  align: str = hyperparameter(
    "covariances", "With means too, it is DomainBed's form.",
    static=True, choices=("covariances", "means"),
  )  # fmt: skip

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    return self.weight * losses.coral_loss(
      result.output.hidden[step.task.train.nodes],
      label_environments(step.task),
      num_environments=step.task.num_environments,
      means=self.align == "means",
    )
