"""The blocks of features that `auto`'s experts choose from."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import (
  diffused,
  normalized,
  product,
  row_mean,
  with_loops,
  without_self_loops,
)
from nodereg_jax.adjacency import undirected as both_ways
from nodereg_jax.methods.auto import structure
from nodereg_jax.methods.auto.basis import Basis, Matrix, unit_rows

_OWN_WIDTH, _NEIGHBOR_WIDTH, _PROPAGATED_WIDTH = 256, 96, 128
_NARROW = 32  # Up to this many columns get bins and sums, and are too few to locate a node.
_MIN_BAG_COLUMNS = 64
# Steps, and restart probability.
_DIFFUSIONS = {"propagated": (10, 0.1), "nearby": (3, 0.2), "alone": (0, 0.0)}
_MAX_FULL_WIDTH_WORK = 1.5e8  # (edges + 4 × nodes) × columns, up to which bags propagate unreduced.


@dataclasses.dataclass(frozen=True)
class Views:
  """A graph's feature blocks, each `[nodes, width]`.

  Attributes:
    blocks: `own` features and their `bins`; means, and for few columns sums, over `neighbors`,
      and `neighbor_bins`; features `propagated` far, `nearby` or left `alone`; structural `roles`;
      and spectral `positions`. A block that does not apply is absent.
    adjacency: Without self-loops, and with a typical weight of 1.
    undirected: Its symmetric form.
    directions: Matrices that sum over a node's neighbours: one, or senders and receivers apart.
    positions: Before scaling, if there is such a block.
    has_numbers: Whether any feature is not part of a bag.
    is_lean: Whether the one block is `own`, or without features `roles`.
    environments: Each node's, numbered, for a named method that reads them.
  """

  blocks: dict[str, np.ndarray]
  adjacency: sp.csr_array
  undirected: sp.csr_array
  directions: list[sp.csr_array]
  positions: np.ndarray | None
  has_numbers: bool
  is_lean: bool
  environments: np.ndarray | None = None

  @functools.cached_property
  def label_paths(self) -> structure.LabelPaths:
    return structure.LabelPaths(self.directions, self.undirected)

  def row_width(self, num_classes: int) -> int:
    """The width of all blocks together, but for the smoothed ones."""
    stored = sum(x.shape[1] for name, x in self.blocks.items() if name not in _DIFFUSIONS)
    return stored + (2 * len(self.directions) + 1) * num_classes

  def matrix(
    self, names: Sequence[str], one_hot: np.ndarray, rows: np.ndarray | slice = slice(None)
  ) -> np.ndarray:
    """Some rows of some blocks, side by side. The block `labels` is made from `one_hot`."""
    parts = [
      self.label_paths.context(one_hot, rows) if name == "labels" else self.blocks[name][rows]
      for name in names
    ]
    return np.hstack(parts) if parts[1:] else parts[0]


def make_views(
  numbers: Matrix,
  bags: sp.csr_array,
  adjacency: sp.csr_array,
  basis: Basis,
  known_positions: tuple[np.ndarray, np.ndarray] | None = None,
) -> Views:
  """Builds the blocks, fitting whatever `basis` does not hold yet.

  Args:
    numbers: Features on any scale, NaN where missing. Many sparse columns count as a bag.
    bags: Word or category indicators.
    adjacency: `[u, v]` is the weight of the edge from u to v.
    basis: Empty for training, and the same one for predicting. If it holds `lean` as true, nothing
      is computed from the edges, unless there are no features.
    known_positions: For predicting: the trained positions, and a mask of the nodes that have one.
  """
  adjacency = sp.csr_array(without_self_loops(adjacency), dtype=np.float32)
  adjacency.eliminate_zeros()
  adjacency /= basis.keep(
    "weight", lambda: np.median(adjacency.data) if adjacency.nnz else np.float32(1)
  )
  undirected = both_ways(adjacency)
  differs = (adjacency != undirected).nnz > 0
  is_directed = basis.keep("directed", lambda: differs)
  adjacency = adjacency if differs else undirected  # One copy.
  directions = [adjacency.T.tocsr(), adjacency] if is_directed else [undirected]

  dense, bags = separate(numbers, bags, basis.keep("is_bag", lambda: bag_columns(numbers)))
  is_lean = bool(basis.keep("lean", lambda: False))
  own = _own_features(dense, bags, basis)
  if is_lean:
    blocks = {"own": np.hstack([part.scaled for part in own.values()])} if own else {}
  else:
    blocks = _feature_blocks(own, dense.shape[1], undirected, directions, basis)
  is_narrow = dense.shape[1] + bags.shape[1] <= _NARROW and not is_lean
  if not (is_lean and blocks):
    roles = basis.standardized("roles", structure.roles(adjacency, undirected, thorough=is_narrow))
    if not blocks:
      roles = np.hstack([roles, basis.binned("roles", roles)])
    blocks["roles"] = basis.scaled("roles", roles)
  positions = None
  if is_narrow:
    if known_positions is None:
      positions = structure.positions(undirected)
    else:
      positions = structure.extended_positions(undirected, *known_positions)
    blocks["positions"] = basis.scaled("positions", positions)
  return Views(blocks, adjacency, undirected, directions, positions, dense.shape[1] > 0, is_lean)


def bag_columns(numbers: Matrix, is_category: np.ndarray | None = None) -> np.ndarray:
  """Those that are binary, or non-negative and mostly zero, if there are many on one scale."""
  count = lambda is_true: np.asarray(is_true.sum(axis=0))
  used, positive, ones = count(numbers != 0), count(numbers > 0), count(numbers == 1)
  is_binary = ones == used
  is_like = is_binary | ((positive >= 0.9 * used) & (used <= 0.75 * numbers.shape[0]))
  is_like &= count(numbers < 0) == 0
  if is_category is not None:
    is_like &= ~is_category
  # A bag's rows are scaled to length 1, which would erase an amount and let it drown the words.
  if np.sum(is_like & ~is_binary) < _MIN_BAG_COLUMNS:
    is_like &= 2 * ones >= used
  elif is_like.any():
    sizes = count(numbers * (numbers > 0)) / np.maximum(positive, 1)
    is_like &= ~(sizes > 100 * np.nanmedian(sizes[is_like & (used > 0)]))
  return is_like & (is_like.sum() >= _MIN_BAG_COLUMNS)


def separate(
  numbers: Matrix, bags: sp.csr_array, chosen: np.ndarray
) -> tuple[np.ndarray, sp.csr_array]:
  """Moves the chosen columns over to the bags, and makes the rest dense."""
  moved, rest = sp.csr_array(numbers[:, chosen], dtype=np.float32), numbers[:, ~chosen]
  moved.data = np.nan_to_num(moved.data)
  rest = rest if isinstance(rest, np.ndarray) else rest.toarray()
  return rest.astype(np.float32, copy=False), sp.hstack(
    [moved, bags], format="csr", dtype=np.float32
  )


class _Own(NamedTuple):
  """One kind of a node's own features. Bags also keep their earlier forms, to be smoothed."""

  scaled: np.ndarray
  words: Any = None
  topics: Any = None


def _own_features(dense: np.ndarray, bags: sp.csr_array, basis: Basis) -> dict[str, _Own]:
  own = {}
  if bags.shape[1]:
    words = basis.idf_weighted("bags", bags)
    topics = basis.projected("bags", words, _OWN_WIDTH, centered=False)
    own["bags"] = _Own(basis.scaled("bags", topics), words, topics)
  if dense.shape[1]:
    x = basis.standardized("numbers", dense)
    x = basis.projected("numbers", x, _OWN_WIDTH) if x.shape[1] > _PROPAGATED_WIDTH else x
    own["numbers"] = _Own(basis.scaled("numbers", x))
  return own


def _feature_blocks(
  parts: dict[str, _Own],
  num_numbers: int,
  undirected: sp.csr_array,
  directions: list[sp.csr_array],
  basis: Basis,
) -> dict[str, np.ndarray]:
  smoother = normalized(with_loops(undirected))
  own, shared, blocks = [part.scaled for part in parts.values()], [], {}
  smoothed: dict[str, list[np.ndarray]] = {name: [] for name in _DIFFUSIONS}
  if "bags" in parts:
    scaled, words, topics = parts["bags"]
    shared.append(scaled[:, :_NEIGHBOR_WIDTH])
    work = (undirected.nnz + 4 * len(topics)) * words.shape[1]
    is_affordable = basis.keep("full_width", lambda: work <= _MAX_FULL_WIDTH_WORK)
    for name, diffusion in _DIFFUSIONS.items():
      x = words.toarray() if is_affordable and name == "propagated" else topics
      x = unit_rows(diffused(smoother, x, *diffusion))
      smoothed[name].append(3 * unit_rows(basis.projected(f"{name}.bags", x, _PROPAGATED_WIDTH)))
  if "numbers" in parts:
    shared.append(own[-1][:, :_PROPAGATED_WIDTH])
    for name, diffusion in _DIFFUSIONS.items():
      x = diffused(smoother, shared[-1], *diffusion)
      smoothed[name].append(basis.scaled(f"{name}.numbers", x))
    if num_numbers <= _NARROW:
      blocks["bins"] = basis.scaled("bins", basis.binned("bins", own[-1]))
  if not own:
    return {}

  x = np.hstack(shared)
  mean = row_mean(undirected)
  one_step = product(mean, x)
  means = [one_step if d is undirected else product(row_mean(d), x) for d in directions]
  neighbors = [*means, product(mean, one_step)]
  if "bins" in blocks:
    # Sums start from zero for the smallest value, so that those of an indicator are counts.
    amounts = own[-1] - basis.keep("least", lambda: np.quantile(own[-1], 0.01, axis=0))
    sums = np.hstack([direction @ amounts for direction in directions])
    neighbors.append(basis.standardized("sums", sums))
    around = basis.scaled("neighbor_bins", product(mean, blocks["bins"]))
    blocks["neighbor_bins"] = around
  return blocks | {
    "own": np.hstack(own),
    "neighbors": np.hstack([basis.scaled(f"neighbors.{i}", x) for i, x in enumerate(neighbors)]),
    **{name: np.hstack(parts, dtype=np.float32) for name, parts in smoothed.items()},
  }
