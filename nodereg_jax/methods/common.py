"""Small pieces that several methods use."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct

from nodereg_jax.graph import num_nodes
from nodereg_jax.training import Pass, Step, Task

# Roles, worded to finish "… cannot be combined: both …".
CORRECTS_COUNTS = "correct for the class counts, and two corrections overcompensate"
OWNS_LABELS = "decide which nodes are trained on"
SUPPLIES_MODEL = "supply the model"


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


def task_logits(result: Pass, step: Step) -> jax.Array:
  return task_rows(result.output.logits, step)
