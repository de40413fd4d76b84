"""What the graph adds over the same learner without edges, on the same held-out labels."""

from typing import Any

import numpy as np

from nodereg_jax import auto
from nodereg_jax.auto.situations import Situation
from nodereg_jax.classifier import scores
from nodereg_jax.classifier.ranking import Curve
from nodereg_jax.classifier.trust import Validation

_RESAMPLES, _MAX_ROWS = 100, 5000
_LEAST_GAIN = 0.005


def describe_graph_gain(
  fitted: auto.Fitted, validation: Validation, positive: int | None
) -> dict[str, Any] | None:
  """By average precision if a class is sought, and otherwise by the score that is optimised.

  None if there are no edges or no held-out labels, or if a named method was the only expert.
  """
  if len(fitted.model.ensemble.blends) <= Situation.ISOLATED or validation.assessed is None:
    return None
  without, labels = auto.held_out_predictions(fitted, use_edges=False), validation.labels
  sides = (labels.probabilities, validation.predicted), (without.probabilities, without.classes)

  def score(side: tuple[np.ndarray, np.ndarray], rows: np.ndarray, weights: np.ndarray) -> float:
    (probabilities, predicted), classes = side, labels.classes[rows]
    if positive is not None:
      return Curve.of(probabilities[rows, positive], classes == positive, weights).average_precision
    matrix = scores.confusion(classes, predicted[rows], probabilities.shape[1], weights)
    return scores.summarize(matrix)[name]

  name, size = fitted.score if positive is None else "average_precision", len(labels.classes)
  with_edges, without_edges = (score(side, np.arange(size), labels.weights) for side in sides)
  rng, gains = np.random.default_rng(0), []
  rows = rng.permutation(size)[:_MAX_ROWS]
  for _ in range(_RESAMPLES):  # A paired Bayesian bootstrap.
    weights = labels.weights[rows] * rng.exponential(size=len(rows))
    gains.append(score(sides[0], rows, weights) - score(sides[1], rows, weights))
  gain = with_edges - without_edges
  margin = 1.96 * np.std(gains) * (len(rows) / size / fitted.holdout.information) ** 0.5
  return {
    "score": name,
    "with_edges": with_edges,
    "without_edges": without_edges,
    "interval": [float(gain - margin), float(gain + margin)],
    "helps": bool(gain > max(margin, _LEAST_GAIN)),
  }
