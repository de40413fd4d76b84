"""Drives the loop from the host: many runs, their stages, progress and interruption."""

import collections
import dataclasses
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

import jax
import numpy as np

from nodereg_jax.training import batching, loop
from nodereg_jax.training.method import Named
from nodereg_jax.training.problem import Problem, Run, to_problems

_CHUNK_SECONDS = 1.5  # Each chunk allocates its working memory afresh.

Progress = Callable[[int, int], None]  # Epochs done, and in all.


@dataclasses.dataclass(frozen=True)
class Result:
  """The best epoch of a run's best stage.

  Attributes:
    variables: For `Model.apply`.
    logits: `[nodes, classes]` on the evaluation graph, after `Method.predict`.
    score: The validation score; NaN without validation labels.
    stage: From 0.
    epoch: The number of updates in that stage up to the selected weights.
    epochs_trained: Over all stages.
    diverged: Whether the loss or the logits stopped being finite. The rest is then the best
      before that, if `epoch` is above 0.
  """

  variables: Named
  logits: np.ndarray
  score: float
  stage: int
  epoch: int
  epochs_trained: int
  diverged: bool


def train(
  runs: Sequence[Run], *, progress: Progress | None = None, stack: int | None = None
) -> list[Result]:
  """Trains every run, compiling once for all that differ only in numbers.

  Args:
    runs: In any mixture.
    progress: Called between chunks, from any thread.
    stack: How many runs to `vmap` together. Default: what is fastest on this device.
  """
  if not runs:
    return []
  problems = to_problems(runs)
  groups, threads = batching.plan(problems, stack)
  monitor = _Monitor(sum(map(_epochs_planned, problems)), progress)
  pool = futures.ThreadPoolExecutor(threads)
  try:
    jobs = {
      pool.submit(_train_group, [problems[i] for i in group], len(set(group)), monitor): group
      for group in groups
    }
    results: dict[int, Result] = {}
    for job in futures.as_completed(jobs):
      results.update(zip(jobs[job], job.result(), strict=True))
  finally:  # After Ctrl-C or an error, the other threads stop at the end of their chunk.
    monitor.stopped.set()
    pool.shutdown(wait=False, cancel_futures=True)
  return [results[index] for index in range(len(runs))]


class _Monitor:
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


def _train_group(problems: list[Problem], distinct: int, monitor: _Monitor) -> list[Result]:
  stages: list[list[Result]] = [[] for _ in problems]
  state: Any = None
  for stage in range(problems[0].method.num_stages):
    if stage:
      problems = [_next_stage(*pair) for pair in zip(problems, stages, strict=True)]
    stack = batching.Stack(problems)
    # Threads that arrived together would each compile the same thing.
    with monitor.compiling[batching.signature(problems[0])]:
      state = stack.call(loop.restart, state) if stage else stack.call(loop.init)
      state = stack.call(loop.advance, state, 0)
    planned = sum(int(problem.numbers["epochs"]) for problem in problems[:distinct])
    state = _finish_stage(stack, state, distinct, planned, monitor)
    outcomes = stack.split((state.best, state.epoch, state.diverged))
    for problem, history, (best, epochs, diverged) in zip(problems, stages, outcomes, strict=True):
      variables = {"params": best.params["model"], **best.statistics}
      score = np.nan if problem.task.val is None else float(best.score)
      history.append(
        Result(variables, best.logits, score, stage, int(best.epoch), int(epochs), bool(diverged))
      )
  return [_best_stage(history) for history in stages]


def _finish_stage(
  stack: batching.Stack, state: loop.State, distinct: int, planned: int, monitor: _Monitor
) -> loop.State:
  chunk, counted, done = 1, 0, False
  while not done:
    start = time.perf_counter()
    state = stack.call(loop.advance, state, chunk)
    epochs, finished = jax.device_get((state.epoch, state.done))
    fitting = chunk * _CHUNK_SECONDS / (time.perf_counter() - start)
    chunk, done = int(np.clip(fitting, 1, 16 * chunk)), bool(finished.all())
    reached = planned if done else int(np.ravel(epochs)[:distinct].sum())
    monitor.count(reached - counted)
    counted = reached
  return state


def _next_stage(problem: Problem, history: list[Result]) -> Problem:
  if history[-1].diverged:
    return problem
  task = problem.method.next_stage(problem.task, [result.logits for result in history])
  return problem.replace(task=task)


def _best_stage(history: list[Result]) -> Result:
  scores = [result.score for result in history]
  best = history[-1] if np.isnan(scores[0]) else history[int(np.argmax(scores))]
  epochs = sum(result.epochs_trained for result in history)
  return dataclasses.replace(best, epochs_trained=epochs, diverged=history[-1].diverged)


def _epochs_planned(problem: Problem) -> int:
  return int(problem.numbers["epochs"]) * problem.method.num_stages
