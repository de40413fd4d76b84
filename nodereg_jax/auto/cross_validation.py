"""Held-out predictions of the experts. Costly ones go on only if the first fold shows a gain."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nodereg_jax.auto.blend import fit_blend, floored_log_probs
from nodereg_jax.auto.costs import Size
from nodereg_jax.auto.experts import Expert, Parameters
from nodereg_jax.auto.experts.base import Diverged
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.holdout import Holdout
from nodereg_jax.errors import InputError
from nodereg_jax.training import Callbacks

DIVERGED = "Training diverged. Try a lower --learning_rate."
_UNLABELLED_SAMPLE = 2000
_MIN_ROWS_TO_DROP, _VARIANT_GAIN = 100, 0.005
# An expert whose training takes this many seconds must lower the blend's loss by this share.
_REQUIRED_GAINS = ((4.0, 0.01), (0.5, 0.002))


class Trial(NamedTuple):
  """One expert, on some of the folds. Each list has an item for each of those."""

  parameters: list[Parameters]
  held_out: list[np.ndarray]
  unlabelled: list[np.ndarray]


@dataclasses.dataclass(frozen=True)
class HeldOut:
  """The experts' opinions of labelled nodes, each from a model that did not see its label.

  Attributes:
    experts: Those that went through every fold.
    parameters: For each of them, each fold's.
    log_probs: `[experts, rows, classes]`.
    unlabelled: `[experts, sample, classes]`: the same models' opinions of some unlabelled nodes.
    nodes: `[rows]`.
    classes: `[rows]`.
    folds: `[rows]`.
    dropped: The other experts, each with its log-probabilities on the first fold. None diverged.
  """

  experts: list[Expert]
  parameters: list[list[Parameters]]
  log_probs: np.ndarray
  unlabelled: np.ndarray
  nodes: np.ndarray
  classes: np.ndarray
  folds: np.ndarray
  dropped: list[tuple[Expert, np.ndarray]]

  @property
  def priors(self) -> np.ndarray:
    return np.array([expert.prior for expert in self.experts])


class _Folds:
  """Trains an expert on some folds, and reports the progress by estimated cost."""

  def __init__(
    self, graph: GraphFeatures, holdout: Holdout, seed: int, callbacks: Callbacks, total: float
  ) -> None:
    self._graph, self._seed, self._callbacks = graph, seed, callbacks
    self._done, self._total = 0.0, total
    labels, self.count = graph.dataset.labels, holdout.count
    self.nodes = [np.flatnonzero(holdout.folds == fold) for fold in range(self.count)]
    self._label_sets = [np.where(holdout.folds == fold, -1, labels) for fold in range(self.count)]
    unlabelled = np.flatnonzero((labels < 0) & (graph.dataset.kind_of_node == 0))
    sample = np.random.default_rng(seed).permutation(unlabelled)[:_UNLABELLED_SAMPLE]
    self._unlabelled = np.array_split(sample, max(self.count, 1))

  def run(self, expert: Expert, folds: range, cost: float) -> Trial:
    label_sets, trial = [self._label_sets[fold] for fold in folds], Trial([], [], [])
    start, self._done = self._done, self._done + cost * len(folds)
    span = (min(int(1000 * seconds / self._total), 1000) for seconds in (start, self._done))
    callbacks = self._callbacks.part(next(span), next(span), 1000)
    if label_sets:
      trial.parameters.extend(expert.fit(self._graph, label_sets, self._seed + folds[0], callbacks))
    for fold, labels, parameters in zip(folds, label_sets, trial.parameters, strict=True):
      nodes = np.append(self.nodes[fold], self._unlabelled[fold])
      logits = expert.predict(self._graph, parameters, labels, nodes).logits
      held_out, unlabelled = np.split(floored_log_probs(logits), [len(self.nodes[fold])])
      trial.held_out.append(held_out)
      trial.unlabelled.append(unlabelled)
    if callbacks.progress:
      callbacks.progress(1, 1)
    return trial


def cross_validate(
  graph: GraphFeatures,
  experts: Sequence[Expert],
  labels: np.ndarray,
  holdout: Holdout,
  size: Size,
  seed: int,
  callbacks: Callbacks,
) -> HeldOut:
  """The first expert is never dropped, and one that diverges is left out.

  `labels` are the graph's own and those of a validation set, which only judge.
  """
  total = sum(expert.cost(size) for expert in experts) * max(holdout.count, 1)
  folds = _Folds(graph, holdout, seed, callbacks, total)
  can_drop = folds.count > 0 and len(folds.nodes[0]) >= _MIN_ROWS_TO_DROP
  by_name = {expert.name: expert for expert in experts}
  trials: dict[str, Trial] = {}

  def extend(expert: Expert, end: int) -> None:
    earlier = trials.pop(expert.name, Trial([], [], []))
    try:
      later = folds.run(expert, range(len(earlier.held_out), end), expert.cost(size))
    except Diverged:
      return
    trials[expert.name] = Trial(*(a + b for a, b in zip(earlier, later, strict=True)))

  def loss_of(names: Sequence[str]) -> float:
    log_probs = np.stack([trials[name].held_out[0] for name in names])
    priors = np.array([by_name[name].prior for name in names])
    return fit_blend(log_probs, labels[folds.nodes[0]], priors, np.ones(len(names), bool))[1]

  required = {e.name: _required_gain(e.cost(size)) for e in experts[1:] if can_drop}
  for expert in experts:
    extend(expert, 1 if required.get(expert.name) else folds.count)
  kept = list(trials)
  # The dearest go first, so that a cheap expert never gives way to a costly twin.
  for name in sorted(kept, key=lambda name: -by_name[name].cost(size)):
    if required.get(name) and kept[1:]:
      others = [other for other in kept if other != name]
      kept = kept if loss_of(kept) < (1 - required[name]) * loss_of(others) else others
  for index, name in enumerate(kept if can_drop else ()):
    untried = by_name[name].variants()
    while untried:
      variant = untried.pop(0)
      by_name[variant.name] = variant
      extend(variant, 1)
      swapped = [*kept[:index], variant.name, *kept[index + 1 :]]
      if variant.name in trials and loss_of(swapped) < (1 - _VARIANT_GAIN) * loss_of(kept):
        kept, untried = swapped, variant.variants()
  for name in kept:
    extend(by_name[name], folds.count)

  if not (kept := [name for name in kept if name in trials]):
    raise InputError(DIVERGED)
  no_rows = np.zeros((0, graph.num_classes), np.float32)
  nodes = np.concatenate([np.zeros(0, int), *folds.nodes])
  return HeldOut(
    experts=[by_name[name] for name in kept],
    parameters=[trials[name].parameters for name in kept],
    log_probs=np.stack([np.vstack([no_rows, *trials[name].held_out]) for name in kept]),
    unlabelled=np.stack([np.vstack([no_rows, *trials[name].unlabelled]) for name in kept]),
    nodes=nodes,
    classes=labels[nodes],
    folds=holdout.folds[nodes],
    dropped=[(by_name[name], own.held_out[0]) for name, own in trials.items() if name not in kept],
  )


def _required_gain(seconds: float) -> float:
  return next((gain for least, gain in _REQUIRED_GAINS if seconds >= least), 0.0)
