"""Weighing experts by held-out labels.

A blend is a weighted sum of the experts' log-probabilities. Fitting it is convex, sets the
temperature on the way, and with few labels stays near the experts' prior weights.
"""

from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.special

from nodereg_jax.methods.auto.experts import stratified_sample

_FLOOR = 0.01
_WEIGHT_PULL, _OFFSET_PULL = 20.0, 100.0  # Ridge penalties, in units of one label's loss.
_MAX_CELLS = 4_000_000
_NEGLIGIBLE = 0.03


class Blend(NamedTuple):
  """Gives logits for equally likely classes."""

  weights: np.ndarray
  offsets: np.ndarray

  def __call__(self, evidence: np.ndarray) -> np.ndarray:
    return np.tensordot(self.weights.astype(evidence.dtype), evidence, 1) + self.offsets


def to_evidence(logits: np.ndarray) -> np.ndarray:
  """Log-probabilities with a floor, so that no expert can veto a class alone."""
  probabilities = scipy.special.softmax(logits, axis=-1)
  return np.log(probabilities + _FLOOR / logits.shape[-1], dtype=np.float32)


def fit_blend(
  evidence: np.ndarray,
  classes: np.ndarray,
  priors: np.ndarray,
  allowed: np.ndarray,
  repeats: int = 1,
) -> Blend:
  """Fits a blend.

  Args:
    evidence: `[experts, rows, classes]`, on nodes that the experts did not train on.
    classes: `[rows]`.
    priors: `[experts]`: the weights without any rows.
    allowed: `[experts]`: those that may have a weight.
    repeats: How often each node occurs among the rows.
  """
  size, _, num_classes = evidence.shape
  rows = stratified_sample(classes, _MAX_CELLS // (size * num_classes))
  evidence, classes = evidence[:, rows].astype(np.float64), classes[rows]
  priors = np.where(allowed, priors + 1e-3, 0)
  priors = priors / priors.sum()
  # Rare classes count for more, but not fully; the shift makes up the rest of the balance.
  counts = np.bincount(classes, minlength=num_classes)
  mass = np.sqrt(np.where(counts > 0, counts, 1e-12))
  importance = len(classes) / repeats / mass.sum() / mass[classes]
  # An offset learned from two labels of a class is mostly noise.
  offset_pull = _OFFSET_PULL / np.clip(counts.min() / repeats, 2, 50)
  targets = np.eye(num_classes)[classes]

  def loss_and_gradient(x: np.ndarray) -> tuple[float, np.ndarray]:
    weights, offsets = x[:size], x[size:]
    log_p = scipy.special.log_softmax(Blend(weights, offsets)(evidence) + np.log(mass), axis=1)
    error = importance[:, None] * (np.exp(log_p) - targets)
    pulls = np.concatenate([_WEIGHT_PULL * (weights - priors), offset_pull * offsets])
    loss = (
      -importance @ np.sum(log_p * targets, axis=1)
      + pulls @ np.append(weights - priors, offsets) / 2
    )
    return loss, pulls + np.append(np.tensordot(evidence, error), error.sum(axis=0))

  bounds = [(0, None if is_allowed else 0) for is_allowed in allowed] + [(None, None)] * num_classes
  start = np.append(priors, np.zeros(num_classes))
  x = scipy.optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-6).x
  weights = x[:size] if x[:size].any() else 1e-3 * priors
  return Blend(np.where(weights >= _NEGLIGIBLE * weights.max(), weights, 0), x[size:])
