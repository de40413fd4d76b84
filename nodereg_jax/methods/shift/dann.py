"""Domain-adversarial training (Ganin et al., 2016)."""

import jax
import jax.numpy as jnp
import optax

from nodereg_jax.errors import InputError
from nodereg_jax.methods.common import hyperparameter
from nodereg_jax.methods.shift.environments import EnvironmentMethod, label_environments
from nodereg_jax.models.base import Linear
from nodereg_jax.numerics import masked_mean
from nodereg_jax.training import Named, Pass, Settings, Step, Task


class DANN(EnvironmentMethod):
  """A linear head learns each label's environment, and the hidden layer learns to hide it."""

  weight: float = hyperparameter(0.001, "Of the head's cross-entropy.", at_least=0)

  def init_params(self, key: jax.Array, task: Task, settings: Settings) -> Named:
    return {"environment_head": _head(task).init(key, jnp.zeros((1, settings.hidden)))}

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    task, hidden = step.task, result.output.hidden[step.task.train.nodes]
    if hidden.shape[1] != step.settings.hidden:
      raise InputError("dann needs a hidden layer: use at least 2 layers.")
    reversal = jnp.tanh(5 * step.epoch / step.settings.epochs)  # 2 / (1 + exp(−10 p)) − 1
    fixed = jax.lax.stop_gradient(hidden)
    hidden = fixed - reversal * (hidden - fixed)
    logits = jnp.asarray(_head(task).apply(step.params["environment_head"], hidden))
    targets = jax.nn.one_hot(label_environments(task), task.num_environments)
    return self.weight * masked_mean(optax.softmax_cross_entropy(logits, targets), task.train.mask)


def _head(task: Task) -> Linear:
  return Linear(task.num_environments, "fan_in")
