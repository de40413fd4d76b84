"""Drives one group of stacked runs from the host: its stages, chunks and snapshots."""

import collections
import json
import threading
import time
from collections.abc import Callable
from concurrent import futures
from typing import Any

import jax
import numpy as np

from nodereg_jax.training import batching, loop, processes, resuming
from nodereg_jax.training.problem import Problem
from nodereg_jax.training.result import Result, best_stage

# Each chunk allocates its working memory afresh, which costs about half an epoch.
_CHUNK_EPOCHS, _CHUNK_SECONDS = 32, (1.5, 10.0)

Progress = Callable[[int, int], None]  # Epochs done, and in all.


class Monitor:
  """What the threads of one `train` call share."""

  def __init__(self, total: int, progress: Progress | None) -> None:
    self.stopped = threading.Event()
    self.compiling: dict[tuple, threading.Lock] = collections.defaultdict(threading.Lock)
    self._counting = threading.Lock()
    self._done, self._total, self._progress = 0, total, progress

  def count(self, epochs: int) -> None:
    if self.stopped.is_set():
      raise futures.CancelledError
    with self._counting:
      self._done += epochs
      if self._progress:
        self._progress(self._done, self._total)


class Group:
  """Problems that share a compilation. The first `distinct` count; the rest fill it up."""

  def __init__(
    self, problems: list[Problem], distinct: int, monitor: Monitor, snapshots: resuming.Snapshots
  ) -> None:
    self._problems, self._distinct = problems, distinct
    self._monitor, self._snapshots = monitor, snapshots
    self._planned = sum(int(problem.numbers["epochs"]) for problem in problems[:distinct])
    # The processes of a sharded run must take every step together, so the first one decides.
    self._agreed = processes.from_first if problems[0].structure.shard_graph else bytes
    self._stages: list[list[Result]] = [[] for _ in problems]

  def train(self, device: Any) -> list[Result]:
    leaves: list[np.ndarray] = []
    if snapshot := self._agreed(self._snapshots.read()):
      self._stages, leaves = resuming.unpack(snapshot)
    problems, state, resumed = self._problems, None, len(self._stages[0])
    for stage in range(problems[0].method.num_stages):
      if stage:
        problems = [
          _next_stage(p, own[:stage]) for p, own in zip(problems, self._stages, strict=True)
        ]
      if stage < resumed:
        self._monitor.count(self._planned)
        continue
      stack = batching.Stack(problems, device)
      # Threads that arrived together would each compile the same thing.
      with self._monitor.compiling[batching.signature(problems[0]), device]:
        state = stack.call(loop.init) if state is None else stack.call(loop.restart, state)
        if leaves:
          state, leaves = resuming.restored(state, leaves), []
        state = stack.call(loop.advance, state, 0)
      state = self._finish_stage(stack, state)
      self._record(stack, state, stage)
    if state is not None and self._snapshots.is_due(finished=True):
      self._snapshots.write(resuming.pack(self._stages))
    return [best_stage(history) for history in self._stages]

  def _finish_stage(self, stack: batching.Stack, state: Any) -> loop.State:
    chunk, counted, done = 1, 0, False
    while not done:
      start = time.perf_counter()
      state = stack.call(loop.advance, state, chunk)
      epochs, finished = jax.device_get((state.epoch, state.done))
      pace = (time.perf_counter() - start) / chunk
      fitting = np.clip(_CHUNK_EPOCHS * pace, *_CHUNK_SECONDS) / pace
      choice = int(np.clip(fitting, 1, 16 * chunk)), self._snapshots.is_due()
      (chunk, is_due), done = json.loads(self._agreed(json.dumps(choice).encode())), finished.all()
      if is_due and not done:
        self._snapshots.write(resuming.pack(self._stages, processes.to_host(state)))
      reached = self._planned if done else int(np.ravel(epochs)[: self._distinct].sum())
      self._monitor.count(reached - counted)
      counted = reached
    return state

  def _record(self, stack: batching.Stack, state: Any, stage: int) -> None:
    first = self._problems[0]
    if first.structure.batch_size:
      state = stack.call(loop.with_logits, state)
    outcomes = stack.split((state.best, state.epoch, state.diverged))
    for history, (best, epochs, diverged) in zip(self._stages, outcomes, strict=True):
      score = np.nan if first.task.val is None else float(best.score)
      numbers = score, stage, int(best.epoch), int(epochs), bool(diverged)
      history.append(Result(best.variables, best.logits, *numbers))


def _next_stage(problem: Problem, history: list[Result]) -> Problem:
  if history[-1].diverged:
    return problem
  task = problem.method.next_stage(problem.task, [result.logits for result in history])
  return problem.replace(task=task)
