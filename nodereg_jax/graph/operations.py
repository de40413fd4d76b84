"""Message passing on any GraphsTuple: `aggregate`, `attend` and `propagate`.

`graph.edges` holds the edges' weights, or None for 1. Duplicate edges add up, and an edge of
weight 0 is absent. A node reads from the senders of its incoming edges.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal

import jax
import jax.numpy as jnp
import jraph
from jax import lax
from jax.typing import ArrayLike

from nodereg_jax.errors import InputError, check_name
from nodereg_jax.graph.attention import attention_shares
from nodereg_jax.graph.dense import project
from nodereg_jax.graph.features import Features, matmul
from nodereg_jax.graph.mesh import settled
from nodereg_jax.graph.prepared import (
  cache_of,
  is_block,
  node_features,
  num_nodes,
  receiving,
  with_cache,
)
from nodereg_jax.graph.sparse import Pattern, SparseMatrix, sum_rows, take_rows
from nodereg_jax.numerics import divide_or_zero


@dataclasses.dataclass(frozen=True)
class Propagation:
  """Which matrix to make of a graph's edges.

  Attributes:
    normalization: Divide each weight by nothing (`sum`), by the receiver's weighted in-degree
      (`mean`), or by the square roots of both ends' (`symmetric`).
    self_loops: Give every node exactly one self-loop, of weight 1 unless it has one already.
    reverse: Turn every edge round first.
  """

  normalization: Literal["symmetric", "mean", "sum"] = "symmetric"
  self_loops: bool = True
  reverse: bool = False

  def __post_init__(self) -> None:
    check_name("normalization", self.normalization, ("symmetric", "mean", "sum"))

  @property
  def name(self) -> str:
    return repr(self)


SYMMETRIC = Propagation()
NEIGHBOR_MEAN = Propagation("mean", self_loops=False)
RANDOM_WALK = Propagation("mean")


def aggregate(
  graph: jraph.GraphsTuple, x: jax.Array, propagation: Propagation = SYMMETRIC
) -> jax.Array:
  """One round of weighted sums over neighbours, of `x` with shape `[nodes, ...]`."""
  if len(x) != num_nodes(graph):
    raise InputError(f"Got {len(x)} rows for a graph of {num_nodes(graph)} nodes.")
  return (adjacency(graph, propagation) @ x.reshape(len(x), -1)).reshape(-1, *x.shape[1:])


def aggregate_projected(
  graph: jraph.GraphsTuple, x: jax.Array | Features, kernel: jax.Array, propagation: Propagation
) -> jax.Array:
  """`aggregate(graph, x @ kernel)`, in the cheapest order."""
  if is_block(graph):
    dense: Any = x.base if isinstance(x, Features) else x
    return project(aggregate(graph, dense, propagation), kernel)
  if isinstance(x, Features):
    own = cache_of(graph)
    # Features taken from a graph before it was edited hold products with the old edges.
    if propagation.name in x.aggregated and own is not None and own.features is x:
      product, transposed = x.aggregated[propagation.name]
      return project(product, kernel, transposed)
  elif kernel.shape[0] < kernel.shape[1]:
    return project(aggregate(graph, x, propagation), kernel)
  return aggregate(graph, matmul(x, kernel), propagation)


def propagate(
  graph: jraph.GraphsTuple,
  x: jax.Array,
  *,
  steps: int,
  restart: ArrayLike = 0.0,
  propagation: Propagation = SYMMETRIC,
) -> jax.Array:
  """Repeats h ← (1 − restart) · aggregate(h) + restart · x, from h = x, `[nodes, width]`."""
  x = jnp.asarray(x, jnp.result_type(x, float))
  return walk(adjacency(graph, propagation), x, steps, restart)


def walk(matrix: SparseMatrix, x: jax.Array, steps: int, restart: ArrayLike) -> jax.Array:
  """`propagate`, given the matrix."""
  return lax.fori_loop(0, steps, lambda _, h: (1 - restart) * (matrix @ h) + restart * x, x)


def attend(
  graph: jraph.GraphsTuple,
  values: jax.Array,
  sender_scores: jax.Array,
  receiver_scores: jax.Array,
  *,
  negative_slope: float = 0.2,
  reverse: bool = False,
  drop: Callable[[jax.Array], jax.Array] = lambda attention: attention,
) -> jax.Array:
  """Graph attention over each node's neighbours and one self-loop.

  An edge's share is proportional to its weight × exp(leaky_relu(sender + receiver score)).

  Args:
    graph: The edges.
    values: `[nodes, heads, width]`.
    sender_scores: `[nodes, heads]`.
    receiver_scores: `[nodes, heads]`.
    negative_slope: Of the leaky ReLU.
    reverse: Turn every edge round first.
    drop: Applied to the shares: attention dropout.

  Returns:
    `[nodes, heads, width]`.
  """
  matrix = adjacency(graph, attention_edges(reverse))
  pattern, shape = matrix.pattern, values.shape
  scores = [sender_scores, receiving(graph, receiver_scores)]
  if shape[1] == 1:  # Vectors are faster than one-column matrices.
    values, *scores = (x[:, 0] for x in (values, *scores))
  shares = attention_shares(pattern, matrix.values, *scores, negative_slope)
  return (SparseMatrix.of(pattern, drop(shares)) @ values).reshape(-1, *shape[1:])


def attention_edges(reverse: bool = False) -> Propagation:
  """The propagation that `attend` reads, for `precompute`."""
  return Propagation("sum", reverse=reverse)


def adjacency(graph: jraph.GraphsTuple, propagation: Propagation = SYMMETRIC) -> SparseMatrix:
  """The receivers × senders matrix that `aggregate` multiplies by."""
  cache = cache_of(graph)
  if cache and propagation.name in cache.matrices:
    return cache.matrices[propagation.name]
  pattern, weights = _entries(graph, propagation.self_loops)
  if propagation.reverse:
    pattern = pattern.T
  if propagation.normalization == "mean":
    weights = weights * take_rows(pattern, divide_or_zero(1, sum_rows(pattern, weights)))
  elif propagation.normalization == "symmetric":
    degrees = sum_rows(pattern, weights)
    scales = jnp.where(degrees > 0, lax.rsqrt(jnp.where(degrees > 0, degrees, 1)), 0)
    weights = weights * take_rows(pattern, scales) * take_rows(pattern.T, scales)
  return SparseMatrix.of(pattern, weights)


def precompute(
  graph: jraph.GraphsTuple, propagation: Propagation, *, features: bool = False
) -> jraph.GraphsTuple:
  """Normalises a prepared graph's edges once, rather than in every step that uses them.

  Args:
    graph: A plain GraphsTuple is returned as it is.
    propagation: The matrix to keep.
    features: Also keep its product with dense features, for a first layer without input dropout.
  """
  cache = cache_of(graph)
  if cache is None:
    return graph
  x = node_features(graph)
  features = features and not isinstance(x.base, SparseMatrix)
  if not features and (
    propagation.name in cache.matrices or isinstance(graph.edges, jax.core.Tracer)
  ):
    matrices = {**cache.matrices, propagation.name: adjacency(graph, propagation)}
    return with_cache(graph, cache.replace(matrices=matrices))
  derived, product = settled(_precomputed(graph, propagation, features))
  # Only what is new comes out of the compiled function, so the rest is not copied.
  matrix = SparseMatrix(cache.pattern.T if propagation.reverse else cache.pattern, *derived)
  cache = cache.replace(matrices={**cache.matrices, propagation.name: matrix})
  if features:
    cache = cache.replace(
      features=x.replace(aggregated={**x.aggregated, propagation.name: product})
    )
  return with_cache(graph, cache)


def edge_weights(graph: jraph.GraphsTuple) -> jax.Array:
  """One weight per edge."""
  size = len(graph.senders)
  if graph.edges is None:
    return jnp.ones(size, jnp.float32)
  if getattr(graph.edges, "shape", None) not in ((size,), (size, 1)):
    raise InputError(f"graph.edges must be None or one weight for each of the {size} edges.")
  return jnp.asarray(graph.edges, jnp.promote_types(graph.edges.dtype, jnp.float32)).reshape(size)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _precomputed(
  graph: jraph.GraphsTuple, propagation: Propagation, features: bool
) -> tuple[tuple, Any]:
  matrix = adjacency(graph, propagation)
  derived = matrix.values, matrix.row_slots, matrix.column_slots
  if not features:
    return derived, None
  product = matrix @ graph.nodes
  is_worth_a_copy = jax.default_backend() == "cpu" and product.shape[1] > 256
  return derived, (product, product.T if is_worth_a_copy else None)


def _entries(graph: jraph.GraphsTuple, self_loops: bool) -> tuple[Pattern, jax.Array]:
  """The pattern of all edges plus a loop slot per node, and its weights."""
  size, weights = num_nodes(graph), edge_weights(graph)
  loops = jnp.zeros(size, weights.dtype)
  if self_loops:
    # As in PyG, the last of a node's own loops gives its one loop the weight.
    is_loop = graph.senders == graph.receivers
    present = jnp.where(is_loop & (weights > 0), jnp.arange(len(weights)), -1)
    last = jraph.segment_max(present, graph.receivers, size)
    loops = jnp.append(weights, 1)[jnp.maximum(last, -1)]
    weights = jnp.where(is_loop, 0, weights)

  cache = cache_of(graph)
  if cache is None:
    ends = (jnp.concatenate([end, jnp.arange(size)]) for end in (graph.receivers, graph.senders))
    return Pattern(next(ends), next(ends), (size, size)), jnp.concatenate([weights, loops])
  parts = []
  for num_edges, num_loops in cache.edge_runs:
    parts += [weights[:num_edges], loops[:num_loops]]
    weights, loops = weights[num_edges:], loops[num_loops:]
  return cache.pattern, jnp.concatenate(parts)
