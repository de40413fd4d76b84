"""Scores of held-out predictions, with their uncertainty."""

from typing import Any

import jax
import numpy as np

from nodereg_jax import metrics
from nodereg_jax.classifier.ranking import Curve, effective_size

_RESAMPLES, _MAX_DRAWN_CELLS = (100, 500), 4_000_000
_MAX_RANKED_CELLS = 2_000_000
_PROMISING = 0.15


def confusion(
  classes: np.ndarray, predicted: np.ndarray, num_classes: int, weights: np.ndarray | None = None
) -> np.ndarray:
  cells = np.bincount(classes * num_classes + predicted, weights, num_classes**2)
  return cells.reshape(num_classes, num_classes).astype(np.float32)


def summarize(matrix: np.ndarray) -> dict[str, Any]:
  return {name: value.tolist() for name, value in jax.device_get(_scores(matrix)).items()}


def assess(
  probabilities: np.ndarray,
  predicted: np.ndarray,
  classes: np.ndarray,
  weights: np.ndarray | None = None,
  *,
  information: float = 1.0,
) -> dict[str, Any]:
  """Scores with 95% intervals, beside those of always guessing the most common label.

  Args:
    probabilities: `[labels, classes]`.
    predicted: `[labels]`.
    classes: `[labels]`: the true ones.
    weights: `[labels]`. The confusion matrix is given without them.
    information: What a label is worth, as a share of an independent one.
  """
  size, num_classes = probabilities.shape
  weights = np.ones(size) if weights is None else weights
  counts, matrix = (confusion(classes, predicted, num_classes, own) for own in (None, weights))
  scores, most_common = summarize(matrix), np.full(size, matrix.sum(axis=1).argmax())
  majority = summarize(confusion(classes, most_common, num_classes, weights))
  intervals = _intervals(matrix * information * effective_size(weights) / weights.sum(), scores)
  rows = np.random.default_rng(0).permutation(size)[: _MAX_RANKED_CELLS // num_classes]
  scores["average_precision"] = [
    Curve.of(column, classes[rows] == label, weights[rows]).average_precision
    for label, column in enumerate(probabilities[rows].T)
  ]
  return {
    "labels": size,
    "scores": scores,
    "intervals": intervals,
    "majority": majority,
    "uncorrected": summarize(counts),
    "corrected_for": [],
    "holds": True,
    "confusion": counts.tolist(),
    "mean_confidence": float(np.average(probabilities[np.arange(size), predicted], None, weights)),
  }


def majority_warnings(assessed: dict[str, Any]) -> list[str]:
  """Says so if a score is no better than always guessing the most common class."""
  scores, majority = assessed["scores"], assessed["majority"]
  if majority["balanced_accuracy"] == 1:  # These labels are all of one class.
    return []
  is_clear = lambda name: assessed["intervals"][name][0] > majority[name]
  against = lambda name: f"{scores[name]:.1%} against {majority[name]:.1%}"
  if not is_clear("balanced_accuracy") and not is_clear("accuracy"):
    if scores["balanced_accuracy"] > majority["balanced_accuracy"] + _PROMISING:
      return [
        "These labels are too few to show that the model is better than always guessing the "
        f"majority class, though its balanced accuracy is {against('balanced_accuracy')}."
      ]
    return [
      "The model is no better than always guessing the majority class, as far as these labels can "
      f"show: its accuracy is {against('accuracy')}. Do not rely on its predictions."
    ]
  if scores["accuracy"] <= majority["accuracy"]:
    return [
      f"Accuracy is no better than always guessing the majority class: {against('accuracy')}. The "
      f"model does find the rarer classes: its balanced accuracy is {against('balanced_accuracy')}."
    ]
  return []


def _intervals(matrix: np.ndarray, scores: dict[str, Any]) -> dict[str, Any]:
  """From Dirichlet draws, which unlike a bootstrap do not turn two hits in two into certainty.

  Each class's own scores get half a label right and half a label wrong added. Over many classes
  those would add up to a bias, so the overall scores' draws are centred on the scores again.
  """
  present, rng = matrix.sum(axis=1) > 0, np.random.default_rng(0)
  doubt = np.where(np.eye(len(matrix)), 0.5, 0.5 / (len(matrix) - 1)) * np.outer(present, present)
  resamples = np.clip(_MAX_DRAWN_CELLS // matrix.size, *_RESAMPLES)
  draws = [_scores(rng.gamma(matrix + doubt).astype(np.float32)) for _ in range(resamples)]
  intervals = {}
  for name, value in scores.items():
    low, middle, high = np.quantile([draw[name] for draw in draws], [0.025, 0.5, 0.975], axis=0)
    if np.ndim(value) == 0:
      low, high = np.minimum(low, low + value - middle), np.maximum(high, high + value - middle)
    ends = np.minimum(low, value), np.maximum(high, value)
    intervals[name] = np.clip(ends, 0, 1).tolist()
  return intervals


@jax.jit
def _scores(matrix: jax.Array) -> dict[str, jax.Array]:
  return {
    "accuracy": metrics.accuracy(matrix),
    "balanced_accuracy": metrics.balanced_accuracy(matrix),
    "macro_f1": metrics.macro_f1(matrix),
    "precision": metrics.precision_per_class(matrix),
    "recall": metrics.recall_per_class(matrix),
    "f1": metrics.f1_per_class(matrix),
  }
