"""From calibrated probabilities to the classes that serve a score best."""

from typing import NamedTuple

import numpy as np

_MAX_NODES, _ROUNDS = 20_000, 8
_ACCURACY_SLACK = 0.01


class Decision(NamedTuple):
  """Predicts the class with the highest (probability − threshold) × weight."""

  weights: np.ndarray
  thresholds: np.ndarray

  def __call__(self, probabilities: np.ndarray) -> np.ndarray:
    return np.argmax((probabilities - self.thresholds) * self.weights, axis=1)


def most_probable(num_classes: int) -> Decision:
  return Decision(np.ones(num_classes), np.zeros(num_classes))


def fit_decision(probabilities: np.ndarray, score: str, *, beat_majority: bool) -> Decision:
  """The rule with the best expected score, if these probabilities are right. It needs no labels.

  Args:
    probabilities: Of the nodes to predict, or of a sample of them.
    score: `macro_f1`, `accuracy` or `balanced_accuracy`.
    beat_majority: Whether macro-F1 may only be served as far as the expected accuracy stays within
      a point of always guessing the largest class.
  """
  probabilities = probabilities[:: len(probabilities) // _MAX_NODES + 1]
  plain = most_probable(probabilities.shape[1])
  if score == "accuracy" or not len(probabilities):
    return plain
  shares = probabilities.mean(axis=0) + 1e-9
  if score == "balanced_accuracy":
    return Decision(1 / shares, plain.thresholds)
  best = _for_macro_f1(probabilities, shares)
  for strength in np.linspace(1, 0, 21):
    decision = Decision(best.weights**strength, strength * best.thresholds)
    _, hits = _expected_counts(probabilities, decision)
    if not beat_majority or hits.sum() >= shares.max() - _ACCURACY_SLACK:
      break
  return decision


def _for_macro_f1(probabilities: np.ndarray, shares: np.ndarray) -> Decision:
  """One more prediction of a class raises its F1 by (2 p − F1) / (its nodes + its predictions).

  Each round follows that gain, halfway, since whole steps overshoot where the signal is weak.
  """
  decision, trials = Decision(1 / (2 * shares), shares / 2), []
  for _ in range(_ROUNDS):
    predicted, hits = _expected_counts(probabilities, decision)
    f1 = 2 * hits / (shares + predicted)
    trials.append((f1.mean(), decision))
    weights = np.sqrt(decision.weights / (shares + predicted))
    decision = Decision(weights, (decision.thresholds + f1 / 2) / 2)
  return max(trials, key=lambda trial: trial[0])[1]


def _expected_counts(
  probabilities: np.ndarray, decision: Decision
) -> tuple[np.ndarray, np.ndarray]:
  """For each class, the share of the nodes that are predicted to be of it, and rightly so."""
  (size, num_classes), chosen = probabilities.shape, decision(probabilities)
  hits = np.bincount(chosen, probabilities[np.arange(size), chosen], num_classes)
  return np.bincount(chosen, minlength=num_classes) / size, hits / size
