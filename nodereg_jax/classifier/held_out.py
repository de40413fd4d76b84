"""The held-out predictions that a model keeps, from which thresholds and prediction sets come."""

from typing import NamedTuple

import numpy as np

from nodereg_jax.classifier.ranking import Curve, effective_size

_MAX_CELLS = 2_000_000


class HeldOutLabels(NamedTuple):
  """Labels, and what models that had not seen them made of their nodes.

  Attributes:
    probabilities: `[labels, classes]`.
    classes: `[labels]`.
    weights: `[labels]`: under these, they stand for the unlabelled nodes.
  """

  probabilities: np.ndarray
  classes: np.ndarray
  weights: np.ndarray

  def thinned(self) -> "HeldOutLabels":
    """A random sample that is small enough to store."""
    most = _MAX_CELLS // self.probabilities.shape[1]
    rows = np.sort(np.random.default_rng(0).permutation(len(self.classes))[:most])
    probabilities = self.probabilities[rows].astype(np.float32)
    return HeldOutLabels(probabilities, self.classes[rows].astype(np.int32), self.weights[rows])

  def curve(self, column: int) -> Curve:
    return Curve.of(self.probabilities[:, column], self.classes == column, self.weights)

  def set_thresholds(self, coverage: float) -> tuple[np.ndarray, np.ndarray]:
    """The probability from which each class is in a node's set, and whether it is the class's own.

    This is cross-conformal prediction (Vovk, 2015). Classes with too few labels for a threshold of
    their own share one. It is that of their labels together, or if need be of all labels.
    """
    num_classes = self.probabilities.shape[1]
    own = self.probabilities[np.arange(len(self.classes)), self.classes]
    quantile = lambda rows: _conformal_quantile(own[rows], self.weights[rows], coverage)
    thresholds = np.array([quantile(self.classes == label) for label in range(num_classes)])
    is_own = thresholds > 0
    thresholds[~is_own] = quantile(~is_own[self.classes]) or quantile(slice(None))
    return thresholds, is_own

  def sets(self, probabilities: np.ndarray, chosen: np.ndarray, coverage: float) -> np.ndarray:
    """`[nodes, classes]`. A set is never empty, since it holds the `chosen` class."""
    is_in = probabilities >= self.set_thresholds(coverage)[0]
    is_in[np.arange(len(chosen)), chosen] = True
    return is_in


def _conformal_quantile(probabilities: np.ndarray, weights: np.ndarray, coverage: float) -> float:
  """A further label's probability is at least this, as often as `coverage`. 0 if too few."""
  if not len(weights):
    return 0.0
  order = np.argsort(-probabilities)
  size = effective_size(weights)
  covered = np.cumsum(weights[order]) / weights.sum() * size / (size + 1)
  enough = np.flatnonzero(covered >= coverage - 1e-9)
  return float(probabilities[order[enough[0]]]) if len(enough) else 0.0
