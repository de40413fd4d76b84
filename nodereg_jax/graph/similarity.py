"""Each node's most and least similar nodes, in quadratic time and linear memory."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from nodereg_jax.numerics import unit_rows

_CELLS = 2**22  # Similarities held at once.


class Similar(NamedTuple):
  """`[nodes, count]` other nodes, and their cosine similarities."""

  nodes: jax.Array
  cosines: jax.Array


@functools.partial(jax.jit, static_argnums=(1, 2))
def extreme_similarities(x: jax.Array, most: int, least: int) -> tuple[Similar, Similar]:
  """The most and the least similar other rows, extremes first; ties go to the lower index."""
  x, size = unit_rows(x), len(x)

  def extremes(node: jax.Array) -> tuple[Similar, Similar]:
    cosines = jnp.matmul(x, x[node], precision="highest")  # TF32 would reorder close ones.
    is_self = jnp.arange(size) == node
    high, nearest = lax.top_k(jnp.where(is_self, -jnp.inf, cosines), min(most, size - 1))
    low, farthest = lax.top_k(jnp.where(is_self, -jnp.inf, -cosines), min(least, size - 1))
    return Similar(nearest, high), Similar(farthest, -low)

  return lax.map(extremes, jnp.arange(size), batch_size=max(_CELLS // size, 1))
