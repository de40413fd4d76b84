"""Weighing experts by held-out labels.

A blend is a weighted sum of the experts' log-probabilities. Fitting it is convex, and with few
labels it stays near the experts' prior weights.
"""

from typing import NamedTuple

import numpy as np
import scipy.optimize
import scipy.special

from nodereg_jax.auto.holdout import stratified_sample

FLOOR = 0.01
# Ridge penalties, in units of one label's loss.
_SHAPE_PULL, _SCALE_PULL, _OFFSET_PULL = 30.0, 2.0, 100.0
_MAX_CELLS = 1_500_000
_NEGLIGIBLE = 0.03


class Blend(NamedTuple):
  """Its logits are `weights` · the experts' `floored_log_probs` + `offsets`."""

  weights: np.ndarray
  offsets: np.ndarray

  def __call__(self, log_probs: np.ndarray) -> np.ndarray:
    return np.tensordot(self.weights.astype(log_probs.dtype), log_probs, 1) + self.offsets


def floored_log_probs(logits: np.ndarray, floor: float = FLOOR) -> np.ndarray:
  """The floor, spread over the classes, keeps any one expert from vetoing a class."""
  probabilities = scipy.special.softmax(logits, axis=-1)
  return np.log(probabilities + floor / logits.shape[-1], dtype=np.float32)


def fit_blend(
  log_probs: np.ndarray, classes: np.ndarray, priors: np.ndarray, allowed: np.ndarray
) -> tuple[Blend, float]:
  """A blend whose logits take all classes to be equally likely, and its mean loss.

  Args:
    log_probs: `[experts, rows, classes]`, on nodes that the experts did not train on.
    classes: `[rows]`.
    priors: `[experts]`: the weights without any rows.
    allowed: `[experts]`: those that may have a weight.
  """
  size, num_classes = int(allowed.sum()), log_probs.shape[2]
  rows = stratified_sample(classes, _MAX_CELLS // (len(allowed) * num_classes))
  log_probs, classes = log_probs[:, rows][allowed].astype(np.float64), classes[rows]
  priors = (priors[allowed] + 1e-3) / np.sum(priors[allowed] + 1e-3)
  # Rare classes count for more, but not fully; the shift makes up the rest of the balance.
  counts = np.bincount(classes, minlength=num_classes)
  mass = np.sqrt(np.where(counts > 0, counts, 1e-12))
  importance = len(classes) / mass.sum() / mass[classes]
  targets = np.eye(num_classes)[classes]
  # An offset learned from two labels of a class is mostly noise.
  offset_pull = _OFFSET_PULL / np.clip(counts, 2, 50)

  def data_loss(x: np.ndarray) -> tuple[float, np.ndarray]:
    log_p = scipy.special.log_softmax(Blend(x[:size], x[size:])(log_probs) + np.log(mass), axis=1)
    error = importance[:, None] * (np.exp(log_p) - targets)
    loss = -importance @ np.sum(log_p * targets, axis=1)
    return loss, np.append(np.tensordot(log_probs, error), error.sum(axis=0))

  def penalized(x: np.ndarray) -> tuple[float, np.ndarray]:
    (loss, gradient), weights, offsets = data_loss(x), x[:size], x[size:]
    away, excess = weights - weights.sum() * priors, weights.sum() - 1
    loss += (_SHAPE_PULL * away @ away + _SCALE_PULL * excess**2 + offset_pull @ offsets**2) / 2
    weight_pull = _SHAPE_PULL * (away - away @ priors) + _SCALE_PULL * excess
    return loss, gradient + np.append(weight_pull, offset_pull * offsets)

  start, bounds = (
    np.pad(priors, (0, num_classes)),
    [(0, None)] * size + [(None, None)] * num_classes,
  )
  x = scipy.optimize.minimize(penalized, start, jac=True, bounds=bounds, tol=1e-6).x
  weights = np.zeros(len(allowed))
  weights[allowed] = x[:size] if x[:size].any() else 1e-3 * priors
  weights[weights < _NEGLIGIBLE * weights.max()] = 0
  return Blend(weights, x[size:]), data_loss(x)[0] / max(len(classes), 1)
