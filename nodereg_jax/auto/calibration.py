"""From a blend's balanced logits to probabilities under the true class shares."""

from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.special

from nodereg_jax.auto.holdout import stratified_sample

_MIN_SAMPLE = 30  # Fewer labels cannot show that they were drawn at random.
_TRUSTED_SAMPLE = 100  # Of unlabelled nodes.
_CHANCE = 0.002  # Of taking a random sample for something else.
_SCALE_PULL = 2.0  # In units of one label's loss.
_MAX_CELLS = 100_000
# Its effective number of parameters. With fewer labels, its priors hold it.
_BLEND_FREEDOM, _FREE_FROM = 3.0, 60
_PRIOR_BELIEF = 0.3  # That the logits say something. It never falls lower, so they still rank.


class ClassShares(NamedTuple):
  """The shares among the nodes to predict, and whether the labels are a sample of those."""

  shares: np.ndarray
  is_random: bool


class Calibration(NamedTuple):
  scale: float
  log_shares: np.ndarray

  def __call__(self, logits: np.ndarray) -> np.ndarray:
    """Probabilities."""
    return scipy.special.softmax(self.scale * logits + self.log_shares, axis=1)


def estimate_shares(
  counts: np.ndarray, held_out: np.ndarray, unlabelled: np.ndarray
) -> ClassShares:
  """The label counts, unless the labels were evidently not drawn at random.

  Args:
    counts: Labels per class.
    held_out: Balanced logits of labelled nodes, from models that did not see their labels.
    unlabelled: Those of a sample of the other nodes, from the same models.
  """
  shares = counts / counts.sum()
  if len(unlabelled) < 2:
    return ClassShares(shares, True)
  is_unlike = _is_quota(counts) or _differ(held_out, unlabelled)
  if not is_unlike and counts.sum() >= _MIN_SAMPLE:
    return ClassShares(shares, True)
  # A few steps of Saerens et al.'s EM; run to the end, it lets weak classes vanish.
  estimate = np.full(len(counts), 1 / len(counts))
  for _ in range(3):
    estimate = scipy.special.softmax(unlabelled + np.log(estimate), axis=1).mean(axis=0) + 1e-4
  estimate = estimate if is_unlike else estimate * shares**0.25
  # A handful of unlabelled nodes must not overrule many labels.
  trust = min(len(unlabelled) / min(counts.sum(), _TRUSTED_SAMPLE), 1)
  return ClassShares(trust * estimate / estimate.sum() + (1 - trust) * shares, False)


def calibrate(
  logits: np.ndarray, classes: np.ndarray, shares: np.ndarray, information: float = 1.0
) -> Calibration:
  """Fits the temperature to held-out labels, each class counting by its share of all nodes.

  The logits may also say nothing at all, and shrink by the chance that this is so. `information` is
  what a label is worth, as a share of an independent one.
  """
  sample = stratified_sample(classes, max(_MAX_CELLS // len(shares), 5 * len(shares)))
  logits, classes = logits[sample], classes[sample]
  log_shares, rows = np.log(shares), np.arange(len(classes))
  importance = (shares / (np.bincount(classes, minlength=len(shares)) + 1))[classes]
  importance *= importance.sum() / max(importance @ importance, 1e-30)  # Their effective number.
  importance *= information
  # Platt's smoothing: a clean record over n labels does not prove certainty.
  doubt = 1 / (importance.sum() + 2)

  def data_loss(scale: float) -> float:
    """Half for all the probabilities, and half for the largest, which users read most."""
    log_p = scipy.special.log_softmax(scale * logits + log_shares, axis=1)
    of_all = (1 - doubt) * log_p[rows, classes] + doubt * log_p @ shares
    top = log_p.argmax(axis=1)
    is_right, log_top = (1 - doubt) * (top == classes) + doubt * shares[top], log_p[rows, top]
    of_top = is_right * log_top + (1 - is_right) * np.log(1e-9 - np.expm1(log_top))
    return -importance @ (of_all + of_top) / 2

  loss = lambda log_scale: data_loss(np.exp(log_scale)) + _SCALE_PULL * log_scale**2 / 2
  best, step = scipy.optimize.minimize_scalar(loss, bounds=(-3, 2), options={"xatol": 1e-3}), 0.1
  # The evidence for a signal, by Laplace's approximation.
  curvature = (loss(best.x - step) + loss(best.x + step) - 2 * best.fun) / step**2
  unexplained = data_loss(0)
  evidence = unexplained - best.fun - np.log(max(curvature / _SCALE_PULL, 1)) / 2
  belief = scipy.special.expit(evidence + scipy.special.logit(_PRIOR_BELIEF))
  # The blend was fitted to these labels too (van Houwelingen and le Cessie's shrinkage).
  freedom = _BLEND_FREEDOM * min(len(classes) / _FREE_FROM, 1)
  optimism = freedom / max(2 * (unexplained - data_loss(np.exp(best.x))), 1e-9)
  shrinkage = max(min(belief, 1 - optimism), _PRIOR_BELIEF) if len(classes) else 1
  return Calibration(np.exp(best.x) * shrinkage, log_shares)


def _is_quota(counts: np.ndarray) -> bool:
  """Whether half of the classes, and at least two, have exactly the largest count."""
  return np.sum(counts == counts.max()) >= max(len(counts) / 2, 2) and counts.max() <= 100


def _differ(held_out: np.ndarray, unlabelled: np.ndarray) -> bool:
  """Whether some class's mean probability differs by more than chance. If not, it may yet."""
  if len(held_out) < 2:
    return False
  first, second = (scipy.special.softmax(x, axis=1) for x in (held_out, unlabelled))
  spread = np.vstack([first, second]).var(axis=0)
  variance = spread * (1 / len(first) + 1 / len(second)) + 0.003**2
  distances = (first.mean(axis=0) - second.mean(axis=0)) ** 2 / variance
  return bool(len(distances) * scipy.special.chdtrc(1, distances.max()) < _CHANCE)
