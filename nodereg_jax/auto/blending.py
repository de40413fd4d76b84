"""A calibrated blend for each situation, from held-out predictions."""

from typing import NamedTuple

import numpy as np

from nodereg_jax.auto.blend import Blend, fit_blend
from nodereg_jax.auto.calibration import calibrate
from nodereg_jax.auto.cross_validation import HeldOut
from nodereg_jax.auto.holdout import Holdout
from nodereg_jax.auto.situations import Situation

_MIN_OWN_ROWS = 50  # With fewer labels in a situation, all the labels stand in for them.
_USUAL_SHARES_PULL = 20.0  # In labels.


class Blender(NamedTuple):
  """Fits blends to some of the held-out rows.

  Attributes:
    held: The experts' predictions.
    situations: Each row's, given the labels that its fold's models saw.
    shares: The classes' among the nodes to predict.
    rows: A mask of the rows to learn from.
    holdout: How they were held out.
  """

  held: HeldOut
  situations: np.ndarray
  shares: np.ndarray
  rows: np.ndarray
  holdout: Holdout

  def balanced(self, situation: Situation) -> Blend:
    """Its logits take all classes to be equally likely."""
    return self._fitted(situation.allows(self.held.experts), *self._examples(situation))

  def calibrated(self, situation: Situation, balanced: Blend | None = None) -> Blend:
    """With the temperature and the situation's class shares folded in."""
    balanced = balanced or self.balanced(situation)
    return self._with_calibration(balanced, *self._examples(situation), self._shares_in(situation))

  def without_edges(self) -> Blend:
    """Calibrated for any node, if the graph had no edges."""
    examples = self.held.log_probs[:, self.rows], self.held.classes[self.rows]
    allowed = np.array([not expert.reads_edges for expert in self.held.experts])
    return self._with_calibration(self._fitted(allowed, *examples), *examples, self.shares)

  def _examples(self, situation: Situation) -> tuple[np.ndarray, np.ndarray]:
    """The experts' log-probabilities and the classes, of rows that stand for a situation."""
    if situation == Situation.ISOLATED:
      return self.held.if_isolated[:, self.rows], self.held.classes[self.rows]
    own = self.rows & (self.situations == situation)
    # Labels that merely happen to lack a path lie in tiny components, unlike another graph's nodes.
    is_typical = situation == Situation.CONNECTED or self.holdout.is_by_component
    rows = own if is_typical and own.sum() >= _MIN_OWN_ROWS else self.rows
    return self.held.log_probs[:, rows], self.held.classes[rows]

  def _fitted(self, allowed: np.ndarray, log_probs: np.ndarray, classes: np.ndarray) -> Blend:
    if not allowed.any():
      return Blend(np.zeros(len(allowed)), np.zeros(len(self.shares)))
    return fit_blend(log_probs, classes, self.held.priors, allowed)[0]

  def _with_calibration(
    self, blend: Blend, log_probs: np.ndarray, classes: np.ndarray, shares: np.ndarray
  ) -> Blend:
    scale, log_shares = calibrate(blend(log_probs), classes, shares, self.holdout.information)
    return Blend(scale * blend.weights, scale * blend.offsets + log_shares)

  def _shares_in(self, situation: Situation) -> np.ndarray:
    """A class may be more common among nodes without edges."""
    classes, is_own = self.held.classes[self.rows], self.situations[self.rows] == situation
    if situation != Situation.ISOLATED or not is_own.any():
      return self.shares
    counts = np.bincount(classes, minlength=len(self.shares)) + 0.5
    expected = _USUAL_SHARES_PULL * counts / counts.sum()
    shares = self.shares * (np.bincount(classes, is_own, len(counts)) + expected) / counts
    return shares / shares.sum()
