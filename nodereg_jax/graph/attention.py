"""Attention's softmax over each row of a pattern, with a gradient that saves gathers."""

import functools

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from nodereg_jax.graph.sparse import Pattern, max_rows, sum_rows, take_rows


@jax.custom_vjp
def attention_shares(
  pattern: Pattern, weights: jax.Array, sent: jax.Array, received: jax.Array, slope: ArrayLike
) -> jax.Array:
  """Each entry's share of its row, `[entries]` or `[entries, heads]` as the scores are."""
  scores = _scores(pattern, sent, received, slope)
  return _per_head(weights, scores) * _per_unit_weight(pattern, weights, scores)


def _forward(*inputs: jax.Array) -> tuple[jax.Array, tuple]:
  shares = attention_shares(*inputs)
  return shares, (shares, *inputs)


def _backward(saved: tuple, g: jax.Array) -> tuple:
  shares, pattern, weights, *scoring = saved
  scores, pull_back = jax.vjp(functools.partial(_scores, pattern), *scoring)
  g -= take_rows(pattern, sum_rows(pattern, shares * g))
  # This term is dropped before compilation unless something differentiates the weights.
  d_weights = (g * _per_unit_weight(pattern, weights, scores)).reshape(len(g), -1).sum(axis=1)
  return None, d_weights.astype(weights.dtype), *pull_back((shares * g).astype(scores.dtype))


attention_shares.defvjp(_forward, _backward)


def _scores(pattern: Pattern, sent: jax.Array, received: jax.Array, slope: ArrayLike) -> jax.Array:
  return jax.nn.leaky_relu(take_rows(pattern.T, sent) + take_rows(pattern, received), slope)


def _per_unit_weight(pattern: Pattern, weights: jax.Array, scores: jax.Array) -> jax.Array:
  weights = _per_head(weights, scores)
  # XLA would move a plain `weights > 0` out of the loop, once for training and once for
  # evaluation, and no longer see that the two share this layer.
  largest = max_rows(pattern, jnp.where(weights > 0 * scores, scores, -jnp.inf))
  # An absent edge may outscore the present ones; the cap keeps its zero share finite.
  odds = jnp.exp(jnp.minimum(scores - take_rows(pattern, largest), 30.0))
  return odds * take_rows(pattern, 1 / sum_rows(pattern, weights * odds))


def _per_head(weights: jax.Array, scores: jax.Array) -> jax.Array:
  return jnp.expand_dims(weights, range(1, scores.ndim))
