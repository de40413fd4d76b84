"""DeepWalk (Perozzi, Al-Rfou and Skiena, 2014), with negative sampling."""

import jax
import jax.numpy as jnp
import numpy as np

from nodereg_jax import models
from nodereg_jax.errors import InputError
from nodereg_jax.graph import num_nodes, uniform
from nodereg_jax.methods.common import OWNS_LABELS, SUPPLIES_MODEL, hyperparameter
from nodereg_jax.methods.imbalance.neighborhoods import Neighborhoods
from nodereg_jax.numerics import masked_mean
from nodereg_jax.training import Method, Named, Pass, Settings, Step, Task

_NEGATIVES, _NEGATIVE_WEIGHT = 16, 5.0  # A walk's nodes share them, so they cost one dense product.


class DeepWalk(Method):
  """Embeds nodes from random walks alone. The labels train a linear classifier, never the table."""

  roles = frozenset({SUPPLIES_MODEL, OWNS_LABELS})
  takes_backbone = False
  defaults = {
    "hidden": 64,
    "learning_rate": 0.02,
    "anneal": True,
    "weight_decay": 0.0,
    "epochs": 200,
    "patience": 0,
  }

  share: float = hyperparameter(
    0.05, "Walks per node and epoch.", static=True, above=0, at_most=100
  )
  length: int = hyperparameter(40, "Nodes in a walk.", static=True, at_least=2)
  window: int = hyperparameter(5, "How far along a walk a context lies.", static=True, at_least=1)
  decay: float = hyperparameter(0.1, "L2 on the classifier.", at_least=0)

  @staticmethod
  def other_graph() -> InputError:
    return InputError("deepwalk embeds the nodes of one graph, and cannot classify any others.")

  def prepare(self, task: Task, rng: np.random.Generator) -> Task:
    if task.eval_graph is not None:
      raise self.other_graph()
    return task

  def init_state(self, task: Task) -> Named:
    return {"neighborhoods": Neighborhoods.of(task.graph)}

  def model(self, settings: Settings, num_classes: int) -> models.Model:
    return models.NodeTable(num_classes, settings.hidden)

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    count = int(np.ceil(self.share * num_nodes(step.task.graph)))
    walk_key, negative_key = jax.random.split(step.key)
    walks = random_walks(walk_key, step.state["neighborhoods"], count, self.length)
    # Drawn from the walks, so as often as a node occurs in them.
    negatives = walks.ravel()[(uniform(negative_key, (count, _NEGATIVES)) * walks.size).astype(int)]
    embeddings, contexts = result.output.extras
    loss = skip_gram_loss(embeddings[walks], contexts[walks], contexts[negatives], self.window)
    kernel = step.params["model"]["classifier"]["kernel"]
    return loss + self.decay * jnp.sum(kernel**2) / 2


def random_walks(key: jax.Array, around: Neighborhoods, count: int, length: int) -> jax.Array:
  """`[count, length]` nodes, from uniform starts. A node without neighbours stays put."""

  def move(nodes: jax.Array, draws: jax.Array) -> tuple[jax.Array, jax.Array]:
    degrees = around.degrees[nodes]
    chosen = around.senders[around.starts[nodes] + (draws * degrees).astype(int)]
    return jnp.where(degrees > 0, chosen, nodes), nodes

  draws = uniform(key, (length + 1, count))
  return jax.lax.scan(move, (draws[0] * len(around.degrees)).astype(int), draws[1:])[1].T


def skip_gram_loss(
  centers: jax.Array, contexts: jax.Array, negatives: jax.Array, window: int
) -> jax.Array:
  """Word2vec's loss on `[walks, length, width]`, against `[walks, negatives, width]`.

  A pair's weight is its chance of lying within a window of random size, as word2vec draws it.
  """
  positions = np.arange(centers.shape[1])
  gaps = abs(positions[:, None] - positions)
  weights = np.maximum(window + 1 - gaps, 0) * (gaps > 0)
  near, far = (jnp.einsum("wid,wjd->wij", centers, other) for other in (contexts, negatives))
  attraction = jnp.sum(jax.nn.softplus(-near) * weights) / (len(near) * weights.sum())
  return attraction + _NEGATIVE_WEIGHT * masked_mean(jax.nn.softplus(far))
