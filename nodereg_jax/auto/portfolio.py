"""The experts that `auto` tries. They depend on the graph's shape and the label counts alone."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nodereg_jax.auto import network_portfolio as networks
from nodereg_jax.auto.costs import MAX_RELATION_CONTEXT, Size
from nodereg_jax.auto.experts import (
  BoostedTrees,
  ClassMeans,
  Expert,
  LabelPropagation,
  RandomForest,
  SoftmaxRegression,
  WordRegression,
)
from nodereg_jax.auto.features.graph import EDGE_FREE_BLOCKS, GraphFeatures
from nodereg_jax.auto.overrides import Overrides
from nodereg_jax.data.dataset import FeatureKind

_FEW_LABELS = 500  # Up to here, no network earns its compilation.
_MANY_LABELS, _MANY_SHARE = 1000, 0.1  # From both on, a network can learn to pass messages.
_MANY_CLASSES = 100
_MAX_POSITIONED_NODES = 300_000  # If there are features to go by instead.
_MAX_FOREST_WIDTH, _MAX_BOOSTING_WORK = 256, 1000  # Columns, and columns × trees per round.
_MIN_TREE_SHARE = 0.25
_MAX_DEFAULT_SECONDS = 60  # For one training of a residual network.

# By block: what it holds, and the prior weight of each of its two experts.
_SELF_TRAINED = {
  "nearby": ("features smoothed over a few steps", 0.2),
  "similar": ("features smoothed along edges between similar nodes", 0.15),
  "propagated": ("features smoothed far over the graph", 0.05),
  "alone": ("a node's own features", 0.02),
  "positions": ("nodes' positions in the graph", 0.2),
}
# A table's columns are seldom alike among neighbours, as words are. Others keep a quarter.
_TABULAR_PRIORS = {
  "alone_means": 0.1,
  "alone_regression": 0.05,
  "graph_free": 0.1,
  "neighbors": 0.15,
  "edge_summaries": 0.3,
  "random_forest": 0.2,
  "boosted_trees": 0.05,
  "row_network": 0.1,
  "label_network": 0.1,
}


class Portfolio(NamedTuple):
  """The experts to try by default, and further ones for which `time_limit` may leave room."""

  experts: list[Expert]
  extras: list[Expert] = []


def portfolio(graph: GraphFeatures, size: Size, overrides: Overrides) -> Portfolio:
  """Experts for neighbours that agree, neighbours that differ, and edges that mean nothing."""
  experts = [*_self_trained(graph, size), *_on_rows(graph, size, overrides), *_trees(graph, size)]
  experts += label_propagations(graph, size)
  if _is_tabular(graph):
    experts = [_with_tabular_prior(expert) for expert in experts]
  extras: list[Expert] = []
  if size.entries:
    likelier, other = networks.residual_networks(graph, overrides)
    has_many = size.labels >= max(_MANY_LABELS, _MANY_SHARE * size.nodes, 50 * size.classes)
    if has_many and likelier.cost(size) <= _MAX_DEFAULT_SECONDS:
      experts, extras = [*experts, likelier], [other]
    elif size.labels > _FEW_LABELS:
      extras = [likelier, other]
  first, *twins = networks.self_training_networks(graph, size, overrides)
  if overrides:  # Training flags must have a network to apply to.
    return Portfolio([*experts, first], [*extras, *twins])
  return Portfolio(experts, [*extras, first, *twins])


def edge_free_experts(
  graph: GraphFeatures, size: Size, experts: Sequence[Expert], weights: np.ndarray
) -> list[Expert]:
  """What to add to the trained experts, to classify as well as the portfolio can without edges."""
  has, added = graph.available, []
  if not has("own"):
    return []
  if all(expert.reads_edges for expert in experts):
    added.append(_regression("graph_free", "a node's own features", has("own", "bins"), size))
  # Trees find what no linear expert can. Each kind costs too much to try unless it counts.
  is_tree = np.array([isinstance(expert, BoostedTrees | RandomForest) for expert in experts])
  if weights[is_tree].sum() >= _MIN_TREE_SHARE * weights.sum():
    best = experts[int(np.argmax(weights * is_tree))]
    if blocks := tuple(name for name in best.blocks if name in EDGE_FREE_BLOCKS):
      seen = "thresholds on a node's own features"
      best = dataclasses.replace(best, trees=32) if isinstance(best, RandomForest) else best
      added.append(
        dataclasses.replace(best, name=f"graph_free_{best.name}", description=seen, blocks=blocks)
      )
  return added


def _is_tabular(graph: GraphFeatures) -> bool:
  """Whether all columns mean something one by one, unlike words or coordinates."""
  return bool(graph.spec.kinds) and not graph.columns(FeatureKind.BAG, FeatureKind.EMBEDDING)


def _with_tabular_prior(expert: Expert) -> Expert:
  return dataclasses.replace(expert, prior=_TABULAR_PRIORS.get(expert.name, expert.prior / 4))


def _positions(graph: GraphFeatures, size: Size) -> tuple[str, ...]:
  """That block, where it is worth its time."""
  is_too_dear = size.has_own_features and size.nodes > _MAX_POSITIONED_NODES
  return () if is_too_dear or not size.entries else graph.available("positions")


def _self_trained(graph: GraphFeatures, size: Size) -> list[Expert]:
  smoothed = ["nearby", "similar", "propagated", "alone"]
  if size.is_large or size.classes > _MANY_CLASSES:
    smoothed = ["nearby"]
  blocks = graph.available(*smoothed if size.entries else ["alone"]) + _positions(graph, size)
  experts = [expert for block in blocks for expert in _self_trained_pair(block, size)]
  for relation in graph.relations:
    for block in graph.available("nearby", "positions", relation=relation):
      pair = _self_trained_pair(block, size)
      experts += [_along(relation, expert, 0.05 / len(graph.relations)) for expert in pair]
  return experts


def _self_trained_pair(block: str, size: Size) -> list[Expert]:
  seen, prior = _SELF_TRAINED[block]
  smoothing = 0.35 if block != "alone" and not size.is_large else 0.0
  means = ClassMeans(
    f"{block}_means", f"class means of {seen}", (block,), prior, smoothing=smoothing, rounds=8
  )
  regression = SoftmaxRegression(
    f"{block}_regression",
    f"self-training on {seen}",
    (block,),
    prior,
    smoothing=smoothing,
    rounds=16,
    decay=min(0.0024, 0.5 / size.labels),
  )
  return [means] if size.classes > _MANY_CLASSES else [regression, means]


def _on_rows(graph: GraphFeatures, size: Size, overrides: Overrides) -> list[Expert]:
  """Experts that learn from the labelled nodes alone, and keep a node and its neighbours apart."""
  has = graph.available
  around = has("own", "bins", "neighbors", "neighbor_bins", "roles")
  edges = has("summaries", "summary_bins")
  degrees = has("role_bins") if not size.is_large else ()
  structure = (*has("roles"), *degrees, *_positions(graph, size))
  inputs = {
    "graph_free": ("a node's own features", has("own", "bins")),
    "neighbors": ("a node and its neighbours, kept apart", around if size.entries else ()),
    "degrees": ("a node's degree and clustering", degrees),
    "edge_summaries": ("statistics of a node's edges", edges),
    "nearby_labels": ("the labels one and two steps away", (*structure, "labels")),
  }
  context = size.classes * sum(own.context_columns for own in graph.relations.values())
  if 0 < context <= MAX_RELATION_CONTEXT:
    inputs["relation_labels"] = ("the labels around a node, by relation", ("relation_labels",))
  if has("relations"):
    inputs["relations"] = ("a node's neighbours, by relation", (*has("own", "relations"), *edges))
  if not size.entries:
    del inputs["degrees"], inputs["nearby_labels"]
  experts = [_regression(name, seen, own, size) for name, (seen, own) in inputs.items() if own]
  if size.labels <= _FEW_LABELS:
    return experts
  if size.classes > _MANY_CLASSES:  # The networks read the same inputs, at a fraction of the cost.
    experts = []
  if graph.columns(FeatureKind.BAG) and size.classes <= _MANY_CLASSES:
    experts.append(WordRegression("word_regression", "a node's own words, one by one", prior=0.05))
  everything = (*around, *edges, *has("relations"))
  seen = "a network on a node and its neighbours"
  experts.append(networks.row_network("row_network", seen, everything, size, overrides))
  if size.entries:
    seen, blocks = f"{seen}, and on their labels", (*everything, *_positions(graph, size), "labels")
    own = {}
    if not graph.is_narrow:
      blocks, own = ("nearby", "roles", *edges, "labels"), {"input_dropout": 0.2}
    experts.append(networks.row_network("label_network", seen, blocks, size, overrides, **own))
  return experts


def _regression(name: str, seen: str, blocks: tuple[str, ...], size: Size) -> Expert:
  decay = 0.1 / size.labels
  return SoftmaxRegression(name, seen, blocks, 0.02, decay=decay, label_steps=30, correction=1)


def _trees(graph: GraphFeatures, size: Size) -> list[Expert]:
  """Only for columns that mean something one by one, unlike words or coordinates."""
  has, labels = graph.available, graph.dataset.labels
  inputs = [has("numbers")] if has("numbers", "summaries") else []  # Widest first.
  if has("own") and _is_tabular(graph):
    inputs = [has("own", "neighbors", "relations"), has("own", "neighbors"), has("own"), *inputs]
  if has("columns"):  # A threshold on one column is lost among principal components.
    inputs = [("columns", "neighbors"), ("columns",), *inputs]
  inputs = [(*blocks, *has("roles", "summaries")) for blocks in inputs]
  seen = "thresholds on a node's features and its neighbourhood's"

  def widest(most: float) -> list[tuple[str, ...]]:
    """The first of the inputs with at most this many columns, if any."""
    return [own for own in inputs if sum(graph.block(name).shape[1] for name in own) <= most][:1]

  experts: list[Expert] = []
  leaf_size = max(1, round(min(size.labels, RandomForest.max_labels) ** 0.5 / 15))
  for blocks in widest(_MAX_FOREST_WIDTH if size.classes <= _MANY_CLASSES else 0):
    experts.append(RandomForest("random_forest", seen, blocks, 0.02, leaf_size=leaf_size))
  # Boosting would box in a handful of labels, and miss the rest of their class.
  if size.labels >= 100 and size.labels - np.bincount(labels[labels >= 0]).max() >= 20:
    work = _MAX_BOOSTING_WORK * min(1 + size.labels // 5000, 3)
    larger = {"rounds": 100, "leaves": 24, "leaf_size": 20} if size.labels >= 5000 else {}
    for blocks in widest(work / (size.classes if size.classes > 2 else 1)):
      experts.append(BoostedTrees("boosted_trees", seen, blocks, 0.05, None, **larger))
  return experts


def label_propagations(graph: GraphFeatures, size: Size) -> list[Expert]:
  if not size.entries:
    return []
  steps = 12 if not size.is_dense else 3
  near = LabelPropagation(
    "label_propagation", "labels spread along the edges", prior=0.1, steps=steps
  )
  experts = [near, *(_along(name, near, 0.2 / len(graph.relations)) for name in graph.relations)]
  if not graph.available("own") and not graph.spec.lean and not size.is_large:
    far = LabelPropagation(
      "far_label_propagation",
      "labels spread far along the edges",
      prior=0.3,
      steps=100 if graph.relations else 40,
      restart=0.01,
      sharpness=3.0,
    )
    experts.append(far)
  return experts


def _along(relation: str, expert: Expert, prior: float) -> Expert:
  """Its twin that sees one type of edge."""
  return dataclasses.replace(
    expert,
    name=f"{expert.name} ({relation})",
    description=f"{expert.description}, with only the edges of type {relation!r}",
    prior=prior,
    relation=relation,
  )
