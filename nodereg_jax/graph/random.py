"""Dropout masks from a counter hash.

On the CPU, JAX's generator costs more than the layer that it masks. A hash of (key, index) fuses
into the surrounding arithmetic, and gives an entry the same draw wherever a layout puts it.
"""

import math
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def dropout_factors(key: jax.Array, rate: ArrayLike) -> Callable[[jax.Array], jax.Array]:
  """A function from indices to 0, with probability `rate`, or else 1 / (1 − rate)."""
  first, second = jax.random.key_data(key)[-2:]
  threshold = (jnp.asarray(rate, jnp.float32) * 2**24).astype(jnp.uint32)
  scale = 1 / (1 - jnp.asarray(rate, jnp.float32))

  def factors(index: jax.Array) -> jax.Array:
    # MurmurHash3's finaliser, with a key word entering before each multiplication.
    bits = index.astype(jnp.uint32) + first
    bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
    bits = (bits ^ (bits >> 13) ^ second) * jnp.uint32(0xC2B2AE35)
    return jnp.where(bits >> 8 >= threshold, scale, 0)

  return factors


def dropout(key: jax.Array, x: jax.Array, rate: ArrayLike) -> jax.Array:
  """Inverted dropout on a dense array. The rate may be traced."""
  index = jnp.arange(math.prod(x.shape), dtype=jnp.uint32).reshape(x.shape)
  return x * dropout_factors(key, rate)(index).astype(x.dtype)
