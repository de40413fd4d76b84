"""A run, and the form in which it crosses into compiled code."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import jax
import jraph
import numpy as np
from flax import struct

from nodereg_jax import models
from nodereg_jax.config import Settings, check_options
from nodereg_jax.errors import InputError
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


@functools.partial(jax.jit, static_argnums=0)
def outputs(model: models.Model, variables: Named, method: Method, task: Task) -> models.Output:
  """A trained model's output on the task's evaluation graph, after `Method.predict`."""
  output: Any = model.apply(variables, task.evaluated_graph)
  return output.replace(logits=method.predict(output.logits, task))


def to_problems(runs: Sequence[Run]) -> list[Problem]:
  """Checks and prepares runs on the host. What they derive from a shared graph stays shared."""
  precomputed: dict[tuple, tuple[jraph.GraphsTuple, jraph.GraphsTuple]] = {}

  def to_problem(run: Run) -> Problem:
    for options in (run.settings, *parts_of(run.method)):
      check_options(options)
    if run.settings.plateau and run.task.val is None:
      raise InputError("plateau needs validation labels.")
    task = run.method.prepare(run.task.checked(), np.random.default_rng(run.seed))
    run = dataclasses.replace(run, method=in_the_loop(run.method))
    traced = [*_ALWAYS_TRACED, *(n for n in _TRACED_UNLESS_ZERO if getattr(run.settings, n))]
    structure = dataclasses.replace(run.settings, **dict.fromkeys(traced, 1))  # type: ignore[arg-type]

    def precompute(graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
      key = (id(graph), jax.tree.structure(run.method), structure)
      if key not in precomputed:  # The original is kept so that its id stays its own.
        model = build_model(run.method, run.settings, task.num_classes)
        precomputed[key] = graph, jax.device_put(model.precompute(run.method.precompute(graph)))
      return precomputed[key][1]

    task = task.replace(
      graph=precompute(task.graph), eval_graph=task.eval_graph and precompute(task.eval_graph)
    )
    numbers: dict[str, Any] = {name: np.float32(getattr(run.settings, name)) for name in traced}
    numbers |= {name: np.int32(getattr(run.settings, name)) for name in ("epochs", "patience")}
    method = jax.tree.map(lambda x: np.float32(x) if isinstance(x, int | float) else x, run.method)
    state = run.method.init_state(task)
    return Problem(task, method, state, np.uint32(run.seed), numbers, structure)

  return [to_problem(run) for run in runs]
