"""Features smoothed over many steps, as a first layer's input.

Smoothing fills a sparse matrix in. So the smoothed features are stored only where that is cheaper
than smoothing their narrow product with the kernel in every step.
"""

import functools
from typing import NamedTuple

import jax
import jraph

from nodereg_jax.graph.features import Features
from nodereg_jax.graph.operations import SYMMETRIC, adjacency, precompute, walk
from nodereg_jax.graph.prepared import cache_of, node_features, with_cache
from nodereg_jax.graph.sparse import SparseMatrix

_SPARSE_COST = 8  # Of a sparse entry, in dense ones (a rough figure for the CPU).


class Diffusion(NamedTuple):
  """`propagate` with these arguments."""

  steps: int
  restart: float


def diffused_features(graph: jraph.GraphsTuple, diffusion: Diffusion | None) -> Features:
  """The graph's features after the diffusion, if any. It gives edge weights no gradient."""
  x = node_features(graph)
  if diffusion is None:
    return x
  if repr(diffusion) in x.aggregated:
    return Features(x.aggregated[repr(diffusion)][0], x.num_nodes)
  mixing = jax.tree_util.Partial(functools.partial(_diffuse, diffusion), adjacency(graph))
  return x.replace(aggregated={}, mixing=mixing)


def precompute_diffusion(
  graph: jraph.GraphsTuple, diffusion: Diffusion, *, features: bool
) -> jraph.GraphsTuple:
  """As `precompute`, for `diffused_features`."""
  graph = precompute(graph, SYMMETRIC)
  cache, x, matrix = cache_of(graph), node_features(graph), adjacency(graph)
  if cache is None or not features:
    return graph
  if isinstance(x.base, SparseMatrix):
    entries = len(x.base.values) + diffusion.steps * len(matrix.values)
    if _SPARSE_COST * entries < graph.nodes.size:
      return graph
  stored = {**x.aggregated, repr(diffusion): (_walk(diffusion, matrix, graph.nodes), None)}
  return with_cache(graph, cache.replace(features=x.replace(aggregated=stored)))


@functools.partial(jax.jit, static_argnums=0)
def _walk(diffusion: Diffusion, matrix: SparseMatrix, x: jax.Array) -> jax.Array:
  return walk(matrix, x, *diffusion)


# With its own gradient, training and evaluation run the same loop, which XLA then runs once.
@functools.partial(jax.custom_vjp, nondiff_argnums=(0,))
def _diffuse(diffusion: Diffusion, matrix: SparseMatrix, x: jax.Array) -> jax.Array:
  return _walk(diffusion, matrix, x)


_diffuse.defvjp(
  lambda diffusion, matrix, x: (_walk(diffusion, matrix, x), matrix),
  lambda diffusion, matrix, g: (None, _walk(diffusion, matrix.T, g)),
)
