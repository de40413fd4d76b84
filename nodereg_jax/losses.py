"""NodeReg, its rivals and the penalties against distribution shift, as pure functions of arrays.

All of them work under `jit`, `grad` and `vmap`. Rows outside `where` may hold anything, NaN
included, and get a zero gradient. The scalar losses compute in, and return, at least float32.
"""

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jax.typing import ArrayLike

from nodereg_jax.numerics import divide_or_zero, masked_mean, row_norms, unit_rows

_ANCHORS_PER_BLOCK = 256


def smooth_l1(x: ArrayLike, gamma: ArrayLike = 0.1) -> jax.Array:
  """x² / 2γ where |x| < γ, and |x| − γ/2 elsewhere.

  Its slope is at most 1 and its curvature at most 1/γ. See Girshick, "Fast R-CNN" (2015).

  Args:
    x: Any shape.
    gamma: γ ≥ 0, the half-width of the quadratic part. May be traced. 0 gives |x|.

  Returns:
    The loss per element, unreduced.

  Example:
    >>> smooth_l1(jnp.array([-2.0, 0.5]), gamma=1.0)
    Array([1.5  , 0.125], dtype=float32)
  """
  size = jnp.abs(x)
  is_small = size < gamma
  # The unused branch must not overflow or divide by zero, or its gradient is NaN.
  small = jnp.where(is_small, x, 0)
  quadratic = 0.5 * small * (small / jnp.where(is_small, gamma, 1))
  return jnp.where(is_small, quadratic, size - 0.5 * gamma)


def nodereg_loss(
  logits: ArrayLike, *, gamma: ArrayLike = 0.1, where: ArrayLike | None = None
) -> jax.Array:
  """Pulls every node's norm towards the mean norm.

  With r = ‖z‖ per node, the loss is the mean of `smooth_l1(1 − r / mean r, γ)`. No gradient
  flows through the mean. See "NodeReg: Mitigating the Imbalance and Distribution Shift Effects
  in Semi-Supervised Node Classification via Norm Consistency" (2025), equations 3 to 6.

  It needs no labels. The paper adds it, over all nodes, to the cross-entropy with weight 1.
  Under class imbalance that did nothing or harm in our paired runs, so correct the class counts
  first, and then choose among weights such as 0, 0.1 and 1 on validation data. It did better on
  the last hidden layer than on the logits. `docs/nodereg.md` has the evidence, for shift too.

  Args:
    logits: Node representations, shape `[..., width]`.
    gamma: γ ≥ 0. The paper uses under 1e-4 for imbalance and 0.1 for shift. May be traced.
    where: Boolean, shape `[...]`: the nodes that count. Default: all.

  Returns:
    A scalar; 0 if no node counts or all norms are zero.

  Example:
    >>> nodereg_loss(jnp.array([[1.0, 0.0], [0.0, 3.0]]), gamma=0.5)
    Array(0.25, dtype=float32)
  """
  rows, mask = _masked_rows(logits, where)
  norms = row_norms(rows)
  mean_norm = lax.stop_gradient(masked_mean(norms, mask))
  return masked_mean(smooth_l1(divide_or_zero(mean_norm - norms, mean_norm), gamma), mask)


def bound_loss(logits: ArrayLike, *, where: ArrayLike | None = None) -> jax.Array:
  """The variance of the nodes' norms over their mean, with no gradient through that divisor.

  From NODESAFE (Yang et al., 2024); equation 12 of the NodeReg paper.

  Args:
    logits: Node representations, shape `[..., width]`.
    where: Boolean, shape `[...]`: the nodes that count. Default: all.

  Example:
    >>> bound_loss(jnp.array([[1.0, 0.0], [0.0, 3.0]]))
    Array(0.5, dtype=float32)
  """
  rows, mask = _masked_rows(logits, where)
  norms = row_norms(rows)
  mean_norm = masked_mean(norms, mask)
  variance = masked_mean((norms - mean_norm) ** 2, mask)
  return divide_or_zero(variance, lax.stop_gradient(mean_norm))


def center_loss(
  logits: ArrayLike, labels: ArrayLike, *, where: ArrayLike | None = None
) -> jax.Array:
  """Half the summed squared distance of labelled nodes from their class means.

  See Wen et al. (2016). Their centres are running estimates; these are the current means.

  Args:
    logits: Node representations, shape `[nodes, width]`.
    labels: Integers, shape `[nodes]`. A negative label means unlabelled.
    where: Boolean, shape `[nodes]`: the nodes that count. Default: all labelled ones.

  Example:
    >>> center_loss(jnp.array([[0.0], [2.0], [5.0]]), jnp.array([0, 0, 1]))
    Array(1., dtype=float32)
  """
  rows, groups, mask = _labelled_rows(logits, labels, where)
  sums = jax.ops.segment_sum(rows, groups, len(rows))
  sizes = jnp.bincount(groups, length=len(rows))
  centers = lax.stop_gradient(sums[groups] / sizes[groups, None])
  return 0.5 * jnp.sum(jnp.where(mask[:, None], rows - centers, 0) ** 2)


def supervised_contrastive_loss(
  logits: ArrayLike,
  labels: ArrayLike,
  *,
  temperature: ArrayLike = 0.1,
  where: ArrayLike | None = None,
) -> jax.Array:
  """Pulls the directions of one class together and pushes those of others apart.

  With e = exp(cosine / temperature), this is the mean of −log(e_ij / (e_ij + Σ_k e_ik)) over
  ordered pairs of distinct nodes of one class, with k ranging over the other classes' nodes:
  our reading of equation 8 of the NodeReg paper, after Khosla et al. (2020).

  Memory is linear in the rows given. Time is quadratic, so on a large graph with few labels
  pass `logits[labelled]` rather than a mask.

  Args:
    logits: Node representations, shape `[nodes, width]`.
    labels: Integers, shape `[nodes]`. A negative label means unlabelled.
    temperature: Positive. May be traced.
    where: Boolean, shape `[nodes]`: the nodes that count. Default: all labelled ones.

  Returns:
    A scalar; 0 without a same-class pair or without a second class.
  """
  rows, groups, mask = _labelled_rows(logits, labels, where)
  directions = unit_rows(rows)
  ids = jnp.arange(len(rows))

  @jax.checkpoint  # Otherwise the gradient keeps every block's similarities.
  def anchor_terms(anchor: jax.Array) -> tuple[jax.Array, jax.Array]:
    scores = jnp.matmul(directions, directions[anchor], precision="highest") / temperature
    same = groups == groups[anchor]
    is_negative = mask & ~same
    is_positive = mask & same & (ids != anchor) & jnp.any(is_negative)
    negatives = jax.nn.logsumexp(jnp.where(is_negative, scores, -1e30))
    terms = jnp.where(is_positive, jax.nn.softplus(negatives - scores), 0)
    return jnp.sum(terms), jnp.sum(is_positive, dtype=terms.dtype)

  totals, pairs = lax.map(anchor_terms, ids, batch_size=_ANCHORS_PER_BLOCK)
  return divide_or_zero(jnp.sum(totals), jnp.sum(pairs))


def irm_penalty(
  logits: ArrayLike,
  labels: ArrayLike,
  environments: ArrayLike,
  *,
  num_environments: int,
  sigmoid: bool = False,
  where: ArrayLike | None = None,
) -> jax.Array:
  """How far each environment's loss is from a minimum in the logits' scale.

  The mean over environments of (∂ loss(w · logits) / ∂w at w = 1)², in closed form. See Arjovsky
  et al., "Invariant Risk Minimization" (2019).

  Args:
    logits: Shape `[nodes, classes]`.
    labels: Integers, shape `[nodes]`. A negative label means unlabelled.
    environments: Integers below `num_environments`, shape `[nodes]`. A negative one means none.
    num_environments: Static. Those without a node are left out.
    sigmoid: The loss is the mean of a sigmoid cross-entropy per logit, not a softmax's.
    where: Boolean, shape `[nodes]`: the nodes that count. Default: all labelled ones.
  """
  is_labelled = jnp.asarray(labels) >= 0
  mask = is_labelled if where is None else is_labelled & jnp.asarray(where, bool)
  rows, members = _rows_by_environment(logits, environments, num_environments, mask)
  predicted = jax.nn.sigmoid(rows) if sigmoid else jax.nn.softmax(rows)
  slopes = (predicted - jax.nn.one_hot(labels, rows.shape[1])) * rows
  slopes = slopes.mean(axis=1) if sigmoid else slopes.sum(axis=1)
  sizes = members.sum(axis=1)
  return masked_mean(divide_or_zero(members @ slopes, sizes) ** 2, sizes > 0)


def coral_loss(
  features: ArrayLike,
  environments: ArrayLike,
  *,
  num_environments: int,
  means: bool = False,
  where: ArrayLike | None = None,
) -> jax.Array:
  """The mean, over pairs of environments, of ‖C − C′‖² / 4 width², with C the unbiased covariance.

  See Sun and Saenko, "Deep CORAL" (2016). Covariances cannot see an offset between environments.

  Args:
    features: Shape `[nodes, width]`.
    environments: Integers below `num_environments`, shape `[nodes]`. A negative one means none.
    num_environments: Static. Those with fewer than two nodes are left out.
    means: Use DomainBed's form, which drops the 4 and adds the means' mean squared difference.
    where: Boolean, shape `[nodes]`: the nodes that count. Default: all.
  """
  rows, members = _rows_by_environment(features, environments, num_environments, where)
  sizes = members.sum(axis=1, keepdims=True)
  # In TF32, the rounding of a large mean would pass for spread.
  centers = divide_or_zero(jnp.matmul(members, rows, precision="highest"), sizes)
  centered = rows - jnp.matmul(members.T, centers, precision="highest")
  scatters = jnp.stack([(own[:, None] * centered).T @ centered for own in members])
  covariances = divide_or_zero(scatters.reshape(num_environments, -1), sizes - 1)

  def mean_squared_difference(x: jax.Array) -> jax.Array:
    # Over all pairs, that is twice the variance.
    count, x = jnp.sum(sizes > 1), jnp.where(sizes > 1, x, 0)
    squares = jnp.where(sizes > 1, x - divide_or_zero(x.sum(axis=0), count), 0) ** 2
    return divide_or_zero(2 * squares.sum(axis=0).mean(), count - 1)

  difference = mean_squared_difference(covariances)
  return difference + mean_squared_difference(centers) if means else difference / 4


def cmd_loss(
  source: ArrayLike,
  target: ArrayLike,
  *,
  moments: int = 5,
  source_where: ArrayLike | None = None,
  target_where: ArrayLike | None = None,
) -> jax.Array:
  """Central moment discrepancy: the summed distances between two samples' first moments.

  The first is the mean, and the others are central, per column. It is meant for features in a
  range about 1 wide. See Zellinger et al. (2017).

  Args:
    source: Shape `[nodes, width]`.
    target: Shape `[other nodes, width]`.
    moments: How many; static.
    source_where: Boolean, shape `[nodes]`: the rows that count. Default: all.
    target_where: Likewise.

  Example:
    >>> cmd_loss(jnp.array([[0.0], [2.0]]), jnp.array([[3.0]]), moments=2)
    Array(3., dtype=float32)
  """

  def moments_of(x: ArrayLike, where: ArrayLike | None) -> jax.Array:
    rows, mask = _masked_rows(x, where)
    chex.assert_rank(rows, 2)
    weights = jnp.ones(len(rows)) if mask is None else mask
    weights = divide_or_zero(weights, weights.sum())
    mean = jnp.matmul(weights, rows, precision="highest")  # It is subtracted, twice.
    return jnp.stack([mean, *(weights @ (rows - mean) ** k for k in range(2, moments + 1))])

  return row_norms(moments_of(source, source_where) - moments_of(target, target_where)).sum()


def _rows_by_environment(
  x: ArrayLike, environments: ArrayLike, count: int, where: ArrayLike | None
) -> tuple[jax.Array, jax.Array]:
  """Masked rows, and `[environments, nodes]` indicators."""
  members = jax.nn.one_hot(environments, count, axis=0)
  chex.assert_shape(
    members, (count, len(jnp.asarray(x))), custom_message="one environment per node"
  )
  mask = members.any(axis=0) & (True if where is None else jnp.asarray(where, bool))
  return _masked_rows(x, mask)[0], members * mask


def _masked_rows(x: ArrayLike, where: ArrayLike | None) -> tuple[jax.Array, jax.Array | None]:
  rows = jnp.asarray(x)
  rows = rows.astype(jnp.promote_types(rows.dtype, jnp.float32))
  if where is None:
    return rows, None
  mask = jnp.asarray(where, bool)
  chex.assert_shape(mask, rows.shape[:-1], custom_message="`where` needs one entry per node")
  # Mask first: a NaN multiplied by zero afterwards is still NaN.
  return jnp.where(mask[..., None], rows, 0), mask


def _labelled_rows(
  x: ArrayLike, labels: ArrayLike, where: ArrayLike | None
) -> tuple[jax.Array, jax.Array, jax.Array]:
  """Masked rows, a group index below the row count (masked rows share one), and the mask."""
  labels = jnp.asarray(labels)
  rows, selected = _masked_rows(x, where)
  chex.assert_rank(rows, 2)
  chex.assert_shape(labels, rows.shape[:1], custom_message="`labels` needs one entry per node")
  mask = labels >= 0 if selected is None else selected & (labels >= 0)
  labels = jnp.where(mask, labels.astype(int), -1)
  groups = jnp.searchsorted(jnp.sort(labels), labels)
  return jnp.where(mask[:, None], rows, 0), groups, mask
