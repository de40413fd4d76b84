"""Small numerics whose gradients stay finite at zero."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def divide_or_zero(numerator: ArrayLike, denominator: ArrayLike) -> jax.Array:
  """`numerator / denominator`, and 0 where the denominator is 0."""
  is_zero = jnp.equal(denominator, 0)
  return jnp.where(is_zero, 0, numerator / jnp.where(is_zero, 1, denominator))


def masked_mean(x: jax.Array, where: jax.Array | None = None) -> jax.Array:
  """The mean of the entries that `where` selects, and 0 if it selects none."""
  if where is None:
    return jnp.sum(x) / max(x.size, 1)
  return jnp.sum(jnp.where(where, x, 0)) / jnp.maximum(jnp.sum(where), 1)


def row_norms(x: jax.Array) -> jax.Array:
  """Euclidean norms over the last axis. A zero row gets a zero gradient."""
  squares = jnp.sum(x * x, axis=-1)
  is_zero = squares == 0
  return jnp.where(is_zero, 0, jnp.sqrt(jnp.where(is_zero, 1, squares)))


def unit_rows(x: jax.Array) -> jax.Array:
  """Scales the last axis to length 1. Zero rows stay zero."""
  return divide_or_zero(x, row_norms(x)[..., None])
