"""From calibrated probabilities to the classes that serve a score best."""

from typing import NamedTuple

import numpy as np

_MAX_NODES, _ROUNDS = 20_000, 8
_ACCURACY_SLACK, _HEDGE = 0.01, 0.5


class Decision(NamedTuple):
  """Predicts the class with the highest (probability − threshold) × weight.

  Before that, the probabilities are multiplied by `tilt`, and scaled to sum to 1 again.
  """

  weights: np.ndarray
  thresholds: np.ndarray
  tilt: np.ndarray

  @classmethod
  def most_probable(cls, num_classes: int) -> "Decision":
    return cls(np.ones(num_classes), np.zeros(num_classes), np.ones(num_classes))

  def __call__(self, probabilities: np.ndarray) -> np.ndarray:
    return np.argmax((_tilted(probabilities, self.tilt) - self.thresholds) * self.weights, axis=1)


def fit_decision(probabilities: np.ndarray, score: str, *, shares_are_known: bool) -> Decision:
  """The rule with the best expected score, if these probabilities are right. It needs no labels.

  Args:
    probabilities: Of the nodes to predict, or of a sample of them.
    score: `macro_f1`, `accuracy` or `balanced_accuracy`.
    shares_are_known: Whether the class shares come from a random sample. If so, macro-F1 is served
      only as far as the expected accuracy stays within a point of always guessing the largest
      class. If not, they are the model's own guess, and macro-F1 hedges halfway to equal shares.
  """
  probabilities = probabilities[:: len(probabilities) // _MAX_NODES + 1]
  shares, ones = probabilities.mean(axis=0) + 1e-9, np.ones(probabilities.shape[1])
  if score != "macro_f1":
    return Decision(ones if score == "accuracy" else 1 / shares, 0 * ones, ones)
  if not shares_are_known:
    tilt = shares**-_HEDGE
    return _for_macro_f1(_tilted(probabilities, tilt))._replace(tilt=tilt)
  best = _for_macro_f1(probabilities)
  for strength in np.linspace(1, 0, 21):  # At 0, it predicts the most probable class.
    decision = Decision(best.weights**strength, strength * best.thresholds, ones)
    if _expected_counts(probabilities, decision)[1].sum() >= shares.max() - _ACCURACY_SLACK:
      break
  return decision


def _tilted(probabilities: np.ndarray, tilt: np.ndarray) -> np.ndarray:
  return probabilities * tilt / (probabilities @ tilt)[:, None]


def _for_macro_f1(probabilities: np.ndarray) -> Decision:
  """One more prediction of a class raises its F1 by (2 p − F1) / (its nodes + its predictions).

  Each round follows that gain, halfway, since whole steps overshoot where the signal is weak.
  """
  shares = probabilities.mean(axis=0) + 1e-9
  decision, trials = Decision(1 / (2 * shares), shares / 2, np.ones(len(shares))), []
  for _ in range(_ROUNDS):
    predicted, hits = _expected_counts(probabilities, decision)
    f1 = 2 * hits / (shares + predicted)
    trials.append((f1.mean(), decision))
    weights = np.sqrt(decision.weights / (shares + predicted))
    decision = Decision(weights, (decision.thresholds + f1 / 2) / 2, decision.tilt)
  return max(trials, key=lambda trial: trial[0])[1]


def _expected_counts(
  probabilities: np.ndarray, decision: Decision
) -> tuple[np.ndarray, np.ndarray]:
  """For each class, the share of the nodes that are predicted to be of it, and rightly so."""
  (size, num_classes), chosen = probabilities.shape, decision(probabilities)
  hits = np.bincount(chosen, probabilities[np.arange(size), chosen], num_classes)
  return np.bincount(chosen, minlength=num_classes) / size, hits / size
