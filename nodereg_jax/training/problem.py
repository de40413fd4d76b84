"""A run, and the form in which it crosses into compiled code."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jraph
import numpy as np
from flax import struct

from nodereg_jax import models
from nodereg_jax.config import Settings, check_options
from nodereg_jax.errors import InputError
from nodereg_jax.training import placement
from nodereg_jax.training.combine import in_the_loop, parts_of
from nodereg_jax.training.method import Method, Named
from nodereg_jax.training.task import Task

_ALWAYS_TRACED = ("learning_rate", "weight_decay", "epochs", "patience")
_TRACED_UNLESS_ZERO = ("dropout", "input_dropout", "attention_dropout")


@dataclasses.dataclass(frozen=True)
class Run:
  """Everything that decides one training run."""

  task: Task
  method: Method = Method()
  settings: Settings = Settings()
  seed: int = 0


class Problem(struct.PyTreeNode):
  """A prepared run as a pytree. Problems of one structure and shape share a compilation."""

  task: Task
  method: Method
  initial_state: Named
  seed: Any
  numbers: dict[str, Any]
  structure: Settings = struct.field(pytree_node=False)
  batches: Any = None  # Per epoch, if it samples.

  @property
  def settings(self) -> Settings:
    return dataclasses.replace(self.structure, **self.numbers)

  @property
  def model(self) -> models.Model:
    return build_model(self.method, self.settings, self.task.num_classes)


def build_model(method: Method, settings: Settings, num_classes: int) -> models.Model:
  """The method's own model, or else the backbone that the settings describe."""
  if (own := method.model(settings, num_classes)) is not None:
    return own
  backbones = {"gcn": models.GCN, "gat": models.GAT, "sage": models.GraphSAGE, "mlp": models.MLP}
  backbone = backbones[settings.backbone]
  shared = vars(settings).keys() & {field.name for field in dataclasses.fields(backbone)}
  return backbone(num_classes, **{name: getattr(settings, name) for name in shared})


def to_problems(runs: Sequence[Run]) -> list[Problem]:
  """Checks and prepares runs on the host. What they derive from a shared graph stays shared."""
  derived: dict[tuple, tuple[jraph.GraphsTuple, jraph.GraphsTuple]] = {}

  def graphs(task: Task, key: Any, derive: Callable) -> tuple[Any, Any]:
    own = task.graph, task.eval_graph
    for graph in filter(None, own):
      if (id(graph), key) not in derived:  # The original is kept so that its id stays its own.
        derived[id(graph), key] = graph, derive(graph)
    return own[0] and derived[id(own[0]), key][1], own[1] and derived[id(own[1]), key][1]

  def to_problem(run: Run) -> Problem:
    task, settings = run.task, run.settings
    for options in (settings, *parts_of(run.method)):
      check_options(options)
    placement.check_placement(run.method, settings)
    if settings.plateau and task.val is None:
      raise InputError("plateau needs validation labels.")
    task = task.checked()
    padded = graphs(task, settings.shard_graph, lambda graph: placement.padded(graph, settings))
    task = placement.on_padded_graphs(task, *padded)
    task = run.method.prepare(task, np.random.default_rng(run.seed))
    method = in_the_loop(run.method)
    state, model = method.init_state(task), build_model(method, settings, task.num_classes)

    traced = [*_ALWAYS_TRACED, *(n for n in _TRACED_UNLESS_ZERO if getattr(settings, n))]
    structure = dataclasses.replace(settings, **dict.fromkeys(traced, 1))  # type: ignore[arg-type]
    place = lambda graph: placement.placed(graph, method, model, settings)
    graph, eval_graph = graphs(task, (jax.tree.structure(method), structure), place)
    numbers: dict[str, Any] = {name: np.float32(getattr(settings, name)) for name in traced}
    numbers |= {name: np.int32(getattr(settings, name)) for name in ("epochs", "patience")}
    steps = -(-np.sum(task.train.mask) // settings.batch_size) if settings.batch_size else None
    return Problem(
      task.replace(graph=graph, eval_graph=eval_graph),
      jax.tree.map(lambda x: np.float32(x) if isinstance(x, int | float) else x, method),
      state,
      np.uint32(run.seed),
      numbers,
      structure,
      steps and np.int32(steps),
    )

  return [to_problem(run) for run in runs]
