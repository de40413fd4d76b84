"""Labels that must be held out together, since one would give the other away."""

import numpy as np
import scipy.sparse as sp
import scipy.spatial
import scipy.special

from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.fingerprints import feature_hashes, neighbor_hashes, scrambled
from nodereg_jax.auto.holdout import Holdout, by_environment, keeping_together, stratified_folds
from nodereg_jax.auto.situations import connected_components
from nodereg_jax.data import Dataset

_MAX_COPIES = 10  # More nodes that are all alike share a default value, or a hub.
_MIN_DEGREE = 3  # Fewer neighbours are often the same by chance.
_MAX_SHARE_IN_CROWDS = 0.5
_MIN_NODES, _SAMPLE, _MAX_LABELS, _DIMENSIONS = 20, 200, 20_000, 8
_NEAR, _MIN_SHARE_NEAR = 0.2, 0.4
_NOTABLE_SHARE = 0.2
_MIN_EXCESS, _CHANCE = 0.05, 0.01


def default_holdout(
  graph: GraphFeatures, components: np.ndarray, seed: int
) -> tuple[Holdout, list[str]]:
  """Stratified folds or whole environments, and what the user should know about them."""
  dataset = graph.dataset
  labels, notes = dataset.labels, list[str]()
  if dataset.environments is not None:  # A copy in another environment is a real help.
    return by_environment(dataset.environments, labels, seed), notes
  holdout, is_target = stratified_folds(labels, seed), (labels < 0) & (dataset.kind_of_node == 0)
  groups = duplicate_groups(dataset, graph.edges().undirected)
  if graph.available("own"):
    groups = _merged(groups, near_duplicate_groups(graph.block("own"), labels >= 0, is_target))
  copies = np.sum(np.bincount(groups[labels >= 0])[groups[labels >= 0]] > 1)
  if copies > max(_NOTABLE_SHARE * np.sum(labels >= 0), 2):
    notes.append(
      f"{copies:,} of {np.sum(labels >= 0):,} labelled nodes are duplicates of each other, with "
      "nearly the same features or the same neighbours. They were held out together, so that no "
      "copy gives away another's label."
    )
  holdout = keeping_together(holdout, groups, labels)
  if (joined := component_groups(components, labels, is_target, seed)) is not None:
    joined = _merged(groups, joined)
    by_component = keeping_together(holdout, joined, labels)
    # Unless each class has a component to itself, and so could not be scored at all.
    if np.sum(by_component.folds >= 0) > np.sum(holdout.folds >= 0) / 2:
      holdout, groups = by_component._replace(is_by_component=True), joined
  # A group's equal labels say no more than one of them.
  pairs = (groups.astype(np.int64) * dataset.num_classes + labels)[labels >= 0]
  return holdout._replace(information=len(np.unique(pairs)) / len(pairs)), notes


def duplicate_groups(dataset: Dataset, undirected: sp.csr_array) -> np.ndarray:
  """A number for each node, which it shares with its copies.

  A copy has the same features, where those tell most nodes apart. Or it has the same neighbours.
  Or it lies in a copy of the node's neighbourhood, two steps deep.
  """
  size, degrees = len(dataset.labels), np.diff(undirected.indptr)
  own = feature_hashes(dataset)
  around = neighbor_hashes(undirected, own + np.uint64(1))
  two_steps = own + neighbor_hashes(undirected, around + own)
  neighbors = neighbor_hashes(undirected, scrambled(np.arange(1, size + 1, dtype=np.uint64)))

  is_labelled = dataset.labels >= 0
  candidates = dataset.kind_of_node == 0
  pairs = [
    _pairs_of_copies(own, candidates, is_labelled),
    _pairs_of_copies(neighbors, candidates & (degrees >= _MIN_DEGREE), is_labelled),
    _pairs_of_copies(two_steps, candidates & (degrees >= _MIN_DEGREE), is_labelled),
  ]
  first, second = np.hstack(pairs)
  return _linked(first, second, size)


def near_duplicate_groups(
  x: np.ndarray, is_labelled: np.ndarray, is_target: np.ndarray
) -> np.ndarray:
  """Joins labelled nodes, if many are far nearer to another than the targets are to any."""
  rng, labelled, alone = np.random.default_rng(0), np.flatnonzero(is_labelled), np.arange(len(x))
  targets = rng.permutation(np.flatnonzero(is_target))[:_SAMPLE]
  if len(targets) < _MIN_NODES or not _MIN_NODES <= len(labelled) <= _MAX_LABELS:
    return alone
  projection = rng.normal(size=(x.shape[1], _DIMENSIONS)).astype(np.float32)
  points = x[labelled] @ projection
  tree = scipy.spatial.KDTree(points)
  radius = _NEAR * np.median(tree.query(x[targets] @ projection)[0])
  nearest = tree.query(rng.permutation(points)[:_SAMPLE], [2], distance_upper_bound=radius)[0]
  if not radius or np.isfinite(nearest).mean() < _MIN_SHARE_NEAR:
    return alone
  distances, others = tree.query(points, _MAX_COPIES, distance_upper_bound=radius)
  rows, ranks = np.nonzero(np.isfinite(distances))
  groups = _linked(labelled[rows], labelled[others[rows, ranks]], len(x))
  # One large group is no set of copies, but labels from one corner of the features.
  return groups if np.bincount(groups).max() <= max(len(labelled) / 10, 2) else alone


def component_groups(
  components: np.ndarray, labels: np.ndarray, is_target: np.ndarray, seed: int
) -> np.ndarray | None:
  """Joins whole components, if the targets lack a path to a label more often than labels do.

  Components are joined until as many held-out labels lack such a path. None if there is no need.
  """
  is_labelled, sizes = labels >= 0, np.bincount(components)
  counts = np.bincount(components, is_labelled)
  if not is_target.any():
    return None
  wanted = np.mean(((counts == 0) & (sizes > 1))[components[is_target]])
  alone, total = np.sum((counts == 1) & (sizes > 1)), int(is_labelled.sum())
  if wanted - alone / total < _MIN_EXCESS or scipy.special.bdtr(alone, total, wanted) > _CHANCE:
    return None
  can_leave = (counts > 1) & (counts <= total / 2)
  order = np.random.default_rng(seed).permutation(np.flatnonzero(can_leave))
  joined = order[np.cumsum(counts[order]) - counts[order] / 2 <= wanted * total - alone]
  own_group = len(sizes) + np.arange(len(labels))
  return np.where(np.isin(components, joined), components, own_group)


def _merged(groups: np.ndarray, others: np.ndarray) -> np.ndarray:
  """Nodes that share either number share the new one."""
  others = others + groups.max() + 1
  return _linked(groups, others, others.max() + 1)[groups]


def _linked(first: np.ndarray, second: np.ndarray, size: int) -> np.ndarray:
  links = sp.csr_array((np.ones(len(first)), (first, second)), (size, size))
  return connected_components(links + links.T)


def _pairs_of_copies(
  hashes: np.ndarray, is_candidate: np.ndarray, is_labelled: np.ndarray
) -> np.ndarray:
  """`[2, pairs]`: labelled nodes, and the first node with the same hash."""
  nodes = np.flatnonzero(is_candidate)
  _, firsts, groups, sizes = np.unique(hashes[nodes], True, True, True)
  is_in_a_crowd = sizes[groups] > _MAX_COPIES
  if is_in_a_crowd.sum() > _MAX_SHARE_IN_CROWDS * len(nodes):  # Then equal hashes mean nothing.
    return np.zeros((2, 0), int)
  is_copy = (sizes[groups] > 1) & ~is_in_a_crowd & is_labelled[nodes]
  return np.array([nodes[is_copy], nodes[firsts[groups[is_copy]]]])
