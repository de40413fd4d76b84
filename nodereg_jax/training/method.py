"""The interface between a method and the training loop."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import jax
import jraph
import numpy as np
import optax
from flax import struct

from nodereg_jax.config import Settings
from nodereg_jax.models import Model, Output
from nodereg_jax.training.task import Labels, Task

Named = dict[str, Any]  # Pytrees by name. Combined methods share one, so pick distinctive names.


class Batch(struct.PyTreeNode):
  """The inputs of one training pass. Its first nodes are the task's; synthetic ones follow.

  Attributes:
    graph: With this epoch's edits.
    labels: Likewise.
    key: For the model's dropout.
    edit: Maps this batch and a `Backbone`'s first hidden representation to those that the rest of
      the pass uses.
  """

  graph: jraph.GraphsTuple
  labels: Labels
  key: jax.Array
  edit: Callable[["Batch", jax.Array], tuple["Batch", jax.Array]] | None = struct.field(
    pytree_node=False, default=None
  )


class Pass(struct.PyTreeNode):
  """The result of one training pass.

  Attributes:
    batch: Its inputs.
    output: The model's, unadjusted.
    losses: The weighted cross-entropy of each of `batch.labels`; 0 for padding.
    loss: The scalar to minimise.
    statistics: The model's updated batch statistics.
  """

  batch: Batch
  output: Output
  losses: jax.Array
  loss: jax.Array
  statistics: Named


Forward = Callable[[Batch], Pass]


@dataclasses.dataclass(frozen=True)
class Step:
  """What a method may read in one epoch.

  Attributes:
    task: The prepared task.
    settings: With traced numbers.
    epoch: From 0, within the stage.
    key: This method's own, for this epoch.
    params: The network's under "model", and those of `Method.init_params`.
    state: From `Method.init_state` and `Method.observe`.
    probes: The zeros of `Method.probes`.
    evaluate: Gives the evaluation-mode output on the training graph at the epoch's start, after
      `Method.predict` and without gradient. It is the pass that validation needs anyway.
  """

  task: Task
  settings: Settings
  epoch: jax.Array
  key: jax.Array
  params: Named
  state: Named
  probes: Named
  evaluate: Callable[[], Output]


@dataclasses.dataclass(frozen=True)
class Update:
  """A further optimiser step in each epoch, with an optimiser state of its own.

  Attributes:
    loss: The scalar to minimise.
    trains: Names in `Step.params`. The main step leaves them alone, except for "model".
    optimizer: Default: as the main step's.
  """

  loss: Callable[[Forward, Batch, Step], jax.Array]
  trains: tuple[str, ...]
  optimizer: optax.GradientTransformation | None = None


class Method(struct.PyTreeNode):
  """An immutable bundle of pure hooks. The base class is plain cross-entropy training.

  A subclass overrides the hooks that it needs. Its fields are its hyperparameters: they are
  traced, so a sweep compiles once, unless declared with `pytree_node=False`.

  Attributes:
    roles: Jobs that only one of several combined methods may do.
    defaults: The `Settings` that it prefers to a protocol's.
    raw_features: Whether a protocol should leave the features unscaled.
    takes_backbone: Whether `Settings.backbone` reaches its model.
    reads: What a step needs: the `labels`' own outputs, those of all `nodes`, or the `graph`. Only
      the first two can train on batches, where random nodes stand for all.
    only_prepares: Whether `prepare` is all that it overrides. The loop then runs without it, on
      the program and the random numbers of the run that lacks it.
  """

  roles: ClassVar[frozenset[str]] = frozenset()
  defaults: ClassVar[Mapping[str, Any]] = {}
  raw_features: ClassVar[bool] = False
  takes_backbone: ClassVar[bool] = True
  reads: ClassVar[str] = "graph"
  only_prepares: ClassVar[bool] = False

  # JAX takes two dataclasses with alike fields for one structure, so now and then `jit` would
  # run another method's program. This static field tells them apart.
  _kind: Any = struct.field(pytree_node=False, default=None, kw_only=True, repr=False)

  def __post_init__(self) -> None:
    object.__setattr__(self, "_kind", type(self))

  # Once, on the host.

  def prepare(self, task: Task, rng: np.random.Generator) -> Task:
    """Changes the task before training."""
    return task

  def precompute(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    """Caches what the hooks would otherwise derive from the graph in every epoch."""
    return graph

  def init_state(self, task: Task) -> Named:
    """Lookup tables, and values that `observe` carries from epoch to epoch."""
    return {}

  # Traced.

  def model(self, settings: Settings, num_classes: int) -> Model | None:
    """A model to use instead of the settings' backbone."""
    return None

  def init_params(self, key: jax.Array, task: Task, settings: Settings) -> Named:
    """Trainable parameters besides the model's."""
    return {}

  def probes(self, task: Task) -> Named:
    """Zeros to add somewhere in the loss; `observe` receives their gradients."""
    return {}

  def inputs(self, batch: Batch, step: Step) -> Batch:
    """Changes the graph or the labels of this epoch, to static shapes."""
    return batch

  def adjust_logits(self, logits: jax.Array, batch: Batch, output: Output, step: Step) -> jax.Array:
    """Changes the logits of `batch.labels` for the cross-entropy alone."""
    return logits

  def penalty(self, result: Pass, step: Step) -> jax.Array | float:
    """A term to add to the loss."""
    return 0.0

  def loss(self, forward: Forward, batch: Batch, step: Step) -> Pass:
    """The whole objective. Override it to make several passes, or to reduce `losses` otherwise."""
    result = forward(self.inputs(batch, step))
    return result.replace(loss=result.loss + self.penalty(result, step))

  def updates(self) -> Sequence[Update]:
    """Optimiser steps that follow the main one."""
    return ()

  def observe(self, result: Pass, probe_gradients: Named, step: Step) -> Named:
    """The entries of the state that change after this epoch."""
    return {}

  def predict(self, logits: jax.Array, task: Task) -> jax.Array:
    """Changes every node's logits at evaluation."""
    return logits

  # Between stages, on the host.

  @property
  def num_stages(self) -> int:
    return 1

  def next_stage(self, task: Task, history: Sequence[np.ndarray]) -> Task:
    """The next stage's task, given each earlier stage's best logits.

    Training goes on from the last stage's best weights. Keep shapes, or the loop compiles again.
    """
    return task
