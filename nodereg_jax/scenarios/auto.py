"""`auto` under a protocol: experts train on the training labels and are blended on validation."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp

from nodereg_jax.data import Dataset
from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.graph import to_scipy
from nodereg_jax.methods import auto
from nodereg_jax.methods.auto import defence
from nodereg_jax.scenarios.scenario import Outcome
from nodereg_jax.training import Labels, Task, Watch

Outcomes = tuple[list[Outcome], dict[str, Any]]  # One for each seed, and the portfolio.


def run_auto(
  features: np.ndarray | sp.csr_array,
  tasks: Sequence[Task],
  seeds: Sequence[int],
  choices: auto.Choices,
  watch: Watch,
  *,
  prior_power: float,
) -> Outcomes:
  """For tasks that share one graph, whose features these are.

  All of the log prior is best for accuracy, and none for balanced accuracy; F1 lies between.
  """
  kinds = np.full(features.shape[1], FeatureKind.NUMBER)
  views = auto.make_views(features, kinds, to_scipy(tasks[0].graph), auto.Basis())
  experts = auto.portfolio(views, np.bincount(tasks[0].train.classes), choices, thorough=True)
  labels = [(task.train, task.val) for task in tasks if task.val]
  return _train(views, views, experts, labels, tasks[0].num_classes, seeds, prior_power, watch)


def run_auto_under_shift(
  data: Dataset,
  train: Labels,
  val: Labels,
  seeds: Sequence[int],
  choices: auto.Choices,
  watch: Watch,
) -> Outcomes:
  """Trains on the environments that have labels, which come first, and then applies to all."""
  assert data.environments is not None
  size = int(np.isin(data.environments, data.environments[train.nodes]).sum())
  features, kinds = data.features[:size], data.column_kinds
  adjacency, environments = data.adjacency[:size, :size], data.environments[:size]
  known = _known(train, size)
  finding = defence.choose(
    features, kinds, adjacency, environments, known, may_center=choices.target_statistics
  )
  guard, basis = finding.defence, auto.Basis()
  kinds = kinds[guard.kept]
  seen = auto.make_views(guard.apply(features, environments), kinds, adjacency, basis)
  features = guard.apply(data.features, data.environments)
  whole = auto.make_views(features, kinds, data.adjacency, basis)
  experts = auto.portfolio(seen, np.bincount(train.classes), choices, thorough=True)
  experts = [expert for expert in experts if expert.is_portable and "nc_gnn" not in expert.method]
  labels = [(train, val)] * len(seeds)
  outcomes, resolved = _train(seen, whole, experts, labels, data.num_classes, seeds, 1.0, watch)
  columns = {"dropped": ~guard.kept, "centered": guard.centered}
  found = {name: np.flatnonzero(mask).tolist() for name, mask in columns.items()}
  return outcomes, resolved | {
    "defence": found | {"remedy": finding.remedy, "errors": finding.errors}
  }


def _train(
  seen: auto.Views,
  whole: auto.Views,
  experts: list[auto.Expert],
  labels: Sequence[tuple[Labels, Labels]],
  num_classes: int,
  seeds: Sequence[int],
  prior_power: float,
  watch: Watch,
) -> Outcomes:
  known = [_known(train, seen.adjacency.shape[0]) for train, _ in labels]
  jobs = [auto.Job(e, *pair) for e in experts for pair in zip(known, seeds, strict=True)]
  trained = auto.train_experts(seen, num_classes, jobs, watch)
  outcomes = [
    _blended(whole, experts, trained[run :: len(seeds)], *pair, num_classes, prior_power)
    for run, pair in enumerate(labels)
  ]
  return outcomes, {"experts": [dataclasses.asdict(expert.resolved()) for expert in experts]}


def _blended(
  views: auto.Views,
  experts: list[auto.Expert],
  trained: list,
  train: Labels,
  val: Labels,
  num_classes: int,
  prior_power: float,
) -> Outcome:
  usable = np.array([variables is not None for variables in trained])
  if not any(variables for variables in trained):
    return None, {}
  known = _known(train, views.adjacency.shape[0])
  evidence = np.zeros((len(experts), len(known), num_classes), np.float32)
  for index in np.flatnonzero(usable):
    logits, _ = auto.apply_expert(views, experts[index], trained[index], known, num_classes)
    evidence[index] = auto.to_evidence(logits)
  priors = np.array([expert.prior for expert in experts])
  blend = auto.fit_blend(evidence[:, val.nodes], val.classes, priors, usable)
  logits = blend(evidence) + prior_power * np.log(
    np.bincount(val.classes, minlength=num_classes) + 1
  )
  weights = {expert.name: float(w) for expert, w in zip(experts, blend.weights, strict=True)}
  return (logits - logits.mean(axis=1, keepdims=True)).astype(np.float32), {"blend": weights}


def _known(labels: Labels, size: int) -> np.ndarray:
  classes = np.full(size, -1)
  classes[labels.nodes] = labels.classes
  return classes
