"""Ways of holding labels out: stratified folds, whole environments, or a given validation set.

A label of -1 means unlabelled.
"""

from typing import NamedTuple

import numpy as np

_MAX_FOLDS = 5


class Holdout(NamedTuple):
  """Which labels judge the experts.

  Attributes:
    folds: Each node's fold, from 0, or -1 if it is never held out.
    is_validation_set: Whether there is one fold, which the final model does not train on either,
      and which stands for the nodes to predict.
    information: What a label is worth, as a share of an independent one. Copies are worth less.
    is_by_component: Whether whole components are held out, to stand for those without labels.
  """

  folds: np.ndarray
  is_validation_set: bool = False
  information: float = 1.0
  is_by_component: bool = False

  @property
  def num_folds(self) -> int:
    return int(self.folds.max()) + 1


def fold_count(num_labels: int) -> int:
  """Many labels make each fold dear."""
  return _MAX_FOLDS if num_labels <= 1000 else 4


def stratified_folds(labels: np.ndarray, seed: int, count: int | None = None) -> Holdout:
  """A class's only label is in no fold, so that it always trains."""
  is_labelled = labels >= 0
  can_leave = is_labelled & (np.bincount(labels[is_labelled])[labels] > 1)
  nodes = np.random.default_rng(seed).permutation(np.flatnonzero(can_leave))
  nodes, folds = nodes[np.argsort(labels[nodes], kind="stable")], np.full(len(labels), -1)
  folds[nodes] = np.arange(len(nodes)) % (count or fold_count(int(is_labelled.sum())))
  return Holdout(folds)


def keeping_together(holdout: Holdout, groups: np.ndarray, labels: np.ndarray) -> Holdout:
  """Moves each group's labels into one fold: of the ones that they are in, the smallest.

  A class whose labels would all be in one fold is in none, so that it always trains.
  """
  folds, nodes = holdout.folds.copy(), np.flatnonzero(holdout.folds >= 0)
  nodes = nodes[np.bincount(groups[nodes], minlength=1)[groups[nodes]] > 1]
  if not len(nodes):
    return holdout
  nodes = nodes[np.argsort(groups[nodes], kind="stable")]
  counts = np.zeros((holdout.num_folds, labels.max() + 1), int)
  is_settled = (folds >= 0) & ~np.isin(np.arange(len(folds)), nodes)
  np.add.at(counts, (folds[is_settled], labels[is_settled]), 1)
  for members in np.split(nodes, np.flatnonzero(np.diff(groups[nodes])) + 1):
    options, classes = np.unique(folds[members]), labels[members]
    folds[members] = fold = options[counts[options][:, classes].sum(axis=1).argmin()]
    np.add.at(counts[fold], classes, 1)
  folds[np.isin(labels, np.flatnonzero(np.count_nonzero(counts, axis=0) == 1))] = -1
  folds[folds >= 0] = np.unique(folds[folds >= 0], return_inverse=True)[1]  # None stays empty.
  return Holdout(folds)


def by_environment(environments: np.ndarray, labels: np.ndarray, seed: int) -> Holdout:
  """Folds of whole environments. The labels of the `confined_classes` are spread at random."""
  folds = environment_folds(environments, labels)
  is_confined = np.isin(labels, confined_classes(environments, labels))
  spread = stratified_folds(labels, seed, folds.max() + 1).folds
  folds = np.where(is_confined, spread, folds)
  folds[folds >= 0] = np.unique(folds[folds >= 0], return_inverse=True)[1]  # None stays empty.
  return Holdout(folds)


def validation_set(size: int, nodes: np.ndarray) -> Holdout:
  return Holdout(np.where(np.isin(np.arange(size), nodes), 0, -1), is_validation_set=True)


def environment_folds(environments: np.ndarray, labels: np.ndarray) -> np.ndarray:
  """Each labelled node's fold, or -1. Environments go, largest first, to the smallest fold."""
  sizes = np.bincount(environments, labels >= 0)
  totals, fold_of = np.zeros(_MAX_FOLDS), np.zeros(len(sizes), int)
  for environment in np.argsort(-sizes, kind="stable"):
    fold_of[environment] = totals.argmin()
    totals[fold_of[environment]] += sizes[environment]
  return np.where(labels >= 0, fold_of[environments], -1)


def confined_classes(environments: np.ndarray, labels: np.ndarray) -> np.ndarray:
  """Those whose labels all lie in one fold of environments, and would leave with it."""
  pairs = np.stack([labels, environment_folds(environments, labels)])[:, labels >= 0]
  return np.flatnonzero(np.bincount(np.unique(pairs, axis=1)[0]) == 1)


def stratified_sample(classes: np.ndarray, most: int) -> np.ndarray:
  """At most `most` positions, ascending; only the largest classes lose any."""
  if len(classes) <= most:
    return np.arange(len(classes))
  order = np.random.default_rng(0).permutation(len(classes))
  order = order[np.argsort(classes[order], kind="stable")]
  rank = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
  return np.sort(order[np.argsort(rank, kind="stable")[:most]])


def labelled_sample(labels: np.ndarray, most: int) -> np.ndarray:
  """A `stratified_sample` of the labelled nodes."""
  nodes = np.flatnonzero(labels >= 0)
  return nodes[stratified_sample(labels[nodes], most)]
