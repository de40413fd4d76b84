"""ReNode (Chen et al., 2021): labels that sit among other classes' labels count for less."""

import jax
import jax.numpy as jnp
import numpy as np

from nodereg_jax.graph import num_nodes, propagate
from nodereg_jax.methods.common import hyperparameter, one_hot_labels
from nodereg_jax.methods.imbalance.reweight import Reweight
from nodereg_jax.numerics import divide_or_zero
from nodereg_jax.training import Task

_STEPS = 100  # At the default restart, the series' remainder is below 1e-7.


class ReNode(Reweight):
  """`Reweight`, times a weight that falls along a cosine with the rank of a label's conflict."""

  restart: float = hyperparameter(0.15, "Of personalised PageRank.", above=0, at_most=1)
  spread: float = hyperparameter(
    0.5, "Weights run from 1 + this to 1 − this.", at_least=0, at_most=1
  )

  def prepare(self, task: Task, rng: np.random.Generator) -> Task:
    present = np.flatnonzero(task.train.mask)
    order = present[np.argsort(np.asarray(conflicts(task, self.restart))[present], kind="stable")]
    weights = np.array(task.train.weights)
    weights[order] *= 1 + self.spread * np.cos(np.linspace(0, np.pi, len(order)))
    return task.replace(train=task.train.replace(weights=weights))


@jax.jit
def conflicts(task: Task, restart: float) -> jax.Array:
  """The other classes' influence that a PageRank walk from each training label meets."""
  members = one_hot_labels(task.train, task.num_classes)
  influence = jnp.zeros((num_nodes(task.graph), task.num_classes))
  influence = influence.at[task.train.nodes].add(divide_or_zero(members, members.sum(axis=0)))
  for _ in ("from the labels to all nodes", "and back"):
    influence = propagate(task.graph, influence, steps=_STEPS, restart=restart)
  return jnp.sum(influence[task.train.nodes] * (1 - members), axis=1)
