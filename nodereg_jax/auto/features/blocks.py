"""The blocks that come from features: a node's own, its neighbours', and its relations'."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import diffused, normalized, product, row_mean, with_loops, with_weights
from nodereg_jax.auto.features.columns import dense_columns, sparse_columns
from nodereg_jax.auto.features.edges import Edges
from nodereg_jax.auto.features.spec import Diffusion, FeatureSpec
from nodereg_jax.auto.features.transforms import (
  PCA,
  BlockScaling,
  Centering,
  FromZero,
  Matrix,
  RobustScaling,
  TfIdf,
  Transforms,
  TruncatedSVD,
  unit_rows,
)
from nodereg_jax.data.dataset import FeatureKind

_SIMILARITY_WIDTH, _EDGES_PER_CHUNK = 64, 2**14


class Part(NamedTuple):
  """One kind of a node's own features, scaled so that no kind drowns another.

  Attributes:
    scaled: What the experts see.
    shared: The leading columns of that, which neighbours see.
    topics: For bags and embeddings, which are smoothed by direction: the leading components.
    words: For bags: the weighted columns themselves.
  """

  scaled: np.ndarray
  shared: np.ndarray
  topics: np.ndarray | None = None
  words: sp.csr_array | None = None


def own_parts(features: Matrix, spec: FeatureSpec, transforms: Transforms) -> dict[str, Part]:
  """A part for each kind of column that occurs, but for the summaries of edges."""
  parts, kinds, apply = {}, np.array(spec.kinds), transforms.apply
  if (chosen := kinds == FeatureKind.BAG).any():
    words = apply(TfIdf, "bags", sparse_columns(features, chosen))
    topics = apply(TruncatedSVD, "bags", words, width=spec.own_width)
    x = apply(BlockScaling, "bags", topics)
    parts["bags"] = Part(x, x[:, : spec.neighbor_width], topics, words)
  if (chosen := kinds == FeatureKind.EMBEDDING).any():
    vectors = apply(Centering, "embeddings", dense_columns(features, chosen))
    topics = apply(TruncatedSVD, "embeddings", vectors, width=spec.smoothed_width)
    x = apply(BlockScaling, "embeddings", topics)
    parts["embeddings"] = Part(x, x[:, : spec.neighbor_width], topics)
  for name, kind in (("categories", FeatureKind.CATEGORY), ("numbers", FeatureKind.NUMBER)):
    if (chosen := kinds == kind).any():
      x = apply(RobustScaling, name, dense_columns(features, chosen))
      x = apply(PCA, name, x, width=spec.own_width) if x.shape[1] > spec.smoothed_width else x
      x = apply(BlockScaling, name, x)
      parts[name] = Part(x, x[:, : spec.smoothed_width])
  return parts


def smoothed_block(
  name: str,
  diffusion: Diffusion,
  parts: dict[str, Part],
  edges: Edges,
  spec: FeatureSpec,
  transforms: Transforms,
) -> np.ndarray:
  """Each part, smoothed over the edges. `name` keeps this block's transforms apart from others'."""
  smoother, smoothed = edges.smoother, []
  if diffusion.similarity:
    smoother = normalized(with_loops(_by_similarity(edges.undirected, parts, diffusion.similarity)))
  diffuse = lambda x: diffused(smoother, x, diffusion.steps, diffusion.restart)
  for kind, part in parts.items():
    if part.topics is None:
      smoothed.append(transforms.apply(BlockScaling, f"{name}.{kind}", diffuse(part.shared)))
    else:
      x = part.words.toarray() if diffusion.unreduced and part.words is not None else part.topics
      x = transforms.apply(PCA, f"{name}.{kind}", unit_rows(diffuse(x)), width=spec.smoothed_width)
      smoothed.append(3 * unit_rows(x))
  return side_by_side(smoothed)


def neighbor_block(
  parts: dict[str, Part], edges: Edges, transforms: Transforms, *, with_sums: bool
) -> np.ndarray:
  """The neighbours' means in each direction and over two steps, and the sums of their numbers."""
  x = side_by_side([part.shared for part in parts.values()])
  one_step = product(edges.mean, x)
  columns = [
    one_step if direction is edges.undirected else product(row_mean(direction), x)
    for direction in edges.directions
  ]
  columns.append(product(edges.mean, one_step))
  if with_sums:
    amounts = transforms.apply(FromZero, "amounts", parts["numbers"].scaled)
    sums = np.hstack([product(direction, amounts) for direction in edges.directions])
    columns.append(transforms.apply(RobustScaling, "sums", sums))
  return np.hstack(
    [transforms.apply(BlockScaling, f"neighbors.{i}", own) for i, own in enumerate(columns)]
  )


def relation_block(
  parts: dict[str, Part], relations: Sequence[Edges], spec: FeatureSpec, transforms: Transforms
) -> np.ndarray:
  """In each relation and direction, a node's degree and its neighbours' means."""
  apply = transforms.apply
  directions = [direction for relation in relations for direction in relation.directions]
  degrees = np.log1p(np.stack([direction.sum(axis=1) for direction in directions], axis=1))
  degrees = apply(RobustScaling, "relations.degrees", degrees)
  block = apply(BlockScaling, "relations.degrees", degrees)
  if not parts:
    return block
  x, count = np.hstack([part.shared for part in parts.values()]), len(directions) + len(relations)
  if x.shape[1] > spec.relation_width // count:
    x = apply(PCA, "relations", x, width=max(spec.relation_width // count, 1))
  means = [product(row_mean(direction), x) for direction in directions]
  # Between two kinds of node, it takes two steps to reach one's like.
  means += [product(relation.mean, product(relation.mean, x)) for relation in relations]
  share = min(4 / count, 1) ** 0.5  # Many relations must not drown a node's own features.
  scaled = [share * apply(BlockScaling, f"relations.{i}", mean) for i, mean in enumerate(means)]
  return np.hstack([block, *scaled])


def side_by_side(blocks: Sequence[np.ndarray]) -> np.ndarray:
  """As `np.hstack`, but a lone block is not copied."""
  return np.hstack(blocks) if blocks[1:] else blocks[0]


def _by_similarity(
  undirected: sp.csr_array, parts: dict[str, Part], sharpness: float
) -> sp.csr_array:
  """Edges between similar nodes gain weight, at the others' expense."""
  x = unit_rows(np.hstack([part.shared[:, :_SIMILARITY_WIDTH] for part in parts.values()]))
  senders, receivers = undirected.tocoo().coords
  factors = np.ones(undirected.nnz, np.float32)
  for start in range(0, undirected.nnz, _EDGES_PER_CHUNK):
    own = slice(start, start + _EDGES_PER_CHUNK)
    cosines = np.einsum("ij,ij->i", x[senders[own]], x[receivers[own]])
    factors[own] = np.exp(sharpness * (cosines - 0.4))  # A typical edge keeps its weight.
  return with_weights(undirected, undirected.data * factors)
