"""Over-sampling: fixed copies of minority nodes, with their edges, fill every class.

Evaluation uses the original graph.
"""

import jax
import jax.numpy as jnp
import numpy as np

from nodereg_jax.graph import uniform
from nodereg_jax.methods.common import CORRECTS_COUNTS, OWNS_LABELS, hyperparameter
from nodereg_jax.methods.imbalance.neighborhoods import IncomingEdges
from nodereg_jax.methods.imbalance.synthesis import attach, nearest_of_class, sources_in_turn
from nodereg_jax.training import Batch, Method, Named, Pass, Step, Task


class ROS(Method):
  """Plain copies, spread evenly over a class's labels."""

  roles = frozenset({OWNS_LABELS, CORRECTS_COUNTS})

  edges: str = hyperparameter(
    "incoming", "Which edges to copy. With both ways, copies drown out their neighbours' others.",
    static=True, choices=("incoming", "both"),
  )  # fmt: skip

  def init_state(self, task: Task) -> Named:
    sources = sources_in_turn(task)
    nodes = task.train.nodes[sources]
    directions = (False, True) if self.edges == "both" else (False,)
    edges = [IncomingEdges.of(task.graph, nodes, reverse=reverse) for reverse in directions]
    return {
      "sources": sources,
      "copied_edges": [(e.positions, e.senders, e.weights) for e in edges],
    }

  def inputs(self, batch: Batch, step: Step) -> Batch:
    classes = step.task.train.classes[step.state["sources"]]
    if not len(classes):
      return batch
    return attach(batch, self.features(step), classes, *step.state["copied_edges"])

  def features(self, step: Step) -> jax.Array:
    return step.task.graph.nodes[step.task.train.nodes[step.state["sources"]]]


class SMOTE(ROS):
  """Each copy lies at a random point between its source and the nearest label of the same class.

  See Chawla et al. (2002).
  """

  def init_state(self, task: Task) -> Named:
    state = super().init_state(task)
    x = np.asarray(task.graph.nodes)[task.train.nodes]
    return state | {
      "partners": jax.jit(nearest_of_class)(x, task.train, state["sources"]),
      "partner_shares": np.zeros((len(state["sources"]), 1), np.float32),
    }

  def features(self, step: Step) -> jax.Array:
    own = super().features(step)
    partners = step.task.graph.nodes[step.task.train.nodes[step.state["partners"]]]
    return own + _shares(step) * (partners - own)

  def observe(self, result: Pass, probe_gradients: Named, step: Step) -> Named:
    return {"partner_shares": _shares(step)}


def _shares(step: Step) -> jax.Array:
  """Drawn in the first epoch, and kept."""
  kept = step.state["partner_shares"]
  return jnp.where(step.epoch == 0, uniform(step.key, kept.shape), kept)
