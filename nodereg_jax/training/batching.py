"""How many runs go through the loop at once.

On an accelerator, small runs are stacked with `vmap`, up to a budget beyond which each would cost
more. On the CPU `vmap` only slows the gathers down, so runs take turns on threads instead.
"""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from nodereg_jax.graph import num_nodes
from nodereg_jax.training import loop
from nodereg_jax.training.problem import Problem

_MAX_STACKED_WIDTH = 384
# Hidden activations, in elements, of all the runs in flight together.
_MAX_ACTIVATIONS = 2**23


def plan(problems: Sequence[Problem], stack: int | None) -> tuple[list[list[int]], int]:
  """Groups of problem indices to stack, and the number of threads to run them on.

  Groups that share a compilation have one size; the last is filled up with repeats.
  """
  alike = defaultdict(list)
  for index, problem in enumerate(problems):
    alike[signature(problem)].append(index)
  on_cpu = jax.default_backend() == "cpu"
  groups = []
  for indices in alike.values():
    problem = problems[indices[0]]
    budget = min(_MAX_STACKED_WIDTH // problem.structure.hidden, _runs_in_flight(problem))
    count = -(-len(indices) // (stack or (1 if on_cpu else max(budget, 1))))
    size = -(-len(indices) // count)
    filled = indices + indices[-1:] * (count * size - len(indices))
    groups += [filled[start : start + size] for start in range(0, len(filled), size)]
  if not on_cpu:
    return groups, 1
  # The first of each kind goes first, so that their compilations overlap.
  firsts = {indices[0] for indices in alike.values()}
  groups.sort(key=lambda group: group[0] not in firsts)
  return groups, max(1, min(os.cpu_count() or 1, *map(_runs_in_flight, problems)))


def signature(tree: Any) -> tuple:
  """Equal for pytrees that share a compilation."""
  leaves, structure = jax.tree.flatten(tree)
  return structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)


class Stack:
  """Problems that go through a compiled function together; their common graph is not copied."""

  def __init__(self, problems: Sequence[Problem]) -> None:
    self.size = len(problems)
    if self.size == 1:
      self.problem, self._axes = jax.device_put(problems[0]), None
      return
    axes = []

    def stacked(path: tuple, *leaves: Any) -> Any:
      in_graph = any(getattr(key, "name", "") in ("graph", "eval_graph") for key in path)
      is_shared = in_graph and all(leaf is leaves[0] for leaf in leaves)
      axes.append(None if is_shared else 0)
      return leaves[0] if is_shared else jnp.stack(leaves)

    self.problem = jax.tree.map_with_path(stacked, *problems)
    self._axes = tuple(axes)

  def split(self, tree: Any) -> list[Any]:
    """One host pytree per problem, from part of a result of `call`."""
    tree = jax.device_get(tree)
    if self.size == 1:
      return [tree]
    return [jax.tree.map(lambda x, i=i: x[i], tree) for i in range(self.size)]

  def call(self, function: Callable, state: Any = None, *common: Any) -> Any:
    """Compiled `function(problem)`, or `function(problem, state, *common)`, for every problem."""
    states = () if state is None else (state,)
    return _compiled(function, self._axes)(self.problem, states, common)


@functools.cache
def _compiled(function: Callable, axes: tuple[int | None, ...] | None) -> Callable:
  def run(problem: Problem, states: tuple, common: tuple) -> Any:
    leaves, structure = jax.tree.flatten(problem)
    one = lambda leaves, states: function(jax.tree.unflatten(structure, leaves), *states, *common)
    return (one if axes is None else jax.vmap(one, in_axes=(axes, 0)))(tuple(leaves), states)

  # Initialisation runs once, so optimising it would cost more than it saves.
  is_brief = function is loop.init and jax.default_backend() == "cpu"
  return jax.jit(run, compiler_options={"xla_backend_optimization_level": 0} if is_brief else None)


def _runs_in_flight(problem: Problem) -> int:
  return _MAX_ACTIVATIONS // (num_nodes(problem.task.graph) * problem.structure.hidden)
