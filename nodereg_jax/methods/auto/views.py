"""The blocks of features that `auto`'s experts choose from."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected as both_ways
from nodereg_jax.adjacency import without_self_loops
from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.methods.auto import structure
from nodereg_jax.methods.auto.basis import Basis, Matrix
from nodereg_jax.methods.auto.blocks import (
  DIFFUSIONS,
  feature_blocks,
  own_parts,
  relation_block,
  smoothed_blocks,
  summary_blocks,
)
from nodereg_jax.methods.auto.columns import NARROW, dense_columns, resolve_kinds

# Blocks that no network on rows reads.
_NOT_IN_ROWS = {*DIFFUSIONS, "numbers"}
MAX_SELF_TRAINED_RELATIONS = 4
MAX_RELATION_CONTEXT = 1024  # Columns of labels around a node, over all relations.


@dataclasses.dataclass(frozen=True)
class Views:
  """A graph's feature blocks, each `[nodes, width]`.

  Attributes:
    blocks: `own` features and their `bins`; means, and for few columns sums, over `neighbors`,
      and `neighbor_bins`; features `propagated` far, `nearby` or left `alone`; structural `roles`;
      spectral `positions`; beside many categories or an embedding, the `numbers` alone;
      `summaries` of a node's edges and `summary_bins`; and degrees and means in each of several
      `relations`. A block that does not apply is absent.
    adjacency: Without self-loops, and with a typical weight of 1.
    undirected: Its symmetric form.
    directions: Matrices that sum over a node's neighbours: one, or senders and receivers apart.
    positions: Before scaling, if there is such a block; beside them, those of the relations.
    has_numbers: Whether any feature means something by itself, unlike a word or a coordinate.
    is_lean: Whether the only blocks are `summaries` and `own`, or without features `roles`.
    relations: If there are several types of edge, the graph of each, by its name. A few of them
      have one block each, `positions` or else `nearby`.
    environments: Each node's, numbered, for a named method that reads them.
  """

  blocks: dict[str, np.ndarray]
  adjacency: sp.csr_array
  undirected: sp.csr_array
  directions: list[sp.csr_array]
  positions: np.ndarray | None
  has_numbers: bool
  is_lean: bool
  relations: dict[str, "Views"]
  environments: np.ndarray | None = None

  @functools.cached_property
  def label_paths(self) -> structure.LabelPaths:
    return structure.LabelPaths(self.directions, self.undirected)

  def along(self, relation: str | None) -> "Views":
    """The graph of one type of edge, or of all."""
    return self if relation is None else self.relations[relation]

  def relation_context_width(self, num_classes: int) -> int:
    """That of the block `relation_labels`; 0 where it does not apply or would be too wide."""
    width = num_classes * sum(own.label_paths.context_columns for own in self.relations.values())
    return width if width <= MAX_RELATION_CONTEXT else 0

  def row_width(self, num_classes: int) -> int:
    """The width of all the blocks that networks on rows read."""
    stored = sum(x.shape[1] for name, x in self.blocks.items() if name not in _NOT_IN_ROWS)
    labels = self.label_paths.context_columns * num_classes
    return stored + labels + self.relation_context_width(num_classes)

  def matrix(
    self, names: Sequence[str], one_hot: np.ndarray, rows: np.ndarray | slice = slice(None)
  ) -> np.ndarray:
    """Some rows of some blocks, side by side.

    The blocks `labels` and, for each relation apart, `relation_labels` are made from `one_hot`.
    """
    parts = []
    for name in names:
      if name == "labels":
        parts.append(self.label_paths.context(one_hot, rows))
      elif name == "relation_labels":
        parts += [own.label_paths.context(one_hot, rows) for own in self.relations.values()]
      else:
        parts.append(self.blocks[name][rows])
    return np.hstack(parts) if parts[1:] else parts[0]


def make_views(
  features: Matrix,
  kinds: np.ndarray,
  adjacency: sp.csr_array,
  basis: Basis,
  *,
  relations: Mapping[str, sp.csr_array] | None = None,
  known_positions: tuple[np.ndarray, np.ndarray] | None = None,
) -> Views:
  """Builds the blocks, fitting whatever `basis` does not hold yet.

  Args:
    features: On any scale, NaN where missing.
    kinds: Each column's `FeatureKind`. The basis keeps what `resolve_kinds` makes of them.
    adjacency: `[u, v]` is the weight of the edge from u to v.
    basis: Empty for training, and the same one for predicting. If it holds `lean` as true, nothing
      is computed from the edges, unless there are no features.
    relations: The part of `adjacency` that each type of edge has, always in the same order.
    known_positions: For predicting: the trained positions, and a mask of the nodes that have one.
  """
  adjacency = _unit_weights("weight", adjacency, basis)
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
  if (is_summary := kinds == FeatureKind.EDGE_SUMMARY).any():
    blocks |= summary_blocks(dense_columns(features, is_summary), basis, binned=not is_lean)

  apart = _relation_views(relations or {}, basis, directed=bool(is_directed), lean=is_lean)
  if apart and not is_lean:
    blocks["relations"] = relation_block(parts, [own.label_paths for own in apart.values()], basis)
  few = list(apart.values()) if len(apart) <= MAX_SELF_TRAINED_RELATIONS and not is_lean else []
  positions = None
  if is_narrow:
    overall, *others = _positions([undirected, *(own.undirected for own in few)], known_positions)
    positions = np.hstack([overall, *others])
    blocks["positions"] = basis.scaled("positions", overall)
    for index, (own, x) in enumerate(zip(few, others, strict=True)):
      own.blocks["positions"] = basis.scaled(f"relations.{index}.positions", x)
  else:
    for index, own in enumerate(few):
      prefix = f"relations.{index}."
      own.blocks.update(smoothed_blocks(["nearby"], parts, own.undirected, basis, prefix))
  has_numbers = "numbers" in parts or "categories" in parts
  return Views(blocks, adjacency, undirected, directions, positions, has_numbers, is_lean, apart)


def _relation_views(
  relations: Mapping[str, sp.csr_array], basis: Basis, *, directed: bool, lean: bool
) -> dict[str, Views]:
  """Without blocks. A lone relation is the whole graph, and gets none."""
  views = {}
  for index, (name, edges) in enumerate(relations.items() if len(relations) > 1 else ()):
    edges = _unit_weights(f"relations.{index}.weight", edges, basis)
    undirected = both_ways(edges)
    directions = [edges.T.tocsr(), edges] if directed else [undirected]
    views[name] = Views({}, directions[-1], undirected, directions, None, False, lean, {})
  return views


def _positions(
  graphs: list[sp.csr_array], known: tuple[np.ndarray, np.ndarray] | None
) -> list[np.ndarray]:
  """In each graph. The known ones stand side by side."""
  if known is None:
    return [structure.positions(graph) for graph in graphs]
  stored, is_known = known
  pairs = zip(graphs, np.hsplit(stored, len(graphs)), strict=True)
  return [structure.extended_positions(graph, own, is_known) for graph, own in pairs]


def _unit_weights(name: str, adjacency: sp.csr_array, basis: Basis) -> sp.csr_array:
  """A copy without self-loops, whose typical weight was 1 in training."""
  adjacency = sp.csr_array(without_self_loops(adjacency), dtype=np.float32)
  adjacency.eliminate_zeros()
  adjacency /= basis.keep(
    name, lambda: np.median(adjacency.data) if adjacency.nnz else np.float32(1)
  )
  return adjacency
