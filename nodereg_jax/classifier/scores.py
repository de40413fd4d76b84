"""Scores of held-out predictions, with their uncertainty."""

from typing import Any

import jax
import numpy as np

from nodereg_jax import metrics
from nodereg_jax.classifier.model import chosen_probabilities

_RESAMPLES, _MAX_DRAWN_CELLS = (100, 500), 4_000_000


def confusion(classes: np.ndarray, predicted: np.ndarray, num_classes: int) -> np.ndarray:
  cells = np.bincount(classes * num_classes + predicted, minlength=num_classes**2)
  return cells.reshape(num_classes, num_classes).astype(np.float32)


def summarize(matrix: np.ndarray) -> dict[str, Any]:
  return {name: value.tolist() for name, value in jax.device_get(_scores(matrix)).items()}


def assess(probabilities: np.ndarray, predicted: np.ndarray, classes: np.ndarray) -> dict[str, Any]:
  """Scores with 95% intervals, beside those of always guessing the most common label."""
  num_classes = probabilities.shape[1]
  matrix = confusion(classes, predicted, num_classes)
  majority = np.full(len(classes), np.bincount(classes).argmax())
  # Dirichlet draws, with half a label right and half a label wrong added to each class: unlike a
  # bootstrap, they do not turn two hits out of two into certainty.
  present = matrix.sum(axis=1) > 0
  doubt = np.where(np.eye(num_classes), 0.5, 0.5 / (num_classes - 1)) * np.outer(present, present)
  rng, scores = np.random.default_rng(0), summarize(matrix)
  resamples = np.clip(_MAX_DRAWN_CELLS // matrix.size, *_RESAMPLES)
  draws = [summarize(rng.gamma(matrix + doubt).astype(np.float32)) for _ in range(resamples)]
  intervals = {}
  for name, value in scores.items():
    low, high = np.quantile([draw[name] for draw in draws], [0.025, 0.975], axis=0)
    intervals[name] = [np.minimum(low, value).tolist(), np.maximum(high, value).tolist()]
  return {
    "scores": scores,
    "intervals": intervals,
    "majority": summarize(confusion(classes, majority, num_classes)),
    "confusion": matrix.tolist(),
    "mean_confidence": float(chosen_probabilities(probabilities, predicted).mean()),
  }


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
