"""Yes-or-no facts about nodes, on which the labelled and the unlabelled ones can be compared."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import edge_counts
from nodereg_jax.auto.features.columns import dense_columns, to_dense
from nodereg_jax.auto.features.transforms import Matrix
from nodereg_jax.data.dataset import Dataset

MAX_NUMBERS = 1000
_MOSTLY = 0.8
_MIN_CLASS_SIZE, _MOST_OF_A_CLASS, _FEW_OF_THE_OTHERS = 8, 0.85, 0.12


@dataclasses.dataclass(frozen=True)
class Sample:
  """Some labelled nodes, and then some unlabelled ones.

  Attributes:
    nodes: Those.
    classes: The labelled ones'.
    features: A row for each of `nodes`.
  """

  nodes: np.ndarray
  classes: np.ndarray
  features: Matrix

  @property
  def size(self) -> int:
    """The number of labelled nodes."""
    return len(self.classes)

  @property
  def members(self) -> np.ndarray:
    """`[classes, labelled nodes]`."""
    return (np.unique(self.classes)[:, None] == self.classes).astype(np.float32)


class Traits(NamedTuple):
  """Some traits of a sample's nodes.

  Attributes:
    has: `[nodes, traits]`: 1 or 0.
    sources: For each trait, the feature that it is about; for those of edges, a node or relation.
  """

  has: sp.csc_array
  sources: np.ndarray

  @classmethod
  def of(cls, has: Matrix, sources: np.ndarray) -> "Traits":
    return cls(sp.csc_array(has, dtype=np.float32), sources)

  @classmethod
  def joined(cls, parts: Sequence["Traits"]) -> "Traits":
    has = sp.hstack([own.has for own in parts], "csc")
    return cls(sp.csc_array(has), np.concatenate([own.sources for own in parts]))

  def counts(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """How many labels of each class have each trait, and how many unlabelled nodes."""
    return sample.members @ self.has[: sample.size], self.has[sample.size :].sum(axis=0)

  def decisive(self, sample: Sample) -> tuple["Traits", np.ndarray]:
    """Those that nearly all labels of one class have, and few others; and that class for each."""
    counts, sizes = self.counts(sample)[0], sample.members.sum(axis=1, keepdims=True)
    classes, chosen = np.nonzero(_is_decisive(counts, counts.sum(axis=0) - counts, sizes))
    return Traits(self.has[:, chosen], self.sources[chosen]), classes


def unusual_values(sample: Sample, is_checked: np.ndarray) -> Traits:
  """For each feature: another value than most unlabelled nodes have, which need not be zero."""
  is_set = sp.csc_array(abs(sample.features) > 0)
  is_filled = is_checked & (is_set[sample.size :].mean(axis=0) > _MOSTLY)
  parts = [Traits.of(is_set[:, is_checked & ~is_filled], np.flatnonzero(is_checked & ~is_filled))]
  if is_filled.sum() <= MAX_NUMBERS:
    x = np.nan_to_num(dense_columns(sample.features, is_filled))
    is_other = x != np.median(x[sample.size :], axis=0)
    has_default = is_other[sample.size :].mean(axis=0) < 1 - _MOSTLY
    parts.append(Traits.of(is_other[:, has_default], np.flatnonzero(is_filled)[has_default]))
  return Traits.joined(parts)


def blanks(sample: Sample, columns: Sequence[np.ndarray], is_level: np.ndarray) -> Traits:
  """For each column: having no value, having one, and having a level that labels have.

  `columns` holds each one's features, and `is_level` marks the categories and words among them.
  """
  features, parts = sample.features, []
  is_set, missing = sp.csc_array(abs(features) > 0), sp.csc_array(features != features)
  for own in columns:
    if is_level[own[0]] and len(own) > 1:
      levels, uses = is_set[:, own], is_set[: sample.size, own].sum(axis=0)
      has_value = levels.sum(axis=1) > 0
      # A level of one label stands for those that no label has.
      is_known = np.append(
        levels[: sample.size] @ (uses > 1), levels[sample.size :] @ (uses > 0)
      ).astype(bool)
      parts.append(Traits.of(np.column_stack([~has_value, has_value, is_known]), own[[0, 0, 0]]))
    elif missing.indptr[own[0] + 1] > missing.indptr[own[0]]:
      is_blank = to_dense(missing[:, own[:1]])
      parts.append(Traits.of(np.hstack([is_blank, ~is_blank]), own[[0, 0]]))
  return Traits.joined([Traits.of(is_set[:, :0], np.zeros(0, int)), *parts])


def class_ranges(sample: Sample, is_number: np.ndarray) -> Traits:
  """For each number that sets a class apart: lying where that class's labels do."""
  numbers = np.flatnonzero(is_number)[: MAX_NUMBERS * (is_number.sum() <= MAX_NUMBERS)]
  x = dense_columns(sample.features, numbers)
  parts, known = [Traits.of(x[:, :0], numbers[:0])], x[: sample.size]
  for members in sample.members.astype(bool):
    if (size := members.sum()) >= _MIN_CLASS_SIZE:
      low, high = np.sort(known[members], axis=0)[[size // 40, size - 1 - size // 40]]
      is_within = (known >= low) & (known <= high)
      counts = is_within[members].sum(axis=0), is_within[~members].sum(axis=0)
      chosen = _is_decisive(*counts, size, sample.size)
      is_within = (x[:, chosen] >= low[chosen]) & (x[:, chosen] <= high[chosen])
      parts.append(Traits.of(is_within, numbers[chosen]))
  return Traits.joined(parts)


def links(dataset: Dataset, sample: Sample) -> Traits:
  """Having an edge to one node, or of one relation. A relation's source is -1 less its position."""
  adjacency, nodes = dataset.adjacency, sample.nodes
  degrees = edge_counts(adjacency)
  smallest = max(np.unique(sample.classes, return_counts=True)[1].min(), _MIN_CLASS_SIZE)
  hubs = np.argsort(-degrees)[:MAX_NUMBERS]
  hubs = hubs[degrees[hubs] >= _MOST_OF_A_CLASS * smallest]
  parts = [Traits.of((adjacency[:, hubs] + adjacency[hubs].T)[nodes] != 0, hubs)]
  for index, edges in enumerate(dataset.relations.values()):
    into, out_of = (edges.sum(axis=axis)[nodes] > 0 for axis in (0, 1))
    has_edge = np.column_stack([into, out_of, into | out_of])
    parts.append(Traits.of(has_edge, np.full(3, -1 - index)))
  return Traits.joined(parts)


def _is_decisive(
  hits: np.ndarray, strays: np.ndarray, sizes: np.ndarray, total: float | None = None
) -> np.ndarray:
  others = (sizes.sum() if total is None else total) - sizes
  is_large = (sizes >= _MIN_CLASS_SIZE) & (others >= _MIN_CLASS_SIZE)
  is_apart = strays <= _FEW_OF_THE_OTHERS * np.minimum(others, 3 * sizes)
  return is_large & is_apart & (hits >= _MOST_OF_A_CLASS * sizes)
