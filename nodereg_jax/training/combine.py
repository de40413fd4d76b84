"""Several methods as one."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import jax
import jraph
import numpy as np

from nodereg_jax.config import Settings
from nodereg_jax.errors import InputError
from nodereg_jax.models import Model, Output
from nodereg_jax.training.method import Batch, Forward, Method, Named, Pass, Step, Update
from nodereg_jax.training.task import Task


def combine(*methods: Method) -> Method:
  """Applies methods in order: the first wraps the rest, and its default settings win.

  Raises:
    InputError: If two of them have the same role.
  """
  parts = tuple(part for method in methods for part in parts_of(method))
  for index, second in enumerate(parts):
    for first in parts[:index]:
      if shared := first.roles & second.roles:
        names = f"{type(first).__name__} and {type(second).__name__}"
        raise InputError(f"{names} cannot be combined: both {min(shared)}.")
  return parts[0] if len(parts) == 1 else Combined(parts)


def parts_of(method: Method) -> tuple[Method, ...]:
  return method.parts if isinstance(method, Combined) else (method,)


def in_the_loop(method: Method) -> Method:
  """The method without the parts that only prepare. Plain training stands in for a first one."""
  if not any(part.only_prepares for part in parts_of(method)):
    return method
  first, *rest = parts_of(method)
  rest = [part for part in rest if not part.only_prepares]
  return combine(Method() if first.only_prepares else first, *rest)


def default_settings(method: Method) -> Mapping[str, Any]:
  return {name: value for part in parts_of(method)[::-1] for name, value in part.defaults.items()}


class Combined(Method):
  """Hands each hook to every part."""

  parts: tuple[Method, ...]

  def prepare(self, task: Task, rng: np.random.Generator) -> Task:
    for part in self.parts:
      task = part.prepare(task, rng)
    return task

  def precompute(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    for part in self.parts:
      graph = part.precompute(graph)
    return graph

  def init_state(self, task: Task) -> Named:
    return _merged(part.init_state(task) for part in self.parts)

  def model(self, settings: Settings, num_classes: int) -> Model | None:
    models = (part.model(settings, num_classes) for part in self.parts)
    return next((model for model in models if model is not None), None)

  def init_params(self, key: jax.Array, task: Task, settings: Settings) -> Named:
    return _merged(
      part.init_params(_part_key(key, index), task, settings)
      for index, part in enumerate(self.parts)
    )

  def probes(self, task: Task) -> Named:
    return _merged(part.probes(task) for part in self.parts)

  def adjust_logits(self, logits: jax.Array, batch: Batch, output: Output, step: Step) -> jax.Array:
    for part, own_step in self._with_steps(step):
      logits = part.adjust_logits(logits, batch, output, own_step)
    return logits

  def loss(self, forward: Forward, batch: Batch, step: Step) -> Pass:
    for part, own_step in self._with_steps(step)[::-1]:
      forward = functools.partial(part.loss, forward, step=own_step)
    return forward(batch)

  def updates(self) -> Sequence[Update]:
    return [update for part in self.parts for update in part.updates()]

  def observe(self, result: Pass, probe_gradients: Named, step: Step) -> Named:
    return _merged(p.observe(result, probe_gradients, own) for p, own in self._with_steps(step))

  def predict(self, logits: jax.Array, task: Task) -> jax.Array:
    for part in self.parts:
      logits = part.predict(logits, task)
    return logits

  @property
  def num_stages(self) -> int:
    return max(part.num_stages for part in self.parts)

  def next_stage(self, task: Task, history: Sequence[np.ndarray]) -> Task:
    for part in self.parts:
      if len(history) < part.num_stages:
        task = part.next_stage(task, history)
    return task

  def _with_steps(self, step: Step) -> list[tuple[Method, Step]]:
    return [
      (part, dataclasses.replace(step, key=_part_key(step.key, index)))
      for index, part in enumerate(self.parts)
    ]


def _part_key(key: jax.Array, index: int) -> jax.Array:
  # The first part draws what it would draw alone, so adding a regulariser gives a paired run.
  return jax.random.fold_in(key, 1000 + index) if index else key


def _merged(dicts: Iterable[Named]) -> Named:
  merged: Named = {}
  for named in dicts:
    if shared := merged.keys() & named.keys():
      raise InputError(f"Two of the combined methods both keep {min(shared)!r}.")
    merged |= named
  return merged
