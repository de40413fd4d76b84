"""The held-out predictions that a model keeps, from which thresholds and prediction sets come."""

from typing import NamedTuple

import numpy as np

from nodereg_jax.classifier.ranking import Curve, effective_size

_MAX_CELLS, _MAX_EXCESS = 2_000_000, 0.15


class HeldOutLabels(NamedTuple):
  """Labels, and what models that had not seen them made of their nodes.

  Attributes:
    probabilities: `[labels, classes]`.
    classes: `[labels]`.
    weights: `[labels]`: under these, they stand for the unlabelled nodes.
    is_unusual: `[labels]`: as in `auto.Prediction`.
    holds: Whether they can stand for the training graph's unlabelled nodes at all.
  """

  probabilities: np.ndarray
  classes: np.ndarray
  weights: np.ndarray
  is_unusual: np.ndarray
  holds: bool = True

  def thinned(self) -> "HeldOutLabels":
    """A random sample that is small enough to store."""
    most = _MAX_CELLS // self.probabilities.shape[1]
    rows = np.sort(np.random.default_rng(0).permutation(len(self.classes))[:most])
    return self._replace(
      probabilities=self.probabilities[rows].astype(np.float32),
      classes=self.classes[rows].astype(np.int32),
      weights=self.weights[rows],
      is_unusual=self.is_unusual[rows],
    )

  def stand_for(self, is_unusual: np.ndarray) -> bool:
    """Whether they back promises about some nodes, of which these are unusual."""
    excess = is_unusual.sum() - len(is_unusual) * np.average(self.is_unusual, None, self.weights)
    return bool(self.holds and excess <= _MAX_EXCESS * len(is_unusual))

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


def expected_set_thresholds(probabilities: np.ndarray, coverage: float) -> np.ndarray:
  """Those that would cover each class, if some nodes' probabilities were right."""
  ordered = -np.sort(-probabilities, axis=0)
  is_enough = np.cumsum(ordered, axis=0) >= coverage * ordered.sum(axis=0)
  return np.take_along_axis(ordered, is_enough.argmax(axis=0)[None], axis=0)[0]


def _conformal_quantile(probabilities: np.ndarray, weights: np.ndarray, coverage: float) -> float:
  """A further label's probability is at least this, as often as `coverage`. 0 if too few."""
  if not len(weights):
    return 0.0
  order = np.argsort(-probabilities)
  size = effective_size(weights)
  covered = np.cumsum(weights[order]) / weights.sum() * size / (size + 1)
  enough = np.flatnonzero(covered >= coverage - 1e-9)
  return float(probabilities[order[enough[0]]]) if len(enough) else 0.0
