"""Masked, jittable classification scores, as fractions.

Averages over classes follow scikit-learn: a class that does not occur is left out.
"""

import jax
import jax.numpy as jnp

from nodereg_jax.numerics import divide_or_zero, masked_mean, row_norms


def confusion_matrix(
  scores: jax.Array, labels: jax.Array, *, where: jax.Array | None = None
) -> jax.Array:
  """Counts by true class (rows) and highest-scoring class (columns).

  Args:
    scores: Logits or probabilities, shape `[nodes, classes]`.
    labels: Integers, shape `[nodes]`. Negative ones are not counted.
    where: Boolean, shape `[nodes]`: the nodes that count. Default: all.
  """
  classes = scores.shape[-1]
  cells = labels * classes + jnp.argmax(scores, axis=-1)
  counts = _counted(labels, where).astype(jnp.int32)
  return jax.ops.segment_sum(counts, cells, classes**2).reshape(classes, classes)


def accuracy(confusion: jax.Array) -> jax.Array:
  return divide_or_zero(jnp.trace(confusion), confusion.sum())


def recall_per_class(confusion: jax.Array) -> jax.Array:
  return divide_or_zero(jnp.diag(confusion), confusion.sum(axis=1))


def precision_per_class(confusion: jax.Array) -> jax.Array:
  return recall_per_class(confusion.T)


def f1_per_class(confusion: jax.Array) -> jax.Array:
  return recall_per_class(confusion + confusion.T)


def balanced_accuracy(confusion: jax.Array) -> jax.Array:
  """Mean recall over the classes that have a node."""
  return masked_mean(recall_per_class(confusion), confusion.sum(axis=1) > 0)


def macro_f1(confusion: jax.Array) -> jax.Array:
  """Mean F1 over the classes that have a node or a prediction."""
  return masked_mean(f1_per_class(confusion), (confusion + confusion.T).sum(axis=1) > 0)


def auc(
  probabilities: jax.Array, labels: jax.Array, *, where: jax.Array | None = None
) -> jax.Array:
  """Macro one-versus-one area under the ROC curve (Hand and Till, 2001). Ties count half."""
  classes = probabilities.shape[-1]
  counted = _counted(labels, where)
  sizes = jax.ops.segment_sum(counted.astype(jnp.float32), labels, classes)

  def wins_over_each_class(positive: jax.Array) -> jax.Array:
    column = probabilities[:, positive]
    ranked = jnp.sort(jnp.where(counted & (labels == positive), column, jnp.inf))
    below = jnp.searchsorted(ranked, column) + jnp.searchsorted(ranked, column, side="right")
    above = 1 - divide_or_zero(below / 2, sizes[positive])
    return jax.ops.segment_sum(jnp.where(counted, above, 0), labels, classes)

  pairwise = divide_or_zero(jax.lax.map(wins_over_each_class, jnp.arange(classes)), sizes)
  return masked_mean(pairwise, (jnp.outer(sizes, sizes) > 0) & ~jnp.eye(classes, dtype=bool))


def mean_norm_per_class(
  logits: jax.Array, labels: jax.Array, *, where: jax.Array | None = None
) -> jax.Array:
  """The mean length of each true class's logits: what NodeReg evens out."""
  counted = _counted(labels, where)
  total = lambda x: jax.ops.segment_sum(jnp.where(counted, x, 0), labels, logits.shape[-1])
  return divide_or_zero(total(row_norms(logits)), total(1.0))


def _counted(labels: jax.Array, where: jax.Array | None) -> jax.Array:
  return labels >= 0 if where is None else where & (labels >= 0)
