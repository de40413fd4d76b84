"""The blocks of features that `auto`'s experts choose from."""

import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected as both_ways
from nodereg_jax.adjacency import without_self_loops
from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.methods.auto import structure
from nodereg_jax.methods.auto.basis import Basis, Matrix
from nodereg_jax.methods.auto.blocks import DIFFUSIONS, feature_blocks, own_parts
from nodereg_jax.methods.auto.columns import NARROW, resolve_kinds

# Blocks that no network on rows reads.
_NOT_IN_ROWS = {*DIFFUSIONS, "numbers"}


@dataclasses.dataclass(frozen=True)
class Views:
  """A graph's feature blocks, each `[nodes, width]`.

  Attributes:
    blocks: `own` features and their `bins`; means, and for few columns sums, over `neighbors`,
      and `neighbor_bins`; features `propagated` far, `nearby` or left `alone`; structural `roles`;
      spectral `positions`; and beside many categories or an embedding, the `numbers` alone. A
      block that does not apply is absent.
    adjacency: Without self-loops, and with a typical weight of 1.
    undirected: Its symmetric form.
    directions: Matrices that sum over a node's neighbours: one, or senders and receivers apart.
    positions: Before scaling, if there is such a block.
    has_numbers: Whether any feature means something by itself, unlike a word or a coordinate.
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
    """The width of all the blocks that networks on rows read."""
    stored = sum(x.shape[1] for name, x in self.blocks.items() if name not in _NOT_IN_ROWS)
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
  features: Matrix,
  kinds: np.ndarray,
  adjacency: sp.csr_array,
  basis: Basis,
  *,
  known_positions: tuple[np.ndarray, np.ndarray] | None = None,
) -> Views:
  """Builds the blocks, fitting whatever `basis` does not hold yet.

  Args:
    features: On any scale, NaN where missing.
    kinds: Each column's `FeatureKind`. The basis keeps what `resolve_kinds` makes of them.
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

  kinds = basis.keep("kinds", lambda: resolve_kinds(features, kinds))
  is_lean = bool(basis.keep("lean", lambda: False))
  parts = own_parts(features, kinds, basis)
  blocks = feature_blocks(parts, undirected, directions, basis) if parts and not is_lean else {}
  if parts:
    blocks["own"] = np.hstack([part.scaled for part in parts.values()])
  is_narrow = bool(np.sum(kinds != FeatureKind.EDGE_SUMMARY) <= NARROW) and not is_lean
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
  has_numbers = "numbers" in parts or "categories" in parts
  return Views(blocks, adjacency, undirected, directions, positions, has_numbers, is_lean)
