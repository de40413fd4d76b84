"""How many runs go through the loop at once, and where.

On an accelerator, small runs are stacked with `vmap`, up to a budget beyond which each would cost
more. On the CPU `vmap` only slows the gathers down, so runs take turns on threads instead.
"""

import functools
import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from nodereg_jax.graph import mesh, num_nodes
from nodereg_jax.graph.prepared import mesh_of
from nodereg_jax.training import loop, processes
from nodereg_jax.training.problem import Problem

_MAX_STACKED_WIDTH = 384
# Hidden activations, in elements, of all the runs in flight together.
_MAX_ACTIVATIONS = 2**23


def plan(problems: Sequence[Problem], stack: int | None) -> tuple[list[list[list[int]]], list[Any]]:
  """Each process's groups of problem indices to stack, and this one's workers.

  Groups that share a compilation have one size; the last is filled up with repeats. A worker is a
  device, or None for the default one. If there is one list of groups, every process runs it.
  """
  if any(problem.structure.shard_graph for problem in problems):
    return [[[index] for index in range(len(problems))]], [None]
  alike = defaultdict(list)
  for index, problem in enumerate(problems):
    alike[signature(problem)].append(index)
  on_cpu = jax.default_backend() == "cpu"
  groups = []
  for indices in alike.values():
    problem = problems[indices[0]]
    budget = min(_MAX_STACKED_WIDTH // problem.structure.hidden, _runs_in_flight(problem))
    budget = min(budget, -(-len(problems) // jax.device_count()))
    count = -(-len(indices) // (stack or (1 if on_cpu else max(budget, 1))))
    size = -(-len(indices) // count)
    filled = indices + indices[-1:] * (count * size - len(indices))
    groups += [filled[start : start + size] for start in range(0, len(filled), size)]
  # The first of each kind goes first, so that their compilations overlap.
  firsts = {indices[0] for indices in alike.values()}
  groups.sort(key=lambda group: group[0] not in firsts)
  shares = [groups[index :: jax.process_count()] for index in range(jax.process_count())]
  if jax.local_device_count() > 1:
    return shares, jax.local_devices()
  threads = min((os.cpu_count() or 1) if on_cpu else len(alike), *map(_runs_in_flight, problems))
  return shares, [None] * max(threads, 1)


def signature(tree: Any) -> tuple:
  """Equal for pytrees that share a compilation."""
  leaves, structure = jax.tree.flatten(tree)
  return structure, tuple((leaf.shape, leaf.dtype) for leaf in leaves)


class Stack:
  """Problems that go through a compiled function together; their common graph is not copied."""

  def __init__(self, problems: Sequence[Problem], device: Any = None) -> None:
    self.size = len(problems)
    put = functools.partial(jax.device_put, device=device) if device else mesh.off_the_host
    if self.size == 1:
      self.problem, self._axes = put(problems[0]), None
      return
    axes = []

    def stacked(path: tuple, *leaves: Any) -> Any:
      in_graph = any(getattr(key, "name", "") in ("graph", "eval_graph") for key in path)
      is_shared = in_graph and all(leaf is leaves[0] for leaf in leaves)
      axes.append(None if is_shared else 0)
      return leaves[0] if is_shared else np.stack(leaves)

    self.problem = put(jax.tree.map_with_path(stacked, *problems))
    self._axes = tuple(axes)

  def split(self, tree: Any) -> list[Any]:
    """One host pytree per problem, from part of a result of `call`."""
    tree = processes.to_host(tree)
    if self.size == 1:
      return [tree]
    return [jax.tree.map(lambda x, i=i: x[i], tree) for i in range(self.size)]

  def call(self, function: Callable, state: Any = None, *common: Any) -> Any:
    """Compiled `function(problem)`, or `function(problem, state, *common)`, for every problem."""
    states = () if state is None else (state,)
    return mesh.settled(_compiled(function, self._axes)(self.problem, states, common))


@functools.cache
def _compiled(function: Callable, axes: tuple[int | None, ...] | None) -> Callable:
  def run(problem: Problem, states: tuple, common: tuple) -> Any:
    leaves, structure = jax.tree.flatten(problem)
    one = lambda leaves, states: function(jax.tree.unflatten(structure, leaves), *states, *common)
    state = (one if axes is None else jax.vmap(one, in_axes=(axes, 0)))(tuple(leaves), states)
    # Left to itself, the compiler would lay out each call's result anew, and compile again for it.
    devices = mesh_of(problem.task.graph)
    logits = mesh.split(state.best.logits, devices)
    state = mesh.replicated(state.replace(best=state.best.replace(logits=None)), devices)
    return state.replace(best=state.best.replace(logits=logits))

  # Initialisation runs once, so optimising it would cost more than it saves.
  is_brief = function is loop.init and jax.default_backend() == "cpu"
  return jax.jit(run, compiler_options={"xla_backend_optimization_level": 0} if is_brief else None)


def _runs_in_flight(problem: Problem) -> int:
  return _MAX_ACTIVATIONS // (num_nodes(problem.task.graph) * problem.structure.hidden)
