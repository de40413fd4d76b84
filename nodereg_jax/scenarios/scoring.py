"""Scores of finished runs: the only code that sees test labels."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from nodereg_jax import metrics
from nodereg_jax.training import Labels


def score(
  logits: np.ndarray, labels: Labels, predicted: np.ndarray | None = None
) -> dict[str, Any]:
  """Fractions by name; `recall` and `mean_norm` have one entry per class.

  `predicted` holds every node's class, if that is not the one with the highest logit.
  """
  own = logits[labels.nodes]
  chosen = own.argmax(axis=1) if predicted is None else predicted[labels.nodes]
  scores = jax.device_get(_scores(own, chosen, labels))
  return {name: value.tolist() for name, value in scores.items()}


def summarize(scores: Sequence[dict[str, Any]]) -> dict[str, dict[str, Any]]:
  """Each score's mean and sample standard deviation over runs; the latter is None for one run."""
  summary = {}
  for name in scores[0]:
    values = np.array([run[name] for run in scores])
    sd = values.std(axis=0, ddof=1).tolist() if len(scores) > 1 else None
    summary[name] = {"mean": values.mean(axis=0).tolist(), "sd": sd}
  return summary


def _log_odds(logits: jax.Array) -> jax.Array:
  """Ranks nodes as the softmax does, without its ties at 0 and 1 in float32."""
  is_top = jnp.arange(logits.shape[1]) == logits.argmax(axis=1, keepdims=True)
  rest = jax.nn.logsumexp(logits, axis=1, keepdims=True, where=~is_top)
  log_p = jax.nn.log_softmax(logits)
  return jnp.where(is_top, logits - rest, log_p - jnp.log1p(-jnp.exp(log_p)))


@jax.jit
def _scores(logits: jax.Array, predicted: jax.Array, labels: Labels) -> dict[str, jax.Array]:
  one_hot = jax.nn.one_hot(predicted, logits.shape[1])
  confusion = metrics.confusion_matrix(one_hot, labels.classes, where=labels.mask)
  return {
    "accuracy": metrics.accuracy(confusion),
    "balanced_accuracy": metrics.balanced_accuracy(confusion),
    "macro_f1": metrics.macro_f1(confusion),
    "auc": metrics.auc(_log_odds(logits), labels.classes, where=labels.mask),
    "recall": metrics.recall_per_class(confusion),
    "mean_norm": metrics.mean_norm_per_class(logits, labels.classes, where=labels.mask),
  }
