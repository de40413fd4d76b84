"""SimP-GCN as a method: its model, and the loss that preserves feature similarity."""

import jax
import jax.numpy as jnp

from nodereg_jax import models
from nodereg_jax.errors import InputError
from nodereg_jax.graph import uniform
from nodereg_jax.methods.common import SUPPLIES_MODEL, hyperparameter
from nodereg_jax.models.base import Linear
from nodereg_jax.training import Method, Named, Pass, Settings, Step, Task

_PAIRS_PER_EPOCH = 10_000
_HEAD = Linear(1, "fan_in")


class SimPGCN(Method):
  """A linear head must tell two nodes' feature similarity from their hidden layers' difference."""

  roles = frozenset({SUPPLIES_MODEL})
  takes_backbone = False
  defaults = {
    "hidden": 128,
    "dropout": 0.5,
    "learning_rate": 0.01,
    "epochs": 200,
  }

  weight: float = hyperparameter(1.0, "λ, of the similarity loss.", at_least=0)
  self_weight: float = hyperparameter(0.01, "γ, of the learned self-loops.", at_least=0)
  gate_bias: float = hyperparameter(0.0, "Higher trusts the given edges more at first.")
  neighbors: int = hyperparameter(20, "Per node, by features.", static=True, at_least=1)

  def model(self, settings: Settings, num_classes: int) -> models.Model:
    if settings.layers < 2:
      raise InputError("simp_gcn needs a hidden layer: use at least 2 layers.")
    network = settings.hidden, settings.layers, settings.dropout
    return models.SimPGCN(num_classes, *network, self.neighbors, self.gate_bias, self.self_weight)

  def init_params(self, key: jax.Array, task: Task, settings: Settings) -> Named:
    return {"similarity_head": _HEAD.init(key, jnp.zeros((1, settings.hidden)))}

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    (partners, cosines), hidden = result.output.extras
    draws = uniform(step.key, (2, min(_PAIRS_PER_EPOCH, partners.size)))
    nodes, slots = (draws * jnp.array(partners.shape)[:, None]).astype(int)
    gaps = jnp.abs(hidden[nodes] - hidden[partners[nodes, slots]])
    predicted = jnp.asarray(_HEAD.apply(step.params["similarity_head"], gaps))[:, 0]
    return self.weight * jnp.mean((predicted - cosines[nodes, slots]) ** 2)
