"""The host-built arrangement of a sparse matrix's rows that turns sums into gathers.

Each row's first entries fill one line of a `head` block, in row order. What is left is cut into
equal pieces, the lines of a `tail` block, and only those are scattered. XLA fuses a block's
gathers into one pass, so no entries × width array ever exists.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from flax import struct

_WIDTHS = (2, 4, 8, 16)
# Scattering one line costs about as much as gathering this many (measured on the CPU).
_SCATTER_COST = 8


class Block(struct.PyTreeNode):
  """Lines of slots, each slot one matrix entry.

  Attributes:
    entries: `[lines, width]`: each slot's index among the entries, or if empty their count.
    columns: `[lines, width]`: its column. An empty slot repeats a column of the same row, so that
      a NaN in some unrelated row of the operand cannot leak in through a zero weight.
    rows: `[lines]`; None where line i is row i.
  """

  entries: Any
  columns: Any
  rows: Any


class Layout(struct.PyTreeNode):
  """The blocks that hold a matrix's first `size` entries."""

  blocks: tuple[Block, ...]
  size: int = struct.field(pytree_node=False)


def stable_order(rows: np.ndarray, num_rows: int) -> tuple[np.ndarray, np.ndarray]:
  """The order that sorts entries by row, and where each row ends in it, in linear time."""
  one_each = np.ones(len(rows), bool), rows, np.arange(len(rows) + 1, dtype=np.int32)
  by_row = sp.csc_array(one_each, (num_rows, len(rows))).tocsr()
  return by_row.indices.astype(np.int32, copy=False), by_row.indptr[1:]


def lay_out(
  rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], shards: int = 1
) -> Layout | None:
  """Arranges validated entries by row, on the host. None if there are no entries.

  With several `shards`, each block splits into as many equal runs of lines, and the lines of a run
  belong to the same run of rows.
  """
  if not len(rows):
    return None
  num_rows, num_columns = shape
  order, ends = stable_order(rows, num_rows)
  lengths = np.diff(ends, prepend=0)
  head_width, tail_width = _cheapest_widths(lengths)

  def block(line_rows: np.ndarray, skipped: np.ndarray | int, width: int) -> Block:
    end = ends[line_rows, None]
    positions = (ends[line_rows] - lengths[line_rows] + skipped)[:, None] + np.arange(width)
    entries = order[np.minimum(positions, end - 1)]
    slot_columns = columns[entries].astype(np.int32, copy=False)
    return Block(np.where(positions < end, entries, len(rows)), slot_columns, None)

  blocks = [block(np.arange(num_rows), 0, head_width)]
  pieces = _tail_pieces(lengths, head_width, tail_width)
  if pieces.any():
    # Each shard's last row takes empty lines, until all shards have equally many.
    per_shard = pieces.reshape(shards, -1).sum(axis=1)
    pieces[num_rows // shards - 1 :: num_rows // shards] += per_shard.max() - per_shard
    tail_rows = np.repeat(np.arange(num_rows, dtype=np.int32), pieces)
    position_in_row = np.arange(len(tail_rows)) - (np.cumsum(pieces) - pieces)[tail_rows]
    skipped = head_width + position_in_row * tail_width
    if num_rows < num_columns:  # Few long rows: sweep the large operand once, not once per row.
      sweep = np.argsort(skipped / lengths[tail_rows], kind="stable")
      tail_rows, skipped = tail_rows[sweep], skipped[sweep]
    tail = block(tail_rows, skipped, tail_width)
    blocks.append(tail.replace(rows=tail_rows))
  return Layout(tuple(blocks), len(rows))


def _tail_pieces(lengths: np.ndarray, head_width: int, tail_width: int) -> np.ndarray:
  return -(-np.maximum(lengths - head_width, 0) // tail_width)


def _cheapest_widths(lengths: np.ndarray) -> tuple[int, int]:
  distinct, counts = np.unique(lengths, return_counts=True)

  def cost(widths: tuple[int, int]) -> int:
    head, tail = widths
    return len(lengths) * head + counts @ _tail_pieces(distinct, head, tail) * (
      tail + _SCATTER_COST
    )

  return min(((head, tail) for head in _WIDTHS for tail in _WIDTHS), key=cost)
