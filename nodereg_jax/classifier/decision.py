"""From a blend's balanced logits to calibrated probabilities.

Label counts may or may not reflect the true class sizes. They are taken to, unless the model's
view of the unlabelled nodes says otherwise.
"""

import numpy as np
import scipy.optimize
import scipy.special

from nodereg_jax.classifier import scores
from nodereg_jax.methods.auto import Blend

_PRIOR_POWERS = np.linspace(0, 1, 5)


def class_shares(
  held_out: np.ndarray, repeats: int, unlabelled: np.ndarray, counts: np.ndarray
) -> tuple[np.ndarray, bool]:
  """The estimated class shares among all nodes, and whether the labels look like a random sample.

  Args:
    held_out: Balanced logits of the labelled nodes, from cross-validation.
    repeats: How often each node occurs in them.
    unlabelled: Balanced logits of the other nodes.
    counts: Labels per class.
  """
  shares = counts / counts.sum()
  if len(unlabelled) < 2:
    return shares, True
  if len(held_out) >= 2:
    known, other = (scipy.special.softmax(x, axis=1) for x in (held_out, unlabelled))
    variance = other.var(axis=0) * (repeats / len(known) + 1 / len(other)) + 0.005**2
    distance = np.sum((known.mean(axis=0) - other.mean(axis=0)) ** 2 / variance)
    if scipy.special.chdtrc(len(counts), distance) > 0.01:
      return shares, True
  # A few steps of Saerens et al.'s EM; run to the end, it lets weak classes vanish.
  shares = np.full(len(counts), 1 / len(counts))
  for _ in range(3):
    shares = scipy.special.softmax(unlabelled + np.log(shares), axis=1).mean(axis=0) + 1e-4
  return shares / shares.sum(), False


def calibrate(
  blend: Blend, evidence: np.ndarray, classes: np.ndarray, shares: np.ndarray, repeats: int
) -> Blend:
  """Adds as much of the class shares as serves accuracy and macro-F1, then sets the temperature."""
  logits, log_shares = blend(evidence), np.log(shares)
  if not len(classes):
    return Blend(blend.weights, blend.offsets + 0.5 * log_shares)
  size = len(classes) / repeats
  # The held-out nodes stand in for all nodes, so each class counts by its share of those.
  importance = (shares / np.maximum(np.bincount(classes, minlength=len(shares)), 1))[classes]
  importance /= importance.sum()

  def merit(power: float) -> float:
    predicted = np.argmax(logits + power * log_shares, axis=1)
    summary = scores.summarize(scores.confusion(classes, predicted, len(shares), importance))
    return summary["accuracy"] + summary["macro_f1"] - (power - 0.5) ** 2 / size**0.5

  offsets = max(_PRIOR_POWERS, key=merit) * log_shares
  offsets = offsets + _room_for_scarce_classes(logits + offsets, classes, shares, repeats)
  logits = logits + offsets
  # Platt's smoothing: a clean record over n labels does not prove certainty.
  slip = 1 / (size + 2)
  is_right = (logits.argmax(axis=1) == classes) * (1 - 2 * slip) + slip

  def loss(log_scale: float) -> float:
    confidence = scipy.special.softmax(np.exp(log_scale) * logits, axis=1).max(axis=1)
    confidence = confidence.clip(1e-9, 1 - 1e-9)
    fit = is_right * np.log(confidence) + (1 - is_right) * np.log1p(-confidence)
    return -importance @ fit + log_scale**2 / size

  scale = np.exp(scipy.optimize.minimize_scalar(loss, bounds=(-3, 2)).x)
  return Blend(scale * blend.weights, scale * (blend.offsets + offsets))


def _room_for_scarce_classes(
  logits: np.ndarray, classes: np.ndarray, shares: np.ndarray, repeats: int
) -> np.ndarray:
  """Offsets that move a scarce class's boundary out to where the other classes' labels begin.

  A handful of labels do not show how far their class spreads; thousands show where it ends.
  """
  counts, offsets = np.bincount(classes, minlength=len(shares)), np.zeros(len(shares))
  for label in np.flatnonzero((counts < 20 * repeats) & (100 * counts <= counts.max())):
    others = logits[classes != label]
    margins = np.sort(np.delete(others, label, axis=1).max(axis=1) - others[:, label])
    tolerated = int(0.05 * shares[label] * len(margins))  # False alarms: 5% of the class's size.
    offsets[label] = np.clip(0.95 * margins[tolerated], 0, 6)
  return offsets
