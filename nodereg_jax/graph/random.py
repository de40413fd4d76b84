"""Dropout masks and uniform numbers from a counter hash.

On the CPU, JAX's generator costs more than the layer that it masks. A hash of (key, index) fuses
into the surrounding arithmetic, and gives an entry the same draw wherever a layout puts it.
"""

import math

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike


def dropout_factors(key: jax.Array, rate: ArrayLike, index: jax.Array) -> jax.Array:
  """For each index: 0 with probability `rate`, or else 1 / (1 − rate)."""
  return _factors(_hash(key, index), rate)


def dropout(key: jax.Array, x: jax.Array, rate: ArrayLike) -> jax.Array:
  """Inverted dropout on a dense array. The rate may be traced."""
  rows, columns = len(x), math.prod(x.shape[1:])
  words = _hash(key, jnp.arange(rows + columns))
  # One multiplication per element mixes its row's word with its column's.
  bits = (words[:rows, None] ^ words[rows:]) * jnp.uint32(0x9E3779B1)
  return x * _factors(bits, rate).reshape(x.shape).astype(x.dtype)


def uniform(key: jax.Array, shape: tuple[int, ...]) -> jax.Array:
  """Uniform numbers strictly between 0 and 1."""
  bits = _hash(key, jnp.arange(math.prod(shape)).reshape(shape))
  return ((bits >> 9).astype(jnp.float32) + 0.5) / 2**23


def _hash(key: jax.Array, index: jax.Array) -> jax.Array:
  """MurmurHash3's finaliser, with a word of the key entering before each multiplication."""
  first, second = jax.random.key_data(key)[-2:]
  bits = index.astype(jnp.uint32) + first
  bits = (bits ^ (bits >> 16)) * jnp.uint32(0x85EBCA6B)
  bits = (bits ^ (bits >> 13) ^ second) * jnp.uint32(0xC2B2AE35)
  return bits ^ (bits >> 16)


def _factors(bits: jax.Array, rate: ArrayLike) -> jax.Array:
  rate = jnp.asarray(rate, jnp.float32)
  return jnp.where(bits >> 8 >= (rate * 2**24).astype(jnp.uint32), 1 / (1 - rate), 0)
