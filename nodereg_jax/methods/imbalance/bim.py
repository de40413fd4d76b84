"""BIM (Zhang et al., 2024): self-training that widens and evens out the classes' reach.

A labelled node's influence on another is their entry of M = P², with P the random walk on A + I.
A class reaches a node when its labels' summed influence passes a threshold. Each stage greedily
pseudo-labels the confident nodes that most raise coverage + balance × entropy of the reach.
"""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import scipy.special

from nodereg_jax.adjacency import row_mean
from nodereg_jax.errors import InputError
from nodereg_jax.graph import num_nodes, to_scipy
from nodereg_jax.methods.common import OWNS_LABELS, hyperparameter
from nodereg_jax.methods.imbalance.bim_reach import Reach
from nodereg_jax.training import Labels, Method, Task


class BIM(Method):
  """Its pseudo-labels keep their class for good, and count as much as the model's confidence."""

  roles = frozenset({OWNS_LABELS})

  stages: int = hyperparameter(6, "Stages after the first.", static=True, at_least=0)
  max_labels: int = hyperparameter(30, "Per class, true plus pseudo.", static=True, at_least=1)
  confidence: float = hyperparameter(0.85, "A candidate's least probability.", above=0, at_most=1)
  influence: float = hyperparameter(5e-5, "The threshold of a class's reach.", at_least=0)
  balance: float = hyperparameter(10.0, "The weight of the reach's entropy.", at_least=0)

  @property
  def num_stages(self) -> int:
    return self.stages + 1

  def prepare(self, task: Task, rng: np.random.Generator) -> Task:
    """Appends a masked slot for every pseudo-label that could ever be added."""
    if task.eval_graph is not None:
      raise InputError("BIM needs to train and evaluate on one graph.")
    labels = task.train.unpadded()
    size = len(labels.nodes) + self.max_labels * task.num_classes
    pool = _unlabelled(task) if task.pool is None else task.pool
    return task.replace(train=labels.padded(size), pool=pool)

  def next_stage(self, task: Task, history: Sequence[np.ndarray]) -> Task:
    # The first stage's opinion counts only until there is another.
    stages = np.asarray(history[1:] or history, np.float64)
    probabilities = scipy.special.softmax(stages, axis=-1).mean(axis=0)
    labels = task.train.unpadded()
    num_true = len(task.train.nodes) - self.max_labels * task.num_classes
    picks = self.select(task, probabilities, num_true)
    nodes = np.append(labels.nodes, picks)
    grown = Labels.of(
      nodes,
      np.append(labels.classes, probabilities[picks].argmax(axis=1)),
      np.append(labels.weights[:num_true], probabilities[nodes[num_true:]].max(axis=1)),
    )
    return task.replace(train=grown.padded(len(task.train.nodes)))

  def select(self, task: Task, probabilities: np.ndarray, num_true: int) -> np.ndarray:
    """The nodes to pseudo-label next, in the order picked.

    Args:
      task: Its training labels are `num_true` true ones, then the earlier pseudo-labels.
      probabilities: `[nodes, classes]`.
      num_true: The number of true labels.
    """
    labels, pool = task.train.unpadded(), np.asarray(task.pool)
    counts = np.bincount(labels.classes, minlength=task.num_classes)
    predicted = probabilities.argmax(axis=1)
    is_open = (probabilities.max(axis=1) >= self.confidence) & (counts < self.max_labels)[predicted]
    is_open[labels.nodes] = False
    candidates = pool[is_open[pool]]
    if not len(candidates):
      return candidates

    sources = np.zeros_like(probabilities)
    np.add.at(sources, (labels.nodes[:num_true], labels.classes[:num_true]), 1)
    sources[labels.nodes[num_true:]] += probabilities[labels.nodes[num_true:]]
    reach = Reach(_walk(task), sources, candidates, probabilities[candidates], self.influence)
    size = len(probabilities) if task.node_mask is None else np.sum(task.node_mask)

    picks = []
    while reach.is_open.any():
      # Row 0 is the state as it is, so a candidate wins only by raising the objective.
      per_class = reach.per_class + np.pad(reach.class_gains, ((1, 0), (0, 0)))
      objective = self._objective(per_class, np.append(0, reach.coverage_gains) / size)
      best = int(np.argmax(np.where(np.append(True, reach.is_open), objective, -np.inf))) - 1
      if best < 0:
        break
      picks.append(candidates[best])
      label = predicted[picks[-1]]
      counts[label] += 1
      if counts[label] >= self.max_labels:
        reach.is_open &= predicted[candidates] != label
      reach.add(best)
    return np.array(picks, int)

  def _objective(self, per_class: np.ndarray, coverage: np.ndarray) -> np.ndarray:
    shares = per_class / np.maximum(per_class.sum(axis=1, keepdims=True), 1)
    entropy = scipy.special.entr(np.where(shares > 0, shares, 1e-7)).sum(axis=1)
    return coverage + float(self.balance) * entropy / np.log(per_class.shape[1])


def _walk(task: Task) -> sp.csr_array:
  """Row-normalised A + I; a node that has a self-loop keeps that one."""
  adjacency = to_scipy(task.graph)
  return row_mean(adjacency + sp.diags_array((adjacency.diagonal() == 0).astype(float)))


def _unlabelled(task: Task) -> np.ndarray:
  size = num_nodes(task.graph)
  is_free = np.ones(size, bool) if task.node_mask is None else np.array(task.node_mask)
  for labels in filter(None, (task.train, task.val)):
    is_free[labels.unpadded().nodes] = False
  return np.flatnonzero(is_free)
