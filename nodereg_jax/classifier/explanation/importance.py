"""Permutation importance: the columns and relations that the blend's predictions depend on."""

from typing import Any

import numpy as np
import scipy.sparse as sp
import scipy.special

from nodereg_jax import auto
from nodereg_jax.auto import costs
from nodereg_jax.auto.local import neighborhood
from nodereg_jax.classifier.explanation.costs import CopyCost
from nodereg_jax.classifier.explanation.perturbation import (
  Change,
  Replacement,
  WithoutRelation,
  draw_donors,
  perturbed_logits,
)
from nodereg_jax.classifier.explanation.screening import Screening
from nodereg_jax.data import Dataset

_LISTED = 15
_LEAST_SECONDS, _MOST_SECONDS, _SHARE_OF_FIT = 0.16, 0.8, 0.015
_MIN_COLUMNS, _MAX_COLUMNS = 6, 40
_MIN_NODES, _ENOUGH_NODES, _MAX_TARGETS = 60, 600, 2000
_FANOUT = 10


def describe_importance(fitted: auto.Fitted, seed: int) -> dict[str, Any]:
  """The accuracy that the model expects to lose if a column is shuffled or a relation removed.

  It is measured on a sample of the nodes. If there are too many columns, only those are measured
  whose values go most with the logits.
  """
  ensemble, scored, rng = fitted.model.ensemble, fitted.scored, np.random.default_rng(seed)
  graph = scored.inputs.graph
  dataset, undirected = graph.dataset, graph.edges().undirected
  by_column, relations = dataset.features_by_column(), list(graph.relations)
  described = {"columns": [], "relations": [], "measured": 0, "total": len(by_column)}
  if not by_column and not relations:
    return described

  cost, budget, size = CopyCost.of(ensemble, scored.inputs), _budget(fitted), len(dataset.labels)
  passes = budget / (cost.seconds(size, undirected.nnz, min(size, _MAX_TARGETS)) + cost.per_pass)
  # A network has been compiled for the whole graph already.
  is_whole = cost.compiling and not relations and passes > min(len(by_column), _MIN_COLUMNS) + 1
  if not is_whole:
    budget, least = max(budget - cost.compiling, _LEAST_SECONDS / 2), min(_ENOUGH_NODES, size)
    passes = budget / cost.seconds(least, least * _degree(undirected), least / 4)
  count = int(np.clip(passes - len(relations) - 1, _MIN_COLUMNS, _MAX_COLUMNS))
  columns = list(by_column)
  if len(columns) > count:
    centered = scored.logits - scored.logits.mean(axis=1, keepdims=True)
    strengths = Screening(graph, centered, rng).strengths()
    columns = sorted(columns, key=lambda name: -strengths[by_column[name]].sum())[:count]

  seconds = np.inf if is_whole else budget / (1 + len(columns) + len(relations))
  candidates = np.flatnonzero(dataset.kind_of_node == 0)
  sampler = _TargetSampler(candidates, scored.probabilities.max(axis=1)[candidates], rng)
  nodes, targets, weights = _sample(dataset, undirected, sampler, cost, seconds)
  rows, donors = np.arange(len(nodes)), draw_donors(dataset, nodes, rng)
  changes: list[Change] = [Replacement.drawn(dataset, rows, by_column[c], donors) for c in columns]
  changes += map(WithoutRelation, relations)
  changed = perturbed_logits(ensemble, scored, nodes, targets, changes)
  losses = _expected_losses(scored.logits[targets], changed) @ weights
  return described | {
    "columns": _ranked(columns, losses[: len(columns)]),
    "relations": _ranked(relations, losses[len(columns) :]),
    "measured": len(columns),
  }


class _TargetSampler:
  """Priority sampling that favours the nodes in doubt, since a weak column can turn only those."""

  def __init__(self, nodes: np.ndarray, confidence: np.ndarray, rng: np.random.Generator) -> None:
    doubts = 1 + 1e-6 - confidence
    chances = doubts + doubts.mean()
    priorities = chances / (1 - rng.random(len(nodes)))
    order = np.argsort(-priorities)[: _MAX_TARGETS + 1]
    self._nodes, self._chances = nodes[order], chances[order]
    self._priorities = np.append(priorities[order], 0)

  def draw(self, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Up to so many nodes, and the weights with which they stand for all."""
    count = min(count, _MAX_TARGETS, len(self._nodes))
    weights = np.maximum(self._priorities[count] / self._chances[:count], 1)
    return self._nodes[:count], weights / weights.sum()


def _budget(fitted: auto.Fitted) -> float:
  """In estimated seconds, so that the result does not depend on the machine's load."""
  graph = fitted.graph
  size = costs.Size.of(graph.dataset, graph.num_classes)
  training = size.trainings * sum(expert.cost(size) for expert in fitted.model.ensemble.experts)
  growing = training + costs.fixed_seconds(size, graph.spec.lean) - costs.COMPILE_SECONDS
  return min(_LEAST_SECONDS + _SHARE_OF_FIT * growing, _MOST_SECONDS)


def _sample(
  dataset: Dataset,
  undirected: sp.csr_array,
  sampler: _TargetSampler,
  cost: CopyCost,
  seconds: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
  """A subgraph that takes about so long to predict, the targets within it, and their weights."""
  size, degree = len(dataset.labels), _degree(undirected)
  # Between two kinds of node, it takes two steps to reach one's like.
  nodes_per_target = 1 + min(degree, _FANOUT) * (3 if dataset.kind_of_node.any() else 1.25)
  room = min(max(seconds / (cost.node + cost.entry), _MIN_NODES), size)
  while True:
    # The more of the graph there is room for, the more neighbours the targets share.
    count = room / (1 + (nodes_per_target - 1) * (1 - room / size))
    targets, weights = sampler.draw(int(count) + 1)
    nodes = neighborhood(undirected, targets, int(room))
    needed = cost.seconds(len(nodes), undirected[nodes][:, nodes].nnz, len(targets))
    if needed <= 1.1 * seconds or room <= _MIN_NODES:
      return nodes, targets, weights
    room = max(room * (seconds / needed) ** 0.8, min(_MIN_NODES, size))


def _degree(undirected: sp.csr_array) -> float:
  return undirected.nnz / undirected.shape[0]


def _expected_losses(logits: np.ndarray, changed: np.ndarray) -> np.ndarray:
  """`[changes, targets]`: how much less probable the class is that a change makes the likeliest."""
  probabilities = scipy.special.softmax(logits, axis=1)
  after = probabilities[np.arange(len(logits)), changed.argmax(axis=2)]
  return probabilities.max(axis=1) - after


def _ranked(names: list[str], losses: np.ndarray) -> list[dict[str, Any]]:
  order = np.argsort(-losses, kind="stable")[:_LISTED]
  return [{"name": names[index], "importance": float(losses[index])} for index in order]
