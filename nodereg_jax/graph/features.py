"""Node features in whichever form multiplies fastest."""

from typing import Self

import jax
import jax.numpy as jnp
import numpy as np
from flax import struct
from jax.typing import ArrayLike

from nodereg_jax.graph import random
from nodereg_jax.graph.dense import project
from nodereg_jax.graph.sparse import Pattern, SparseMatrix

_MAX_SPARSE_DENSITY = 0.15

_sparse_matrix = jax.jit(SparseMatrix.of)


class Features(struct.PyTreeNode):
  """A `[nodes, width]` matrix, kept as a base plus a few dense rows.

  Attributes:
    base: Dense or sparse. Rows past its end are zero.
    num_nodes: The number of rows.
    patches: Pairs of row ids and values to add to those rows: synthetic nodes, for example.
    aggregated: Products of the unchanged matrix with an adjacency, by `Propagation.name`; each
      with its transpose where keeping that pays.
    probes: Pairs of row ids and zeros, which receive those rows' gradients and change nothing.
    column_scales: Factors for the base's columns.
    mixing: A linear map of the rows, such as a diffusion, that follows everything else.
  """

  base: jax.Array | SparseMatrix
  num_nodes: int = struct.field(pytree_node=False)
  patches: tuple[tuple[jax.Array, jax.Array], ...] = ()
  aggregated: dict[str, tuple[jax.Array, jax.Array | None]] = struct.field(default_factory=dict)
  probes: tuple[tuple[jax.Array, jax.Array], ...] = ()
  column_scales: jax.Array | None = None
  mixing: jax.tree_util.Partial | None = None

  @property
  def shape(self) -> tuple[int, int]:
    return self.num_nodes, self.base.shape[1]

  def __matmul__(self, kernel: jax.Array) -> jax.Array:
    scaled = kernel if self.column_scales is None else self.column_scales[:, None] * kernel
    out = jnp.pad(matmul(self.base, scaled), ((0, self.num_nodes - self.base.shape[0]), (0, 0)))
    for rows, values in self.patches:
      out = out.at[rows].add(values @ kernel)
    for rows, zeros in self.probes:
      out = _probed(out, kernel, rows, zeros)
    return out if self.mixing is None else self.mixing(out)

  def sums(self, weights: jax.Array) -> jax.Array:
    """`weights.T @ self`: a weighted sum of the rows for each column of `[nodes, sums]`."""
    _, transposed = jax.vjp(self.__matmul__, jnp.zeros((self.shape[1], weights.shape[1])))
    return transposed(weights)[0].T

  def scaled(self, factors: jax.Array) -> Self:
    """Multiplies each column."""
    return self.replace(
      column_scales=factors if self.column_scales is None else factors * self.column_scales,
      patches=tuple((rows, values * factors) for rows, values in self.patches),
      aggregated={},
    )

  def patched(self, rows: jax.Array, values: jax.Array, num_nodes: int) -> Self:
    patches = (*self.patches, (rows, values))
    return self.replace(patches=patches, num_nodes=num_nodes, aggregated={})

  def dropout(self, key: jax.Array, rate: ArrayLike) -> Self:
    """Inverted dropout. A sparse base draws for its non-zeros only."""
    base: jax.Array | SparseMatrix
    if isinstance(self.base, SparseMatrix):
      base = self.base.scaled(lambda index: random.dropout_factors(key, rate, index))
    else:
      base = random.dropout(key, self.base, rate)
    patches = tuple(
      (rows, random.dropout(jax.random.fold_in(key, i), values, rate))
      for i, (rows, values) in enumerate(self.patches)
    )
    return self.replace(base=base, patches=patches, aggregated={})


def matmul(x: jax.Array | SparseMatrix | Features, kernel: jax.Array) -> jax.Array:
  """`x @ kernel` for any form of a layer's input."""
  return x @ kernel if isinstance(x, SparseMatrix | Features) else project(x, kernel)


@jax.custom_vjp
def _probed(product: jax.Array, kernel: jax.Array, rows: jax.Array, zeros: jax.Array) -> jax.Array:
  """`product.at[rows].add(zeros @ kernel)`, without the work that zeros make needless."""
  return product


_probed.defvjp(
  lambda product, kernel, rows, zeros: (product, (kernel, rows)),
  lambda saved, g: (g, None, None, g[saved[1]] @ saved[0].T),
)


def sparse_features(nodes: np.ndarray) -> Features | None:
  """The sparse form of host features, if they are sparse enough to gain from it."""
  is_set = nodes != 0
  if not 0 < np.count_nonzero(is_set) <= _MAX_SPARSE_DENSITY * nodes.size:
    return None
  rows, columns = np.divmod(np.flatnonzero(is_set), nodes.shape[1])
  pattern = Pattern.laid_out(rows, columns, nodes.shape)
  return Features(_sparse_matrix(pattern, nodes[rows, columns]), len(nodes))
