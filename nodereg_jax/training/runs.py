"""`train`: many runs, spread over threads, devices and processes."""

import dataclasses
import queue
from collections.abc import Sequence
from concurrent import futures
from typing import Any, NamedTuple, Self

import jax

from nodereg_jax.graph import num_nodes
from nodereg_jax.storage import Checkpoints
from nodereg_jax.training import batching, processes, resuming
from nodereg_jax.training.group import Group, Monitor, Progress
from nodereg_jax.training.problem import Run, to_problems
from nodereg_jax.training.result import Result


class Callbacks(NamedTuple):
  """The arguments of `train` that change no result, as outer layers hand them down."""

  progress: Progress | None = None
  checkpoints: Checkpoints | None = None

  def part(self, start: int, end: int, whole: int) -> Self:
    """For work that takes the progress from `start` to `end` out of `whole`."""
    if (outer := self.progress) is None:
      return self
    own = lambda done, total: outer(100 * start + 100 * (end - start) * done // total, 100 * whole)
    return self._replace(progress=own)


def train(
  runs: Sequence[Run],
  *,
  progress: Progress | None = None,
  checkpoints: Checkpoints | None = None,
  stack: int | None = None,
) -> list[Result]:
  """Trains every run, compiling once for all that differ only in numbers.

  The runs spread over all devices. Under `jax.distributed`, every process makes the same call and
  gets all the results.

  Args:
    runs: In any mixture.
    progress: Called between chunks, from any thread.
    checkpoints: Where to keep snapshots, from which the same call resumes after a kill.
    stack: How many runs to `vmap` together. Default: what is fastest on this device.
  """
  if not runs:
    return []
  problems = to_problems(runs)
  shares, workers = batching.plan(problems, stack)
  groups = shares[jax.process_index() % len(shares)]
  planned = lambda i: int(problems[i].numbers["epochs"]) * problems[i].method.num_stages
  monitor = Monitor(sum(planned(i) for group in groups for i in set(group)), progress)
  checkpoints = checkpoints if processes.is_first() else None

  def make_group(indices: list[int]) -> Group:
    snapshots = resuming.Snapshots(checkpoints, [runs[i] for i in indices], problems[indices[0]])
    return Group([problems[i] for i in indices], len(set(indices)), monitor, snapshots)

  finished = [_on_workers(groups, make_group, workers, monitor)]
  if shares[1:]:
    finished = [resuming.unpack(own)[0] for own in processes.from_all(resuming.pack(finished[0]))]
  results = {
    index: result
    for share, own in zip(shares, finished, strict=True)
    for group, outcomes in zip(share, own, strict=True)
    for index, result in zip(group, outcomes, strict=True)
  }
  return [_unpadded(results[index], run) for index, run in enumerate(runs)]


def _on_workers(
  groups: list[list[int]], make_group: Any, workers: list[Any], monitor: Monitor
) -> list[list[Result]]:
  """Each worker is a thread that has a device to itself, or None for the default one."""
  idle: queue.SimpleQueue = queue.SimpleQueue()
  for device in workers:
    idle.put(device)

  def work(indices: list[int]) -> list[Result]:
    device = idle.get()
    try:
      return make_group(indices).train(device)
    finally:
      idle.put(device)

  pool = futures.ThreadPoolExecutor(len(workers))
  try:
    jobs = [pool.submit(work, indices) for indices in groups]
    for job in futures.as_completed(jobs):
      job.result()
  finally:  # After Ctrl-C or an error, the other threads stop at the end of their chunk.
    monitor.stopped.set()
    pool.shutdown(wait=False, cancel_futures=True)
  return [job.result() for job in jobs]


def _unpadded(result: Result, run: Run) -> Result:
  return dataclasses.replace(result, logits=result.logits[: num_nodes(run.task.evaluated_graph)])
