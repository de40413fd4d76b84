"""Predictions averaged over short random walks."""

import jax
import jax.numpy as jnp
import jraph

from nodereg_jax.graph import RANDOM_WALK, precompute, propagate
from nodereg_jax.methods.common import hyperparameter
from nodereg_jax.training import Method, Task


class Smoothing(Method):
  """Predicts (1 − share) q + share · Pˢ q, with q the softmax and P the random walk on A + I."""

  share: float = hyperparameter(0.3, "Of the walk's average.", at_least=0, at_most=1)
  steps: int = hyperparameter(2, "The walk's length.", static=True, at_least=1)

  def precompute(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    return precompute(graph, RANDOM_WALK)

  def predict(self, logits: jax.Array, task: Task) -> jax.Array:
    own = jax.nn.softmax(logits)
    walked = propagate(task.evaluated_graph, own, steps=self.steps, propagation=RANDOM_WALK)
    return jnp.log((1 - self.share) * own + self.share * walked + 1e-12)
