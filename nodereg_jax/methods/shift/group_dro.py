"""Group distributionally robust optimisation (Sagawa et al., 2020)."""

import jax
import numpy as np

from nodereg_jax.methods.common import EXTENDS_LABELS, OWNS_LABELS, REDUCES_LOSSES, hyperparameter
from nodereg_jax.methods.shift.environments import EnvironmentMethod, label_environments
from nodereg_jax.numerics import divide_or_zero, masked_mean
from nodereg_jax.training import Batch, Forward, Named, Pass, Step, Task


class GroupDRO(EnvironmentMethod):
  """Weights each environment's mean loss by exp(rate × its losses so far), normalised."""

  # A synthetic label has no environment.
  roles = frozenset({OWNS_LABELS, EXTENDS_LABELS, REDUCES_LOSSES})

  rate: float = hyperparameter(0.1, "η, the step of the environments' weights.", at_least=0)

  def init_state(self, task: Task) -> Named:
    return {"log_weights": np.zeros(task.num_environments, np.float32)}

  def loss(self, forward: Forward, batch: Batch, step: Step) -> Pass:
    result = forward(batch)
    risks, log_weights = self._risks_and_log_weights(result, step)
    terms = result.loss - masked_mean(result.losses, result.batch.labels.mask)
    return result.replace(loss=jax.nn.softmax(log_weights) @ risks + terms)

  def observe(self, result: Pass, probe_gradients: Named, step: Step) -> Named:
    return {"log_weights": self._risks_and_log_weights(result, step)[1]}

  def _risks_and_log_weights(self, result: Pass, step: Step) -> tuple[jax.Array, jax.Array]:
    members = jax.nn.one_hot(label_environments(step.task), step.task.num_environments)
    risks = divide_or_zero(result.losses[: len(members)] @ members, members.sum(axis=0))
    raised = step.state["log_weights"] + self.rate * jax.lax.stop_gradient(risks)
    return risks, jax.nn.log_softmax(raised)
