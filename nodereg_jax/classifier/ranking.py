"""Ranking nodes by one class's probability: precision against recall, and thresholds."""

from typing import NamedTuple, Self

import numpy as np
import scipy.special

ASSURANCE = 0.9  # How often a threshold keeps its promise.
_TAIL = (1 - ASSURANCE) / 2  # Half of the risk is left for choosing the threshold, and for luck.


class Threshold(NamedTuple):
  """What held-out labels say of the nodes with at least this probability.

  Attributes:
    probability: The threshold.
    precision: The share of those nodes that are of the class.
    precision_interval: A 90% interval.
    recall: The share of the class that is among those nodes.
    recall_interval: A 90% interval.
  """

  probability: float
  precision: float
  precision_interval: tuple[float, float]
  recall: float
  recall_interval: tuple[float, float]


class Curve(NamedTuple):
  """The precision–recall curve. Each field has a value for each distinct probability, falling.

  Attributes:
    thresholds: Those probabilities.
    precision: Among the labels with at least that probability.
    recall: Likewise.
    flagged: The effective number of those labels.
    members: The effective number of the class's labels, throughout.
  """

  thresholds: np.ndarray
  precision: np.ndarray
  recall: np.ndarray
  flagged: np.ndarray
  members: float

  @classmethod
  def of(cls, probabilities: np.ndarray, is_member: np.ndarray, weights: np.ndarray) -> Self:
    order = np.argsort(-probabilities, kind="stable")
    ranked, is_member, weights = probabilities[order], is_member[order], weights[order]
    ends = np.append(np.flatnonzero(np.diff(ranked)), len(ranked) - 1)
    hits, total, squares = (np.cumsum(x)[ends] for x in (weights * is_member, weights, weights**2))
    recall, members = hits / max(hits[-1], 1e-30), effective_size(weights[is_member])
    return cls(ranked[ends], hits / total, recall, total**2 / squares, members)

  @classmethod
  def expected(cls, probabilities: np.ndarray) -> Self:
    """For nodes without labels, if their probabilities are right."""
    is_member, weights = (
      np.repeat([True, False], len(probabilities)),
      [probabilities, 1 - probabilities],
    )
    return cls.of(np.tile(probabilities, 2), is_member, np.concatenate(weights))

  @property
  def average_precision(self) -> float:
    return float(np.diff(self.recall, prepend=0) @ self.precision)

  def for_precision(self, wanted: float) -> Threshold | None:
    """The lowest threshold whose interval lies above that precision, if there is any."""
    assured = np.flatnonzero(_interval(self.precision, self.flagged)[0] >= wanted)
    return self._at(assured[-1]) if len(assured) else None

  def for_recall(self, wanted: float) -> Threshold | None:
    """The highest threshold whose interval lies above that recall, if there is any."""
    assured = np.flatnonzero(_interval(self.recall, self.members)[0] >= wanted)
    return self._at(assured[0]) if len(assured) else None

  def reaching(self, name: str, wanted: float) -> Threshold | None:
    """As `for_precision` or `for_recall`, by `name`, but without a margin."""
    reached = np.flatnonzero(getattr(self, name) >= wanted)
    return self._at(reached[-1 if name == "precision" else 0]) if len(reached) else None

  def for_best_f1(self) -> Threshold:
    f1 = self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-30)
    return self._at(int(f1.argmax()))

  def highest_assured(self) -> tuple[float, float]:
    """The most precision, and the most recall, that these labels can promise."""
    return (
      float(_interval(self.precision, self.flagged)[0].max()),
      float(_interval(self.recall[-1], self.members)[0]),
    )

  def _at(self, index: int) -> Threshold:
    precision, recall = self.precision[index], self.recall[index]
    return Threshold(
      float(self.thresholds[index]),
      float(precision),
      tuple(_interval(precision, self.flagged[index]).tolist()),
      float(recall),
      tuple(_interval(recall, self.members).tolist()),
    )


def effective_size(weights: np.ndarray) -> float:
  """Kish's: so many equal labels would be as informative."""
  return float(weights.sum() ** 2 / max(weights @ weights, 1e-30))


def _interval(shares: np.ndarray, sizes: np.ndarray | float) -> np.ndarray:
  """Clopper and Pearson's."""
  hits, misses = shares * sizes, np.maximum(1 - shares, 0) * sizes
  low = scipy.special.betaincinv(np.maximum(hits, 1e-9), misses + 1, _TAIL)
  return np.array([low, scipy.special.betaincinv(hits + 1, np.maximum(misses, 1e-9), 1 - _TAIL)])
