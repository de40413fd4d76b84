"""Post-compensated softmax (Hong et al., 2021)."""

import jax
import jax.numpy as jnp

from nodereg_jax.methods.common import CORRECTS_COUNTS, hyperparameter
from nodereg_jax.training import Method, Task


class PCSoftmax(Method):
  """Trains on z, and predicts, in validation too, from z − strength · log(class counts)."""

  roles = frozenset({CORRECTS_COUNTS})
  reads = "labels"

  strength: float = hyperparameter(1.0, "The correction's factor.", at_least=0)

  def predict(self, logits: jax.Array, task: Task) -> jax.Array:
    return logits - self.strength * jnp.log(jnp.maximum(task.train.counts(task.num_classes), 1))
