"""Predicting some nodes again after changes to the subgraph around them.

Each change gets a copy of the subgraph, and as a rule the copies are predicted as one graph. That
spares most of a pass's fixed cost, and a network is compiled for only one more shape.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import product, row_mean
from nodereg_jax.auto.ensemble import Ensemble
from nodereg_jax.auto.experts import Expert, GraphNetwork
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.model import Scored
from nodereg_jax.auto.situations import Situation
from nodereg_jax.auto.values.changes import with_values
from nodereg_jax.data import Dataset
from nodereg_jax.data.dataset import binary_matrix


class Replacement(NamedTuple):
  """Other values, `[rows, features]`, in some of the subgraph's rows."""

  rows: np.ndarray
  features: np.ndarray
  values: np.ndarray | sp.csr_array

  @classmethod
  def drawn(
    cls, whole: Dataset, rows: np.ndarray, features: np.ndarray, donors: np.ndarray
  ) -> "Replacement":
    """Each row takes the values of its donor, a node of the whole graph."""
    x = whole.features
    values = x[np.ix_(donors, features)] if isinstance(x, np.ndarray) else x[donors][:, features]
    return cls(rows, features, values)

  def apply(self, dataset: Dataset) -> Dataset:
    return dataclasses.replace(dataset, features=with_values(dataset.features, *self))


class WithoutRelation(NamedTuple):
  """Nodes that another relation joins too stay neighbours."""

  name: str

  def apply(self, dataset: Dataset) -> Dataset:
    removed = dataset.relations[self.name]
    relations = {**dataset.relations, self.name: sp.csr_array(removed.shape, dtype=np.float32)}
    lost = (removed != 0) > (sum(relations.values()) != 0)
    adjacency = _without(dataset.adjacency, lost)
    return dataclasses.replace(dataset, adjacency=adjacency, relations=relations)


class WithoutEdges(NamedTuple):
  """Those between two of the subgraph's rows, in either direction and in every relation."""

  first: int
  second: int

  def apply(self, dataset: Dataset) -> Dataset:
    lost = binary_matrix(np.array(self), np.array(self[::-1]), dataset.adjacency.shape)
    relations = {name: _without(edges, lost) for name, edges in dataset.relations.items()}
    adjacency = _without(dataset.adjacency, lost)
    return dataclasses.replace(dataset, adjacency=adjacency, relations=relations)


Change = Replacement | WithoutRelation | WithoutEdges


def perturbed_logits(
  ensemble: Ensemble,
  scored: Scored,
  nodes: np.ndarray,
  targets: np.ndarray,
  changes: Sequence[Change],
) -> np.ndarray:
  """The targets' logits after each change, `[changes, targets, classes]`.

  Edges that leave the subgraph are lost, so only the differences from an unchanged copy are
  taken from it, and added to the whole graph's logits.

  Args:
    ensemble: The model's.
    scored: Its inputs and logits on the whole graph.
    nodes: The subgraph's, in ascending order.
    targets: Some of those.
    changes: Each is made alone.
  """
  experts = experts_in_use(ensemble, scored.inputs.situations[targets])
  methods = [expert.build()[0] for expert in experts if isinstance(expert, GraphNetwork)]
  replacements = [change for change in changes if isinstance(change, Replacement)]
  keeps_shape = len(nodes) == len(scored.logits) and len(replacements) == len(changes)
  # A method's own model may link similar nodes, and so a node to its copies.
  may_link_copies = not all(method.takes_backbone for method in methods)
  if not (replacements and methods and (keeps_shape or may_link_copies)):
    return scored.logits[targets] + _together(ensemble, scored, nodes, targets, changes)

  is_replacement = np.array([isinstance(change, Replacement) for change in changes])
  logits = np.tile(scored.logits[targets], (len(changes), 1, 1))
  logits[is_replacement] += _in_turn(ensemble, scored, nodes, targets, replacements)
  if others := [change for change in changes if not isinstance(change, Replacement)]:
    logits[~is_replacement] += _together(ensemble, scored, nodes, targets, others)
  return logits


def experts_in_use(ensemble: Ensemble, situations: np.ndarray) -> list[Expert]:
  """Those with a weight for a node in any of the situations."""
  blends = np.minimum(np.unique(situations), len(ensemble.blends) - 1)
  weights = sum(ensemble.blends[index].weights for index in blends)
  return [ensemble.experts[index] for index in np.flatnonzero(weights).tolist()]


def draw_donors(dataset: Dataset, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
  """For each of the nodes, a random one of its kind."""
  kinds, donors = dataset.kind_of_node, np.zeros_like(nodes)
  for kind in np.unique(kinds[nodes]):
    is_own = kinds[nodes] == kind
    donors[is_own] = rng.choice(np.flatnonzero(kinds == kind), is_own.sum())
  return donors


def _in_turn(
  ensemble: Ensemble,
  scored: Scored,
  nodes: np.ndarray,
  targets: np.ndarray,
  changes: Sequence[Replacement],
) -> np.ndarray:
  """What each change adds to the logits. On the whole graph, no network is compiled again."""
  whole, labels, situations, *_ = scored.inputs
  graph, rows = whole.subgraph(nodes), np.searchsorted(nodes, targets)
  predict = lambda own: ensemble.logits(own, labels[nodes], situations[nodes], rows)
  changed = (graph.with_features(change.apply(graph.dataset).features) for change in changes)
  return np.array(list(map(predict, changed))) - predict(graph)


def _together(
  ensemble: Ensemble,
  scored: Scored,
  nodes: np.ndarray,
  targets: np.ndarray,
  changes: Sequence[Change],
) -> np.ndarray:
  """What each change adds to the logits, from one pass over all the copies."""
  whole, labels, situations, *_ = scored.inputs
  unchanged, originals = whole.dataset.subgraph(nodes), np.tile(nodes, len(changes) + 1)
  copies = [unchanged, *(change.apply(unchanged) for change in changes)]
  graph = whole.rebuilt(_disjoint_union(copies), originals)
  rows = len(nodes) * np.arange(len(copies))[:, None] + np.searchsorted(nodes, targets)

  if any(copy.adjacency is not unchanged.adjacency for copy in copies):
    experts = experts_in_use(ensemble, situations[targets])
    for relation in {expert.relation for expert in experts if "positions" in expert.blocks}:
      _move_positions(graph, relation, len(nodes))
  situations, has_edges = situations[originals], np.diff(graph.edges().undirected.indptr)[rows] > 0
  if len(ensemble.blends) > Situation.ISOLATED:
    situations[rows[has_edges[0] & ~has_edges]] = Situation.ISOLATED

  logits = ensemble.logits(graph, labels[originals], situations, rows.ravel())
  logits = logits.reshape(*rows.shape, -1)
  return logits[1:] - logits[0]


def _disjoint_union(copies: Sequence[Dataset]) -> Dataset:
  first, features = copies[0], [copy.features for copy in copies]
  return Dataset(
    first.name,
    sp.vstack(features, format="csr") if sp.issparse(first.features) else np.vstack(features),
    _block_diagonal([copy.adjacency for copy in copies]),
    np.tile(first.labels, len(copies)),
    feature_kinds=first.feature_kinds,
    relations={
      name: _block_diagonal([copy.relations[name] for copy in copies]) for name in first.relations
    },
  )


def _block_diagonal(blocks: Sequence[sp.csr_array]) -> sp.csr_array:
  """Of square blocks of one size. SciPy's own function takes longer than predicting them."""
  size = blocks[0].shape[0]
  indices = np.concatenate([own.indices + size * index for index, own in enumerate(blocks)])
  counts = np.concatenate([[0], *(np.diff(own.indptr) for own in blocks)])
  data = np.concatenate([own.data for own in blocks])
  return sp.csr_array((data, indices, np.cumsum(counts)), (size * len(blocks),) * 2)


def _move_positions(graph: GraphFeatures, relation: str | None, size: int) -> None:
  """Lets positions follow the edges that are left. The first `size` nodes have all theirs.

  A spectral embedding cannot be made anew from a subgraph, but each of its coordinates is close to
  a multiple of the neighbours' mean.
  """
  positions, edges = graph.block("positions", relation), graph.edges(relation).undirected
  around = product(row_mean(edges), positions).reshape(-1, size, positions.shape[1])
  slopes = np.sum(around[0] * positions[:size], axis=0) / (np.sum(around[0] ** 2, axis=0) + 1e-6)
  positions += (slopes * (around - around[0])).reshape(positions.shape)
  has_edges = np.diff(edges.indptr).reshape(-1, size) > 0
  positions[(has_edges[0] & ~has_edges).ravel()] = 0


def _without(adjacency: sp.csr_array, lost: sp.csr_array) -> sp.csr_array:
  return sp.csr_array(adjacency - adjacency * lost)
