"""Sparse matrices whose products, and their gradients, run on gathers where there is a layout.

Entries that a layout does not cover (all of them, in a graph that was not prepared) go through
jraph's segment operations. The gradients are custom, so reverse mode works and forward mode does
not.

On a mesh, each device holds a run of every block's lines. It receives the whole operand, and
computes its own rows.
"""

import functools
import math
import operator
from collections.abc import Callable
from typing import Self

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from flax import struct
from jax import lax
from jax.sharding import Mesh, PartitionSpec

from nodereg_jax.graph.layout import Block, Layout, lay_out
from nodereg_jax.graph.mesh import AXIS, place, replicated, split

Slots = tuple[jax.Array, ...]  # A value for every slot of every block of a layout.

_CHUNK_ELEMENTS = {"cpu": 2**19}  # Small enough to stay in its cache.


class Pattern(struct.PyTreeNode):
  """Where a matrix's entries are. Repeated positions add up."""

  rows: jax.Array
  columns: jax.Array
  shape: tuple[int, int] = struct.field(pytree_node=False)
  by_row: Layout | None = None
  by_column: Layout | None = None
  mesh: Mesh | None = struct.field(pytree_node=False, default=None)

  @classmethod
  def laid_out(
    cls, rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], mesh: Mesh | None = None
  ) -> Self:
    """Builds both layouts on the host. The indices must be in range."""
    shards, ids = (
      mesh.size if mesh else 1,
      [x.astype(np.int32, copy=False) for x in (rows, columns)],
    )
    by_row = place(lay_out(ids[0], ids[1], shape, shards), mesh)
    by_column = place(lay_out(ids[1], ids[0], shape[::-1], shards), mesh)
    row_ids, column_ids = place(ids, mesh)
    return cls(row_ids, column_ids, shape, by_row, by_column, mesh)

  @property
  def T(self) -> "Pattern":
    layouts = self.by_column, self.by_row
    return Pattern(self.columns, self.rows, self.shape[::-1], *layouts, self.mesh)


class SparseMatrix(struct.PyTreeNode):
  """A pattern with values, differentiable in the values.

  Attributes:
    pattern: The entries' positions.
    values: `[entries]`, or `[entries, heads]` for one matrix per head.
    row_slots: The values as `pattern.by_row` arranges them.
    column_slots: Likewise for `pattern.by_column`.
  """

  pattern: Pattern
  values: jax.Array
  row_slots: Slots
  column_slots: Slots

  @classmethod
  def of(cls, pattern: Pattern, values: jax.Array) -> Self:
    # `_matmul` sends the whole gradient to `values`.
    fixed = replicated(lax.stop_gradient(values), pattern.mesh)
    slots = split((_slots(pattern.by_row, fixed), _slots(pattern.by_column, fixed)), pattern.mesh)
    return cls(pattern, split(values, pattern.mesh), *slots)._with_own_columns()

  @property
  def shape(self) -> tuple[int, int]:
    return self.pattern.shape

  @property
  def T(self) -> "SparseMatrix":
    return SparseMatrix(self.pattern.T, self.values, self.column_slots, self.row_slots)

  def scaled(self, factor_of_entry: Callable[[jax.Array], jax.Array]) -> Self:
    """Multiplies each value by a function of its index, without rearranging anything."""

    def scale(layout: Layout | None, slots: Slots) -> Slots:
      pairs = zip(_blocks(layout), slots, strict=True)
      return tuple(s * factor_of_entry(b.entries) for b, s in pairs)

    return self.replace(
      values=self.values * factor_of_entry(jnp.arange(len(self.values))),
      row_slots=scale(self.pattern.by_row, self.row_slots),
      column_slots=scale(self.pattern.by_column, self.column_slots),
    )._with_own_columns()

  def _with_own_columns(self) -> Self:
    """Makes the gathers' indices depend on the values, without changing any finite result.

    Otherwise XLA shares the gathers of the training and evaluation passes, and has to store them.
    """
    layout = self.pattern.by_row
    if layout is None:
      return self
    blocks = tuple(
      b.replace(columns=jnp.where(jnp.isnan(s if s.ndim == 2 else s[..., 0]), 0, b.columns))
      for b, s in zip(layout.blocks, self.row_slots, strict=True)
    )
    return self.replace(pattern=self.pattern.replace(by_row=layout.replace(blocks=blocks)))

  def __matmul__(self, x: jax.Array) -> jax.Array:
    """The product with `[columns, width]`, or with `[columns, heads, width]` head by head."""
    return _matmul(self, x.astype(jnp.result_type(x, float)))


@jax.custom_vjp
def sum_rows(pattern: Pattern, values: jax.Array) -> jax.Array:
  """Sums `[entries, ...]` into `[rows, ...]`."""
  return _reduce_rows(pattern, values, "add", 0)


@jax.custom_vjp
def take_rows(pattern: Pattern, x: jax.Array) -> jax.Array:
  """Gives each entry its row of `x`: the transpose of `sum_rows`."""
  return _take(_stored(replicated(x, pattern.mesh)), pattern.rows)


sum_rows.defvjp(lambda p, v: (sum_rows(p, v), p), lambda p, g: (None, take_rows(p, g)))
take_rows.defvjp(lambda p, x: (take_rows(p, x), p), lambda p, g: (None, sum_rows(p, g)))


def max_rows(pattern: Pattern, values: jax.Array) -> jax.Array:
  """Each row's largest value, or -inf. It carries no gradient."""
  return _reduce_rows(pattern, lax.stop_gradient(values), "max", -jnp.inf)


@jax.custom_vjp
def _matmul(matrix: SparseMatrix, x: jax.Array) -> jax.Array:
  return _product(matrix, x)


def _matmul_backward(
  saved: tuple[SparseMatrix, jax.Array], g: jax.Array
) -> tuple[SparseMatrix, jax.Array]:
  matrix, x = saved
  # This term is dropped before compilation unless something differentiates the values.
  d_values = _entry_dots(matrix.pattern, g, x).astype(matrix.values.dtype)
  return jax.tree.map(lambda _: None, matrix).replace(values=d_values), _matmul(matrix.T, g)


_matmul.defvjp(lambda matrix, x: (_matmul(matrix, x), (matrix, x)), _matmul_backward)


@jax.jit  # Traced once per shape, however often a model multiplies.
def _product(matrix: SparseMatrix, x: jax.Array) -> jax.Array:
  pattern, width = matrix.pattern, x.shape[-1]
  x = replicated(split(x, pattern.mesh), pattern.mesh)
  if x.ndim == 2 and len(matrix.values) > len(x) and (extra := _padding(width, pattern)):
    x = _stored(jnp.pad(x, ((0, 0), (0, extra))))

  def weighted(weights: jax.Array, columns: jax.Array) -> jax.Array:
    return _take(x, columns) * jnp.expand_dims(weights, range(weights.ndim, x.ndim))

  chunk = max(
    _CHUNK_ELEMENTS.get(jax.default_backend(), 2**26) // max(math.prod(x.shape[1:]), 1), 1
  )
  if pattern.by_row is None and len(matrix.values) > chunk:
    return _product_in_chunks(matrix, weighted, x, chunk)[..., :width]

  # A Python sum fuses into one pass; a sum over an axis materialises every slot.
  lines = [
    functools.reduce(
      operator.add, (weighted(slots[:, j], block.columns[:, j]) for j in range(slots.shape[1]))
    )
    for block, slots in zip(_blocks(pattern.by_row), matrix.row_slots, strict=True)
  ]
  start = _covered(pattern)
  rest = weighted(matrix.values[start:], pattern.columns[start:])
  return _lines_to_rows(pattern, lines, rest, "add", 0)[..., :width].astype(x.dtype)


def _padding(width: int, pattern: Pattern) -> int:
  """Whole SIMD vectors are up to twice as fast, which pays for copying rows that are read often."""
  if pattern.by_row is None and jax.default_backend() == "cpu" and 24 < width < 64:
    return 64 - width  # XLA's scatters use none below this width.
  return -width % 8 if width > 4 else 0


def _product_in_chunks(
  matrix: SparseMatrix, weighted: Callable, x: jax.Array, chunk: int
) -> jax.Array:
  """Without a layout, holds the messages of `chunk` entries at a time."""
  pattern, count = matrix.pattern, len(matrix.values)

  def add(index: jax.Array, out: jax.Array) -> jax.Array:
    start = jnp.minimum(index * chunk, count - chunk)
    rows, columns, values = (
      lax.dynamic_slice_in_dim(part, start, chunk)
      for part in (pattern.rows, pattern.columns, matrix.values)
    )
    is_new = start + jnp.arange(chunk) >= index * chunk  # The last chunk overlaps the one before.
    messages = weighted(values, columns).astype(out.dtype)
    return out.at[jnp.where(is_new, rows, len(out))].add(messages, mode="drop")

  return lax.fori_loop(
    0, -(-count // chunk), add, jnp.zeros_like(x, shape=(matrix.shape[0], *x.shape[1:]))
  )


@jax.jit
def _entry_dots(pattern: Pattern, left: jax.Array, right: jax.Array) -> jax.Array:
  """For each entry, the dot product over the last axis of its row of `left` and column of `right`.

  The width is cut into parts whose sum fuses, so that about an eighth of it is stored per entry.
  """
  _, *heads, width = left.shape
  # Gathers of under 32 values are slow, which several heads' narrow parts would be.
  lanes = max(-(-width // 8), min(32 // heads[0], width) if heads else 1)
  parts = -(-width // lanes)

  def cut(x: jax.Array) -> jax.Array:
    x = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, parts * lanes - width)])
    x = jnp.moveaxis(x, -1, 1)
    return _stored(replicated(x.reshape(len(x) * parts, -1), pattern.mesh))

  cut_left, cut_right = cut(left), cut(right)
  products = (
    _take(cut_left, pattern.rows * parts + i) * _take(cut_right, pattern.columns * parts + i)
    for i in range(parts)
  )
  sums = _stored(functools.reduce(operator.add, products)).reshape(-1, lanes, *heads)
  if not heads:
    return sums.sum(axis=1)
  return _stored(functools.reduce(operator.add, jnp.unstack(sums, axis=1)))


@functools.partial(jax.jit, static_argnums=(2, 3))
def _reduce_rows(pattern: Pattern, values: jax.Array, how: str, empty: float) -> jax.Array:
  values = replicated(values, pattern.mesh)
  covered = _with_empty(pattern.by_row, values, empty)
  combine = {"add": jnp.add, "max": jnp.maximum}[how]
  lines = [
    functools.reduce(combine, (_take(covered, slot) for slot in block.entries.T))
    for block in _blocks(pattern.by_row)
  ]
  return _lines_to_rows(pattern, lines, values[_covered(pattern) :], how, empty)


def _lines_to_rows(
  pattern: Pattern, lines: list[jax.Array], rest: jax.Array, how: str, empty: float
) -> jax.Array:
  """Merges each block's lines, and the entries that no block covers, into rows."""
  if pattern.by_row is None:
    segment = {"add": jraph.segment_sum, "max": jraph.segment_max}[how]
    return segment(rest, pattern.rows, pattern.shape[0])

  def merge(out: jax.Array, rows: jax.Array, tail: jax.Array) -> jax.Array:
    into = getattr(out.at[rows % len(out) if pattern.mesh else rows], how)
    return into(tail, mode="promise_in_bounds", wrap_negative_indices=False)

  if pattern.mesh:  # The compiler cannot know that a line's row is on the line's device.
    own = PartitionSpec(AXIS)
    merge = jax.shard_map(merge, mesh=pattern.mesh, in_specs=own, out_specs=own)
  out, *tails = split(lines, pattern.mesh)
  for block, tail in zip(pattern.by_row.blocks[1:], tails, strict=True):
    out = merge(out, block.rows, tail)
  padding = [(0, pattern.shape[0] - len(out))] + [(0, 0)] * (out.ndim - 1)
  out = jnp.pad(out, padding, constant_values=empty)
  return getattr(out.at[pattern.rows[_covered(pattern) :]], how)(rest)


def _slots(layout: Layout | None, values: jax.Array) -> Slots:
  covered = _with_empty(layout, values, 0)
  return tuple(_take(covered, block.entries) for block in _blocks(layout))


def _with_empty(layout: Layout | None, values: jax.Array, empty: float) -> jax.Array:
  """The values that the layout covers, and then the one that its empty slots read."""
  padding = [(0, 1)] + [(0, 0)] * (values.ndim - 1)
  return _stored(jnp.pad(values[: layout.size if layout else 0], padding, constant_values=empty))


def _stored(x: jax.Array) -> jax.Array:
  """`x`, computed once and not again inside each gather that reads it.

  XLA's CPU backend fuses across `optimization_barrier`, but not across a scatter.
  """
  if jax.default_backend() != "cpu" or not x.size:
    return x
  return jnp.asarray(x).at[np.zeros(2, int)].add(0)  # One index would become a fusable update.


def _take(x: jax.Array, indices: jax.Array) -> jax.Array:
  return jnp.asarray(x).at[indices].get(mode="promise_in_bounds", wrap_negative_indices=False)


def _blocks(layout: Layout | None) -> tuple[Block, ...]:
  return layout.blocks if layout else ()


def _covered(pattern: Pattern) -> int:
  return pattern.by_row.size if pattern.by_row else 0
