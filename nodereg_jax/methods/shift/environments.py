"""What the methods that read the training labels' environments share."""

import jax
import jax.numpy as jnp
import numpy as np

from nodereg_jax.errors import InputError
from nodereg_jax.training import Method, Task


class EnvironmentMethod(Method):
  """Refuses a task with nothing to compare."""

  def prepare(self, task: Task, rng: np.random.Generator) -> Task:
    if task.num_environments < 2:
      raise InputError(
        f"{type(self).__name__} needs labels from at least two environments: "
        "use --scenario=shift, or give fit an --environment with three, as it holds one out."
      )
    return task


def label_environments(task: Task) -> jax.Array:
  """Each training label's environment; -1 for padding."""
  return jnp.where(task.train.mask, task.environments[task.train.nodes], -1)
