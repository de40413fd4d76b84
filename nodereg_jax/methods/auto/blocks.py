"""The blocks that come from features: a node's own, its neighbours', and those of its edges."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import diffused, normalized, product, row_mean, with_loops
from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.methods.auto.basis import Basis, Matrix, unit_rows
from nodereg_jax.methods.auto.columns import NARROW, dense_columns, sparse_columns
from nodereg_jax.methods.auto.structure import LabelPaths

# Steps, and restart probability.
DIFFUSIONS = {"propagated": (10, 0.1), "nearby": (3, 0.2), "alone": (0, 0.0)}
_OWN_WIDTH, _NEIGHBOR_WIDTH, _PROPAGATED_WIDTH = 256, 96, 128
RELATION_WIDTH = 384  # Of the neighbours' means, over all relations together.
_MAX_FULL_WIDTH_WORK = 1.5e8  # (edges + 4 × nodes) × columns, up to which bags propagate unreduced.


class Part(NamedTuple):
  """One kind of a node's own features, scaled so that no kind drowns another.

  Attributes:
    scaled: What the experts see.
    columns: How many features it came from.
    topics: For bags and embeddings, which are smoothed by direction: the leading components.
    words: For bags: the weighted columns themselves.
  """

  scaled: np.ndarray
  columns: int
  topics: np.ndarray | None = None
  words: sp.csr_array | None = None

  @property
  def shared(self) -> np.ndarray:
    """The columns that neighbours see."""
    return self.scaled[:, : _PROPAGATED_WIDTH if self.topics is None else _NEIGHBOR_WIDTH]


def own_parts(features: Matrix, kinds: np.ndarray, basis: Basis) -> dict[str, Part]:
  """A part for each of the resolved kinds that occurs, but for the summaries of edges."""
  parts = {}
  if (chosen := kinds == FeatureKind.BAG).any():
    words = basis.idf_weighted("bags", sparse_columns(features, chosen))
    topics = basis.projected("bags", words, _OWN_WIDTH, centered=False)
    parts["bags"] = Part(basis.scaled("bags", topics), chosen.sum(), topics, words)
  if (chosen := kinds == FeatureKind.EMBEDDING).any():
    vectors = basis.centered("embeddings", dense_columns(features, chosen))
    topics = basis.projected("embeddings", vectors, _PROPAGATED_WIDTH, centered=False)
    parts["embeddings"] = Part(basis.scaled("embeddings", topics), chosen.sum(), topics)
  for name, kind in (("categories", FeatureKind.CATEGORY), ("numbers", FeatureKind.NUMBER)):
    if (chosen := kinds == kind).any():
      x = basis.standardized(name, dense_columns(features, chosen))
      x = basis.projected(name, x, _OWN_WIDTH) if x.shape[1] > _PROPAGATED_WIDTH else x
      parts[name] = Part(basis.scaled(name, x), chosen.sum())
  return parts


def feature_blocks(
  parts: dict[str, Part], undirected: sp.csr_array, directions: list[sp.csr_array], basis: Basis
) -> dict[str, np.ndarray]:
  """All that `Views.blocks` holds of at least one part, but for `own`."""
  blocks = smoothed_blocks(DIFFUSIONS, parts, undirected, basis)
  x, mean = np.hstack([part.shared for part in parts.values()]), row_mean(undirected)
  one_step = product(mean, x)
  means = [one_step if d is undirected else product(row_mean(d), x) for d in directions]
  neighbors = [*means, product(mean, one_step)]
  if "numbers" in parts and parts["numbers"].columns <= NARROW:
    numbers = parts["numbers"].scaled
    blocks["bins"] = basis.scaled("bins", basis.binned("bins", numbers))
    blocks["neighbor_bins"] = basis.scaled("neighbor_bins", product(mean, blocks["bins"]))
    # Sums start from zero for the smallest value, so that those of an indicator are counts.
    amounts = numbers - basis.keep("least", lambda: np.quantile(numbers, 0.01, axis=0))
    sums = np.hstack([direction @ amounts for direction in directions])
    neighbors.append(basis.standardized("sums", sums))
  if "numbers" in parts and {"categories", "embeddings"} & parts.keys():
    blocks["numbers"] = parts["numbers"].scaled
  scaled = [basis.scaled(f"neighbors.{i}", x) for i, x in enumerate(neighbors)]
  return blocks | {"neighbors": np.hstack(scaled)}


def summary_blocks(summaries: np.ndarray, basis: Basis, *, binned: bool) -> dict[str, np.ndarray]:
  """Statistics of a node's edges. They describe its neighbourhood already, and are not smoothed."""
  x = basis.standardized("summaries", summaries)
  blocks = {"summaries": basis.scaled("summaries", x)}
  if binned and summaries.shape[1] <= 2 * NARROW:
    blocks["summary_bins"] = basis.scaled("summary_bins", basis.binned("summary_bins", x))
  return blocks


def relation_block(
  parts: dict[str, Part], relations: Sequence[LabelPaths], basis: Basis
) -> np.ndarray:
  """In each relation and direction, a node's degree and its neighbours' means."""
  directions = [direction for relation in relations for direction in relation.directions]
  degrees = np.log1p(np.stack([direction.sum(axis=1) for direction in directions], axis=1))
  block = basis.scaled("relations.degrees", basis.standardized("relations.degrees", degrees))
  if not parts:
    return block
  x, count = np.hstack([part.shared for part in parts.values()]), len(directions) + len(relations)
  if x.shape[1] > RELATION_WIDTH // count:
    x = basis.projected("relations", x, max(RELATION_WIDTH // count, 1))
  means = [product(row_mean(direction), x) for direction in directions]
  # Between two kinds of node, it takes two steps to reach one's like.
  walks = (row_mean(relation.undirected) for relation in relations)
  means += [product(walk, product(walk, x)) for walk in walks]
  share = min(4 / count, 1) ** 0.5  # Many relations must not drown a node's own features.
  return np.hstack(
    [block, *(share * basis.scaled(f"relations.{i}", mean) for i, mean in enumerate(means))]
  )


def smoothed_blocks(
  names: Iterable[str],
  parts: dict[str, Part],
  undirected: sp.csr_array,
  basis: Basis,
  prefix: str = "",
) -> dict[str, np.ndarray]:
  """Some of `DIFFUSIONS`. `prefix` keeps apart, in the basis, those over different edges."""
  smoother = normalized(with_loops(undirected))

  def smoothed(block: str, kind: str, part: Part) -> np.ndarray:
    name, x = f"{prefix}{block}.{kind}", part.topics
    if x is None:
      return basis.scaled(name, diffused(smoother, part.shared, *DIFFUSIONS[block]))
    if part.words is not None and block == "propagated":
      work = (undirected.nnz + 4 * len(x)) * part.columns
      if basis.keep("full_width", lambda: work <= _MAX_FULL_WIDTH_WORK):
        x = part.words.toarray()
    x = unit_rows(diffused(smoother, x, *DIFFUSIONS[block]))
    return 3 * unit_rows(basis.projected(name, x, _PROPAGATED_WIDTH))

  return {
    block: np.hstack([smoothed(block, *item) for item in parts.items()], dtype=np.float32)
    for block in names
  }
