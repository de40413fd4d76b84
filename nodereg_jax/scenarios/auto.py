"""`auto` under a protocol: experts train on the training labels and are blended on validation."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from nodereg_jax.graph import to_scipy
from nodereg_jax.methods import auto
from nodereg_jax.training import Progress, Task

Outcome = tuple[np.ndarray | None, dict[str, Any]]  # Logits (None if diverged), and details.


def run_auto(
  features: np.ndarray | sp.csr_array,
  tasks: Sequence[Task],
  seeds: Sequence[int],
  choices: auto.Choices,
  progress: Progress | None,
) -> tuple[list[Outcome], dict[str, Any]]:
  """Each task's outcome, and the portfolio. The tasks share one graph, whose features these are."""
  size, num_classes = features.shape[0], tasks[0].num_classes
  views = auto.make_views(features, sp.csr_array((size, 0)), to_scipy(tasks[0].graph), auto.Basis())
  experts = auto.portfolio(views, np.bincount(tasks[0].train.classes), choices, thorough=True)
  known = [np.full(size, -1) for _ in tasks]
  for classes, task in zip(known, tasks, strict=True):
    classes[task.train.nodes] = task.train.classes
  jobs = [auto.Job(e, *pair) for e in experts for pair in zip(known, seeds, strict=True)]
  trained = auto.train_experts(views, num_classes, jobs, progress)
  outcomes = [
    _blended(views, experts, trained[run :: len(tasks)], known[run], task)
    for run, task in enumerate(tasks)
  ]
  return outcomes, {"experts": [dataclasses.asdict(expert.resolved()) for expert in experts]}


def _blended(
  views: auto.Views, experts: list[auto.Expert], trained: list, known: np.ndarray, task: Task
) -> Outcome:
  assert task.val is not None
  usable = np.array([variables is not None for variables in trained])
  if not any(variables for variables in trained):
    return None, {}
  evidence = np.zeros((len(experts), len(known), task.num_classes), np.float32)
  for index in np.flatnonzero(usable):
    logits, _ = auto.apply_expert(views, experts[index], trained[index], known, task.num_classes)
    evidence[index] = auto.to_evidence(logits)
  priors = np.array([expert.prior for expert in experts])
  blend = auto.fit_blend(evidence[:, task.val.nodes], task.val.classes, priors, usable)
  # All of the log prior is best for accuracy, and none for balanced accuracy; F1 lies between.
  counts = np.bincount(task.val.classes, minlength=task.num_classes)
  logits = blend(evidence) + 0.75 * np.log(counts + 1)
  weights = {expert.name: float(w) for expert, w in zip(experts, blend.weights, strict=True)}
  return (logits - logits.mean(axis=1, keepdims=True)).astype(np.float32), {"blend": weights}
