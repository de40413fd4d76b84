"""Snapshots of a group of runs, from which it goes on to the same result."""

import functools
import hashlib
import re
import time
from collections.abc import Sequence
from typing import Any

import jax
import jraph
import numpy as np
from flax import serialization

from nodereg_jax.storage import Checkpoints
from nodereg_jax.training import loop
from nodereg_jax.training.combine import parts_of
from nodereg_jax.training.problem import Problem, Run
from nodereg_jax.training.result import Result


class Snapshots:
  """One group's place among the checkpoints, named after all that decides its results."""

  def __init__(
    self, checkpoints: Checkpoints | None, runs: Sequence[Run], problem: Problem
  ) -> None:
    self._problem = problem
    self._checkpoints, self._runs, self._saved = checkpoints, runs, time.monotonic()

  def read(self) -> bytes:
    """The latest snapshot, or nothing."""
    if self._checkpoints is None or self._checkpoints.is_empty():  # Spares hashing the graph.
      return b""
    return self._checkpoints.read(self._name)

  def is_due(self, *, finished: bool = False) -> bool:
    """A short run is worth saving too, at its end, once it is one of many."""
    if self._checkpoints is None:
      return False
    since = self._checkpoints.opened if finished else self._saved
    return time.monotonic() - since >= self._checkpoints.seconds

  def write(self, snapshot: bytes) -> None:
    if self._checkpoints is not None:
      self._checkpoints.write(self._name, snapshot)
    self._saved = time.monotonic()

  def _program(self) -> str:
    """The traced loop, which changes with any edit of a method or model that is not ours."""
    code = (*parts_of(self._problem.method), self._problem.task.selection)
    if all(getattr(own, "__module__", "").startswith("nodereg_jax.") for own in code):
      return ""
    return str(jax.make_jaxpr(lambda p: loop.advance(p, loop.init(p), 1))(self._problem))

  @functools.cached_property
  def _name(self) -> str:
    prepared = self._problem.task.train, self._problem.initial_state
    given = [prepared, *((run.task, run.method, run.seed) for run in self._runs)]
    is_graph = lambda x: isinstance(x, jraph.GraphsTuple)
    # A graph's layouts follow from its fields.
    given = jax.tree.map(lambda x: tuple(x) if is_graph(x) else x, given, is_leaf=is_graph)
    leaves, structure = jax.tree.flatten(given)
    settings = [run.settings for run in self._runs]
    shards = settings[0].shard_graph and jax.device_count()  # It decides the padding.
    text = repr([structure, settings, shards, jax.__version__, self._program()])
    digest = hashlib.sha256(re.sub(r" at 0x\w+", "", text).encode())
    for leaf in map(np.ascontiguousarray, leaves):
      digest.update(repr((leaf.shape, leaf.dtype)).encode())
      digest.update(leaf.data)
    return digest.hexdigest()


def pack(results: Sequence[Sequence[Result]], state: Any = None) -> bytes:
  """Lists of results, and optionally a state of the loop that is on the host."""
  fields = [[vars(result) for result in own] for own in results]
  return serialization.msgpack_serialize({"results": fields, "state": jax.tree.leaves(state)})


def unpack(snapshot: bytes) -> tuple[list[list[Result]], list[np.ndarray]]:
  """The lists of results, and the state's leaves."""
  stored = serialization.msgpack_restore(snapshot)
  return [[Result(**fields) for fields in own] for own in stored["results"]], stored["state"]


def restored(template: Any, leaves: Sequence[np.ndarray]) -> Any:
  """The leaves, in the structure and on the devices of `template`."""

  def placed(like: jax.Array, leaf: np.ndarray) -> jax.Array:
    return jax.make_array_from_callback(like.shape, like.sharding, np.asarray(leaf).__getitem__)

  return jax.tree.map(placed, template, jax.tree.unflatten(jax.tree.structure(template), leaves))
