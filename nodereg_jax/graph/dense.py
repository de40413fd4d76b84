"""The dense product of a layer, with its kernel's gradient in the orientation that is fast."""

import jax
from jax import lax


@jax.custom_vjp
def project(x: jax.Array, kernel: jax.Array, transposed: jax.Array | None = None) -> jax.Array:
  """`x @ kernel` for a tall `x`. A kept copy of `x.T` speeds up the gradient if `x` is wide too."""
  return x @ kernel


def _backward(saved: tuple, g: jax.Array) -> tuple[jax.Array, jax.Array, None]:
  x, kernel, transposed = saved
  # On the CPU `x.T @ g` is up to 8× slower for a narrow g; the barrier stops XLA going back to it.
  d_kernel = lax.optimization_barrier(g.T @ x).T if transposed is None else transposed @ g
  return (g @ kernel.T).astype(x.dtype), d_kernel.astype(kernel.dtype), None


project.defvjp(lambda x, kernel, transposed: (x @ kernel, (x, kernel, transposed)), _backward)
