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
_MIN_ROWS_TO_DROP = 100
# An expert whose training takes this many seconds must lower the blend's loss by this share.
_COSTLY_SECONDS, _COSTLY_GAIN = 0.5, 0.002
_DEAR_SECONDS, _DEAR_GAIN = 3.0, 0.01
_LEAST_LOSS = 0.15  # A share of a smaller loss is not worth waiting for.
_SOLVED_LOSS = 0.02  # Below this, nothing costly is even tried.


class _ExpertFolds(NamedTuple):
  """One expert, on some of the folds. Each list has an item for each of those."""

  expert: Expert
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
    if_isolated: The same without the rows' edges, from the experts that suit such nodes.
    unlabelled: `[experts, sample, classes]`: the same models' opinions of some unlabelled nodes.
    unlabelled_nodes: `[sample]`.
    unlabelled_folds: `[sample]`: whose models gave the opinion.
    nodes: `[rows]`.
    classes: `[rows]`.
    folds: `[rows]`.
    dropped: Those that did not earn their cost, each with its log-probabilities on the first fold.
  """

  experts: list[Expert]
  parameters: list[list[Parameters]]
  log_probs: np.ndarray
  if_isolated: np.ndarray
  unlabelled: np.ndarray
  unlabelled_nodes: np.ndarray
  unlabelled_folds: np.ndarray
  nodes: np.ndarray
  classes: np.ndarray
  folds: np.ndarray
  dropped: list[tuple[Expert, np.ndarray]]

  @property
  def priors(self) -> np.ndarray:
    return np.array([expert.prior for expert in self.experts])

  def joined(self, other: "HeldOut") -> "HeldOut":
    """With further experts' opinions of the same rows."""
    return dataclasses.replace(
      self,
      experts=self.experts + other.experts,
      parameters=self.parameters + other.parameters,
      log_probs=np.concatenate([self.log_probs, other.log_probs]),
      if_isolated=np.concatenate([self.if_isolated, other.if_isolated]),
      unlabelled=np.concatenate([self.unlabelled, other.unlabelled]),
      dropped=[pair for pair in self.dropped if pair[0] not in other.experts],
    )


class _FoldRunner:
  """Trains experts fold by fold, and reports the progress by their estimated cost.

  Attributes:
    nodes: Each fold's.
    unlabelled: For each fold, a sample of the unlabelled nodes.
    results: By the expert's name. An expert that diverged has none.
  """

  def __init__(
    self,
    graph: GraphFeatures,
    holdout: Holdout,
    size: Size,
    seed: int,
    callbacks: Callbacks,
    seconds: float,
  ) -> None:
    self._graph, self._size, self._seed, self._callbacks = graph, size, seed, callbacks
    self._seconds_done, self._seconds = 0.0, seconds
    labels, folds = graph.dataset.labels, range(holdout.num_folds)
    self.nodes = [np.flatnonzero(holdout.folds == fold) for fold in folds]
    self.results: dict[str, _ExpertFolds] = {}
    self._label_sets = [np.where(holdout.folds == fold, -1, labels) for fold in folds]
    unlabelled = np.flatnonzero((labels < 0) & (graph.dataset.kind_of_node == 0))
    sample = np.random.default_rng(seed).permutation(unlabelled)[:_UNLABELLED_SAMPLE]
    self.unlabelled = np.array_split(sample, max(holdout.num_folds, 1))

  def run(self, expert: Expert, end: int) -> bool:
    """Goes on up to a fold. Returns whether the expert is still sound."""
    result = self.results.setdefault(expert.name, _ExpertFolds(expert, [], [], []))
    start = len(result.parameters)
    if not (label_sets := self._label_sets[start:end]):
      return True
    callbacks = self._next_part(expert.cost(self._size) * len(label_sets))
    try:
      result.parameters.extend(expert.fit(self._graph, label_sets, self._seed + start, callbacks))
    except Diverged:
      del self.results[expert.name]
      return False
    for fold in range(start, end):
      nodes = np.append(self.nodes[fold], self.unlabelled[fold])
      output = expert.predict(self._graph, result.parameters[fold], self._label_sets[fold], nodes)
      held_out, unlabelled = np.split(floored_log_probs(output.logits), [len(self.nodes[fold])])
      result.held_out.append(held_out)
      result.unlabelled.append(unlabelled)
    if callbacks.progress:
      callbacks.progress(1, 1)
    return True

  def _next_part(self, seconds: float) -> Callbacks:
    ends = self._seconds_done + np.array([0, seconds])
    self._seconds_done += seconds
    start, end = np.minimum(1000 * ends / self._seconds, 1000).astype(int).tolist()
    return self._callbacks.part(start, end, 1000)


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
  seconds = sum(expert.cost(size) for expert in experts) * max(holdout.num_folds, 1)
  runner = _FoldRunner(graph, holdout, size, seed, callbacks, seconds)
  if holdout.num_folds and len(runner.nodes[0]) >= _MIN_ROWS_TO_DROP:
    experts = _worth_their_cost(experts, runner, labels[runner.nodes[0]], size)
  kept = [
    runner.results[expert.name] for expert in experts if runner.run(expert, holdout.num_folds)
  ]
  if not kept:
    raise InputError(DIVERGED)
  dropped = [result for result in runner.results.values() if result.expert not in experts]
  no_rows = np.zeros((0, graph.num_classes), np.float32)
  nodes = np.concatenate([np.zeros(0, int), *runner.nodes])
  samples = runner.unlabelled[: holdout.num_folds]
  log_probs = np.stack([np.vstack([no_rows, *result.held_out]) for result in kept])
  return HeldOut(
    experts=[result.expert for result in kept],
    parameters=[result.parameters for result in kept],
    log_probs=log_probs,
    if_isolated=_if_isolated(graph, kept, runner.nodes, log_probs),
    unlabelled=np.stack([np.vstack([no_rows, *result.unlabelled]) for result in kept]),
    unlabelled_nodes=np.concatenate([np.zeros(0, int), *samples]),
    unlabelled_folds=np.repeat(np.arange(len(samples)), np.fromiter(map(len, samples), int)),
    nodes=nodes,
    classes=labels[nodes],
    folds=holdout.folds[nodes],
    dropped=[(result.expert, result.held_out[0]) for result in dropped],
  )


def _if_isolated(
  graph: GraphFeatures,
  results: Sequence[_ExpertFolds],
  folds: Sequence[np.ndarray],
  log_probs: np.ndarray,
) -> np.ndarray:
  """`log_probs`, predicted again without edges where that suits an expert and changes anything."""
  log_probs, start = log_probs.copy(), 0
  for fold, nodes in enumerate(folds):
    alone, no_labels = graph.without_edges(nodes), np.full(len(nodes), -1)
    for own, (expert, parameters, *_) in zip(log_probs, results, strict=True):
      if expert.reads_edges and expert.suits_isolated_nodes:
        logits = expert.predict(alone, parameters[fold], no_labels).logits
        own[start : start + len(nodes)] = floored_log_probs(logits)
    start += len(nodes)
  return log_probs


def _worth_their_cost(
  experts: Sequence[Expert], runner: _FoldRunner, classes: np.ndarray, size: Size
) -> list[Expert]:
  """The cheap experts, and those of the others that lower the blend's loss on the first fold."""

  def loss_of(team: Sequence[Expert]) -> float:
    if not team:
      return np.inf
    log_probs = np.stack([runner.results[expert.name].held_out[0] for expert in team])
    priors = np.array([expert.prior for expert in team])
    return fit_blend(log_probs, classes, priors, np.ones(len(team), bool))[1]

  costly = [expert for expert in experts[1:] if expert.cost(size) >= _COSTLY_SECONDS]
  kept = [e for e in experts if e not in costly and runner.run(e, len(runner.nodes))]
  loss = loss_of(kept) if costly else 0
  # The cheapest go first, so that a dear expert has to add something to all of them.
  for expert in sorted(costly, key=lambda expert: expert.cost(size)):
    others, untried = kept, [expert]
    while untried and loss > _SOLVED_LOSS:
      candidate = untried.pop(0)
      share = _DEAR_GAIN if candidate.cost(size) >= _DEAR_SECONDS else _COSTLY_GAIN
      if runner.run(candidate, 1):
        new_loss = loss_of([*others, candidate])
        if loss - new_loss > share * max(new_loss, _LEAST_LOSS):
          kept, loss, untried = [*others, candidate], new_loss, candidate.variants()
  return kept
