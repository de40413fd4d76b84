"""What a model remembers of its training graph, and recognising that graph again.

Labels and positions belong to particular nodes. Another graph may well use the same ids, so they
apply only where those ids have the same edges or the same features too.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from nodereg_jax.auto.fingerprints import feature_hashes
from nodereg_jax.data import Dataset
from nodereg_jax.tables import spelling

_SAMPLED_EDGES = 2000
_CHANCE = 0.01  # Of taking another graph's nodes for the training nodes, by their features.


class TrainingGraph(NamedTuple):
  """The training nodes. A model of format 3 has no degrees or hashes.

  Attributes:
    ids: As text.
    kinds: Of the nodes. Each kind has ids of its own.
    classes: Their labels, or -1.
    positions: `[nodes, width]`; the width may be 0.
    edges: `[2, sample]` of positions in `ids`.
    reaches_label: Whether each has a label, or a path to one.
    degrees: Each one's number of neighbours.
    hashes: Of each one's features.
  """

  ids: list[str]
  kinds: np.ndarray
  classes: np.ndarray
  positions: np.ndarray
  edges: np.ndarray
  reaches_label: np.ndarray
  degrees: np.ndarray
  hashes: np.ndarray


class KnownNodes(NamedTuple):
  """For each node of a graph: its remembered label and position, and whether it has been seen."""

  classes: np.ndarray
  positions: np.ndarray
  is_known: np.ndarray

  @classmethod
  def of(cls, training: TrainingGraph, found: np.ndarray, size: int) -> "KnownNodes":
    """`found` is as `find_training_nodes` returns it."""
    old = np.flatnonzero(found >= 0)
    classes, is_known = np.full(size, -1), np.zeros(size, bool)
    positions = np.zeros((size, training.positions.shape[1]), np.float32)
    classes[found[old]], positions[found[old]] = training.classes[old], training.positions[old]
    is_known[found[old]] = True
    return cls(classes, positions, is_known)


def describe_training_graph(
  dataset: Dataset, undirected: sp.csr_array, positions: np.ndarray, components: np.ndarray
) -> TrainingGraph:
  adjacency = dataset.adjacency
  drawn = np.random.default_rng(0).choice(
    adjacency.nnz, min(adjacency.nnz, 2 * _SAMPLED_EDGES), False
  )
  senders = np.searchsorted(adjacency.indptr, drawn, "right") - 1
  edges = np.array([senders, adjacency.indices[drawn]], np.int32)
  sample = edges[:, (edges[0] != edges[1]) & (adjacency.data[drawn] != 0)][:, :_SAMPLED_EDGES]
  return TrainingGraph(
    ids=list(map(str, dataset.node_ids)),
    kinds=dataset.kind_of_node.astype(np.int32),
    classes=dataset.labels.astype(np.int32),
    positions=positions.astype(np.float32),
    edges=sample,
    reaches_label=np.bincount(components, dataset.labels >= 0)[components] > 0,
    degrees=np.diff(undirected.indptr).astype(np.int32),
    hashes=feature_hashes(dataset).astype(np.uint32),
  )


def find_training_nodes(training: TrainingGraph, dataset: Dataset) -> np.ndarray:
  """Each training node's position in this graph, or -1. In another graph, all are -1."""
  found = np.full(len(training.ids), -1)
  for kind in np.unique(training.kinds):
    old, new = np.flatnonzero(training.kinds == kind), np.flatnonzero(dataset.kind_of_node == kind)
    matches = _match_ids([training.ids[i] for i in old], list(map(str, dataset.node_ids[new])))
    found[old[matches >= 0]] = new[matches[matches >= 0]]
  ends = found[training.edges]
  ends = ends[:, (ends >= 0).all(axis=0)]
  recall = np.mean(dataset.adjacency[ends[0], ends[1]] != 0) if ends.size else 0.0
  # Most of the remembered edges must be there, beyond those that any graph this dense would have.
  if recall >= (1 + dataset.adjacency.nnz / len(dataset.labels) ** 2) / 2:
    return found
  # Part of a graph lacks edges, but has no others in their place.
  present = found[found >= 0]
  former = ends.shape[1] / max(training.edges.shape[1], 1) * training.degrees.sum()
  has_other_edges = ends.size and dataset.adjacency[present][:, present].nnz > former * (
    recall + 0.25
  )
  if has_other_edges or not _has_same_features(training, dataset, found):
    found[:] = -1
  return found


def share_of_edges_present(
  training: TrainingGraph, found: np.ndarray, undirected: sp.csr_array
) -> float:
  """At most how many of their edges the training nodes in this graph still have."""
  old = np.flatnonzero(found[: len(training.degrees)] >= 0)
  before, now = training.degrees[old], np.diff(undirected.indptr)[found[old]]
  return float(np.minimum(before, now).sum() / before.sum()) if before.any() else 1.0


def _has_same_features(training: TrainingGraph, dataset: Dataset, found: np.ndarray) -> bool:
  """Whether most nodes do, and more of them than common values would explain."""
  old = np.flatnonzero(found[: len(training.hashes)] >= 0)
  if not len(old):
    return False
  is_same = feature_hashes(dataset).astype(np.uint32)[found[old]] == training.hashes[old]
  _, groups, sizes = np.unique(training.hashes, return_inverse=True, return_counts=True)
  chances = (sizes / len(groups))[groups[old]]
  is_beyond_chance = np.log(chances[is_same]).sum() < np.log(_CHANCE)
  return bool(is_beyond_chance and is_same.mean() > (1 + chances.mean()) / 2)


def _match_ids(remembered: list[str], present: list[str]) -> np.ndarray:
  """Each remembered id's position among the present ones, or -1."""
  if remembered == present:  # Also keeps apart ids that only their types tell apart.
    return np.arange(len(present))
  old, new = np.array(remembered, object), pd.Index(present, dtype=object)
  firsts = np.flatnonzero(~new.duplicated())
  found = np.append(firsts, -1)[spelling.match(old, new[firsts].to_numpy())]
  # Where both 250 and 250.0 are remembered, a present 250 is only the first.
  is_contested = pd.Index(found).duplicated(keep=False) & (old != np.append(new, "")[found])
  return np.where(is_contested, -1, found)
