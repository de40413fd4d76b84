"""Cross-validation of the experts: repeated and stratified, or across environments."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from nodereg_jax.methods.auto import Expert, Job, Views, apply_expert, to_evidence, train_experts
from nodereg_jax.methods.auto.defence import environment_folds
from nodereg_jax.training import Watch


@dataclasses.dataclass(frozen=True)
class HeldOut:
  """The experts' opinions of labelled nodes, each from a run that did not see its label.

  Attributes:
    evidence: `[experts, rows, classes]`. A node has one row per repeat.
    nodes: `[rows]`.
    classes: `[rows]`.
    groups: `[rows]`: the node's fold in the first repeat.
    usable: `[experts]`: False for those that diverged.
    folds: Per repeat.
    repeats: Of the whole cross-validation.
  """

  evidence: np.ndarray
  nodes: np.ndarray
  classes: np.ndarray
  groups: np.ndarray
  usable: np.ndarray
  folds: int
  repeats: int


def fold_counts(num_labels: int) -> tuple[int, int]:
  """Folds and repeats. Few labels need the repeats most, and many labels make each fold dear."""
  return 5 if num_labels <= 5000 else 3, 2 if num_labels <= 500 else 1


def assign_folds(classes: np.ndarray, folds: int, rng: np.random.Generator) -> np.ndarray:
  """Each node's fold; -1 if it is unlabelled, or its class's only label, which always trains."""
  is_labelled = classes >= 0
  can_leave = is_labelled & (np.bincount(classes[is_labelled])[classes] > 1)
  nodes = rng.permutation(np.flatnonzero(can_leave))
  assigned = np.full(len(classes), -1)
  assigned[nodes[np.argsort(classes[nodes], kind="stable")]] = np.arange(len(nodes)) % folds
  return assigned


def confined_classes(environments: np.ndarray, classes: np.ndarray) -> np.ndarray:
  """Those whose labels all lie in one fold of environments, and would leave with it."""
  pairs = np.stack([classes, environment_folds(environments, classes)])[:, classes >= 0]
  return np.flatnonzero(np.bincount(np.unique(pairs, axis=1)[0]) == 1)


def folds_across(
  environments: np.ndarray, classes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
  """As `assign_folds`, but by whole environments, except for the confined classes."""
  assigned = environment_folds(environments, classes)
  is_confined = np.isin(classes, confined_classes(environments, classes))
  return np.where(is_confined, assign_folds(classes, assigned.max() + 1, rng), assigned)


def cross_validate(
  views: Views, experts: Sequence[Expert], classes: np.ndarray, seed: int, watch: Watch
) -> HeldOut:
  num_classes, num_labels = classes.max() + 1, int(np.sum(classes >= 0))
  folds, repeats = fold_counts(num_labels)
  rng = np.random.default_rng(seed)
  if views.environments is None:
    assignments = [assign_folds(classes, folds, rng) for _ in range(repeats)]
  else:
    assignments = [folds_across(views.environments, classes, rng)]
    folds, repeats = int(assignments[0].max()) + 1, 1
  masks = [
    assigned == fold for assigned in assignments for fold in range(folds) if fold in assigned
  ]
  hidden = [np.where(mask, -1, classes) for mask in masks]
  jobs = [Job(expert, known, seed + i) for expert in experts for i, known in enumerate(hidden)]
  trained = iter(train_experts(views, num_classes, jobs, watch))

  nodes = np.concatenate([np.zeros(0, int), *map(np.flatnonzero, masks)])
  evidence = np.zeros((len(experts), len(nodes), num_classes), np.float32)
  usable = np.ones(len(experts), bool)
  for index, expert in enumerate(experts):
    start = 0
    for mask, known in zip(masks, hidden, strict=True):
      variables = next(trained)
      if variables is None:
        usable[index] = False
      else:
        logits, _ = apply_expert(views, expert, variables, known, num_classes, mask)
        evidence[index, start : start + len(logits)] = to_evidence(logits)
      start += mask.sum()
  return HeldOut(evidence, nodes, classes[nodes], assignments[0][nodes], usable, folds, repeats)
