"""Small pieces that several methods use."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from nodereg_jax.graph import num_nodes
from nodereg_jax.models import Model
from nodereg_jax.training import Labels, Method, Pass, Settings, Step, Task, build_model

# Roles, worded to finish "… cannot be combined: both …".
CORRECTS_COUNTS = "correct for the class counts, and two corrections overcompensate"
OWNS_LABELS = "decide which nodes are trained on"
SUPPLIES_MODEL = "supply the model"
EXTENDS_LABELS = "must have the last word on the list of labels"
SETS_TARGETS = "change how a label's class competes with the others"
BALANCES_PSEUDO_LABELS = "do double balancing"
REDUCES_LOSSES = "decide how the labels' losses add up"


def hyperparameter(default: Any, description: str, *, static: bool = False, **limits: Any) -> Any:
  """A method's field, checked like `config.option`. Changing a static one compiles again."""
  metadata = {"help": description, **limits}
  return struct.field(pytree_node=not static, default=default, metadata=metadata)


def task_rows(x: jax.Array, step: Step) -> jax.Array:
  """The rows of the task's own nodes, without any that a method has added."""
  return x[: num_nodes(step.task.graph)]


def labelled_mask(task: Task) -> jax.Array:
  """The nodes with a training label."""
  return jnp.zeros(num_nodes(task.graph), bool).at[task.train.nodes].max(task.train.mask)


def unlabelled_mask(task: Task) -> jax.Array:
  """The real nodes without a training label."""
  is_free = ~labelled_mask(task)
  return is_free if task.node_mask is None else is_free & task.node_mask


def one_hot_labels(labels: Labels, num_classes: int) -> jax.Array:
  """`[labels, classes]`; padding gets a row of zeros."""
  return jax.nn.one_hot(labels.classes, num_classes) * labels.mask[:, None]


def with_known_labels(probabilities: jax.Array, labels: Labels) -> jax.Array:
  """Replaces the labelled nodes' rows by their one-hot classes."""
  rows = jnp.where(labels.mask, labels.nodes, len(probabilities))
  return probabilities.at[rows].set(one_hot_labels(labels, probabilities.shape[1]), mode="drop")


def backbone(settings: Settings, num_classes: int, **changes: Any) -> Model:
  """The backbone that the settings describe, with some further attributes."""
  return build_model(Method(), settings, num_classes).clone(**changes)


def task_logits(result: Pass, step: Step) -> jax.Array:
  return task_rows(result.output.logits, step)
