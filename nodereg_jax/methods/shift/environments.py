"""What the methods that read the training labels' environments share."""

import jax
import jax.numpy as jnp
import numpy as np

from nodereg_jax.errors import InputError
from nodereg_jax.training import Method, Task


class EnvironmentMethod(Method):
  """Refuses a task without environments."""

  reads = "labels"

  def prepare(self, task: Task, rng: np.random.Generator) -> Task:
    if task.environments is None:
      raise self.missing_environments()
    return task

  def missing_environments(self) -> InputError:
    return InputError(
      f"{type(self).__name__} needs environments: use --scenario=shift, or fit's --environment."
    )


def label_environments(task: Task) -> jax.Array:
  """Each training label's environment; -1 for padding."""
  return jnp.where(task.train.mask, task.environments[task.train.nodes], -1)
