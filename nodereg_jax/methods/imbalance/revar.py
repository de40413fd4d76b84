"""ReVar (Yan et al., 2023): two noisy views of the graph must agree on each node's class centre.

The defaults are the authors' for Cora.
"""

import jax
import jax.numpy as jnp

from nodereg_jax.graph import reweight_edges, scale_features, uniform
from nodereg_jax.methods.common import (
  SUPPLIES_MODEL,
  backbone,
  hyperparameter,
  labelled_mask,
  one_hot_labels,
  task_rows,
  unlabelled_mask,
  with_known_labels,
)
from nodereg_jax.models import Model
from nodereg_jax.numerics import divide_or_zero, masked_mean, unit_rows
from nodereg_jax.training import Batch, Forward, Method, Pass, Settings, Step, Task


def _rate(default: float, description: str) -> float:
  return hyperparameter(default, description, at_least=0, at_most=1)


class ReVar(Method):
  """Its encoder is the backbone with batch normalisation and PReLU, under a linear head."""

  roles = frozenset({SUPPLIES_MODEL})
  defaults = {
    "layers": 4,
    "hidden": 128,
    "linear_head": True,
    "normalization": "batch",
    "init_scheme": "glorot",
    "dropout": 0.0,
    "input_dropout": 0.0,
    "learning_rate": 0.01,
    "weight_decay": 0.01,
    "decay_last_layer": True,
    "plateau": 0,
    "epochs": 2000,
    "patience": 200,
  }

  temperature: float = hyperparameter(0.16, "τ, on the cosines to the class centres.", above=0)
  confidence: float = _rate(0.9, "θ: unlabelled nodes above it join the variance term.")
  variance: float = hyperparameter(0.5, "λ₁, the weight of the views' agreement.", at_least=0)
  compactness: float = hyperparameter(0.35, "λ₂, the weight of the cosines' term.", at_least=0)
  first_edge_drop: float = _rate(0.45, "The share of edges that the first view lacks.")
  second_edge_drop: float = _rate(0.3, "Likewise for the second.")
  first_feature_drop: float = _rate(0.65, "The share of columns that the first view lacks.")
  second_feature_drop: float = _rate(0.45, "Likewise for the second.")

  def model(self, settings: Settings, num_classes: int) -> Model:
    return backbone(settings, num_classes, prelu=True, batch_momentum=0.01)

  def loss(self, forward: Forward, batch: Batch, step: Step) -> Pass:
    keys = jax.random.split(step.key)
    first = forward(_view(keys[0], batch, self.first_edge_drop, self.first_feature_drop))
    second = forward(_view(keys[1], batch, self.second_edge_drop, self.second_feature_drop))
    hidden = [task_rows(view.output.hidden, step) for view in (first, second)]
    variance, compactness = self.terms(step.task, *hidden)
    terms = self.variance * variance + self.compactness * compactness
    return second.replace(loss=(first.loss + second.loss) / 2 + terms)

  def terms(self, task: Task, first: jax.Array, second: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The variance and compactness terms of two views' representations."""
    labels, members = task.train, one_hot_labels(task.train, task.num_classes)
    counts, is_free = members.sum(axis=0), unlabelled_mask(task)
    units = unit_rows(first), unit_rows(second)

    def log_shares(hidden: jax.Array, unit: jax.Array) -> jax.Array:
      cosines = unit @ unit_rows(members.T @ hidden[labels.nodes]).T
      return jax.nn.log_softmax(jnp.where(counts > 0, cosines / self.temperature, -1e9))

    targets = jax.lax.stop_gradient(jnp.exp(log_shares(second, units[1])))
    is_counted = labelled_mask(task) | is_free & (targets.max(axis=1) > self.confidence)
    targets = with_known_labels(jnp.where(targets < 1e-4, 0, targets), labels)
    variance = masked_mean(-jnp.sum(targets * log_shares(first, units[0]), axis=1), is_counted)

    # The cosines of all pairs in a class add up to the squared length of their sum.
    own = [unit[labels.nodes] * labels.mask[:, None] for unit in units]
    cosines = jnp.sum((members.T @ (own[0] + own[1])) ** 2) - sum(jnp.sum(u**2) for u in own)
    within = divide_or_zero(cosines, jnp.sum(2 * counts * (2 * counts - 1)))
    across = masked_mean(jnp.sum(units[0] * units[1], axis=1), is_free)
    return variance, 2 - 2 * (within + across)


def _view(key: jax.Array, batch: Batch, edge_drop: float, feature_drop: float) -> Batch:
  """Drops directed edges and whole columns, without rescaling the rest."""
  edge_key, feature_key, dropout_key = jax.random.split(key, 3)
  graph = reweight_edges(batch.graph, uniform(edge_key, batch.graph.senders.shape) >= edge_drop)
  is_kept = uniform(feature_key, graph.nodes.shape[1:]) >= feature_drop
  return batch.replace(graph=scale_features(graph, is_kept.astype(float)), key=dropout_key)
