"""What a model remembers of its training graph, and recognising that graph again.

Labels and positions belong to particular nodes. Another graph may well use the same ids, so they
apply only where the edges among those ids are the same too.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp
import scipy.sparse.csgraph

from nodereg_jax.data import Dataset
from nodereg_jax.tables import spelling

_SAMPLED_EDGES = 2000


class TrainingGraph(NamedTuple):
  """The training nodes.

  Attributes:
    ids: As text.
    kinds: Of the nodes. Each kind has ids of its own.
    classes: Their labels, or -1.
    positions: `[nodes, width]`; the width may be 0.
    edges: `[2, sample]` of positions in `ids`.
  """

  ids: list[str]
  kinds: np.ndarray
  classes: np.ndarray
  positions: np.ndarray
  edges: np.ndarray


class KnownNodes(NamedTuple):
  """For each node of a graph: its remembered label and position, and whether it has been seen."""

  classes: np.ndarray
  positions: np.ndarray
  is_known: np.ndarray


def describe_training_graph(dataset: Dataset, positions: np.ndarray) -> TrainingGraph:
  adjacency = dataset.adjacency
  drawn = np.random.default_rng(0).choice(
    adjacency.nnz, min(adjacency.nnz, 2 * _SAMPLED_EDGES), False
  )
  senders = np.searchsorted(adjacency.indptr, drawn, "right") - 1
  edges = np.array([senders, adjacency.indices[drawn]], np.int32)
  sample = edges[:, (edges[0] != edges[1]) & (adjacency.data[drawn] != 0)][:, :_SAMPLED_EDGES]
  ids, kinds = list(map(str, dataset.node_ids)), dataset.kind_of_node.astype(np.int32)
  return TrainingGraph(
    ids, kinds, dataset.labels.astype(np.int32), positions.astype(np.float32), sample
  )


def find_known_nodes(training: TrainingGraph, dataset: Dataset) -> KnownNodes:
  found = np.full(len(training.ids), -1)
  for kind in np.unique(training.kinds):
    old, new = np.flatnonzero(training.kinds == kind), np.flatnonzero(dataset.kind_of_node == kind)
    matches = _match_ids([training.ids[i] for i in old], list(map(str, dataset.node_ids[new])))
    found[old[matches >= 0]] = new[matches[matches >= 0]]
  ends = found[training.edges]
  ends = ends[:, (ends >= 0).all(axis=0)]
  size, density = len(dataset.labels), dataset.adjacency.nnz / len(dataset.labels) ** 2
  # Most of the remembered edges must be there, beyond those that any graph this dense would have.
  if not ends.size or np.mean(dataset.adjacency[ends[0], ends[1]] != 0) < (1 + density) / 2:
    found[:] = -1
  old = np.flatnonzero(found >= 0)
  classes, is_known = np.full(size, -1), np.zeros(size, bool)
  positions = np.zeros((size, training.positions.shape[1]), np.float32)
  classes[found[old]], positions[found[old]] = training.classes[old], training.positions[old]
  is_known[found[old]] = True
  return KnownNodes(classes, positions, is_known)


def reaches_known(undirected: sp.csr_array, is_known: np.ndarray) -> np.ndarray:
  """The nodes with a path to a known one."""
  if is_known.all():
    return is_known
  _, components = scipy.sparse.csgraph.connected_components(undirected, directed=False)
  return np.isin(components, components[is_known])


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
