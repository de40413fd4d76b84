"""The networks that `auto` tries. Each trains for fixed epochs, while its rate falls to zero."""

import dataclasses
from typing import Any

from nodereg_jax.auto.costs import Size
from nodereg_jax.auto.experts import GraphNetwork, RowNetwork
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.overrides import SELF_TRAINING, Overrides

_RESIDUAL = {"residual": True, "linear_head": True, "anneal": True}
_DEEP = {
  "backbone": "sage", "layers": 15, "hidden": 24, "normalization": "batch", "dropout": 0.1,
  "learning_rate": 0.03, "weight_decay": 0.0, "epochs": 400,
}  # fmt: skip
_WIDE = {
  "backbone": "gcn", "layers": 3, "hidden": 64, "normalization": "layer", "dropout": 0.3,
  "input_dropout": 0.2, "weight_decay": 5e-5, "epochs": 150,
}  # fmt: skip


def row_network(
  name: str, description: str, blocks: tuple[str, ...], size: Size, overrides: Overrides, **own: Any
) -> RowNetwork:
  settings = {
    "hidden": 128,
    "dropout": 0.3,
    "anneal": True,
    "weight_decay": 0.3 / size.labels,
    "epochs": min(max(200, size.labels // 10), 1500),
  }
  return RowNetwork(
    name, description, blocks, 0.1, settings={**settings, **own, **overrides.settings}
  )


def residual_networks(graph: GraphFeatures, overrides: Overrides) -> list[GraphNetwork]:
  """Networks that learn to pass messages, the likelier one for this graph first."""
  blocks = graph.available("own", "summaries")
  if not graph.available("own"):
    blocks += graph.available("roles", "positions")
  deep = _residual("deep_sage", "a deep, narrow GraphSAGE", blocks, _DEEP, overrides)
  wide = _residual("residual_gcn", "a residual GCN", blocks, _WIDE, overrides)
  return [deep, wide] if graph.is_narrow and graph.available("own") else [wide, deep]


def self_training_networks(
  graph: GraphFeatures, size: Size, overrides: Overrides
) -> list[GraphNetwork]:
  """A small network with pseudo-labels, and its twins under each paper's method."""
  settings = {
    "backbone": "mlp",
    "hidden": 32,
    "dropout": 0.3,
    "learning_rate": 0.1,
    "weight_decay": min(0.02, 3 / size.labels),
    "anneal": True,
    "epochs": 100,
    **overrides.settings,
  }
  options = {"double_balancing.weight": 1.2, "double_balancing.start": settings["epochs"] // 5}
  regularizer = overrides.regularizer or "nodereg"
  if regularizer == "nodereg":
    options |= {"nodereg.gamma": 1e-4, "nodereg.weight": float(overrides.fixes_regularizer)}
  plain = GraphNetwork(
    "self_training_network",
    "a small network that learns from its own predictions",
    graph.available("nearby", "positions", "roles")[:1],
    prior=0.4,
    method=SELF_TRAINING,
    regularizer=regularizer,
    options=options | dict(overrides.options),
    settings=settings,
    undirected=True,
  )
  consistent = dataclasses.replace(
    plain,
    name="consistent_network",
    description=f"{plain.description}, trusting labels that fit their neighbourhoods",
    prior=0.0,
    method=f"{SELF_TRAINING}+nc_gnn",
    options={"nc_gnn.alpha": 4.0, **plain.options},
  )
  regularized = dataclasses.replace(
    plain,
    name="nodereg_network",
    description=f"{plain.description}, under NodeReg",
    prior=0.1,
    options={**plain.options, "nodereg.weight": 1.0},
  )
  return [plain, consistent] if overrides.fixes_regularizer else [plain, regularized, consistent]


def lean_network(graph: GraphFeatures, overrides: Overrides) -> GraphNetwork:
  """For a graph too large for the rest: one network that can be sampled or sharded."""
  options = overrides.supervised_options
  implied = "nodereg" if any(name.startswith("nodereg.") for name in options) else None
  settings = {"backbone": "sage", **overrides.settings}
  own = Overrides(settings, overrides.regularizer or implied, options)
  network = named_network(graph, "balanced_softmax", own)
  return dataclasses.replace(network, name="network", description="one graph neural network")


def named_network(graph: GraphFeatures, method: str, overrides: Overrides) -> GraphNetwork:
  """One method on a node's own features and its edges' summaries, in place of the portfolio."""
  blocks = graph.available("own", "summaries")
  if not graph.available("own"):
    blocks = graph.available("roles", "summaries", "summary_bins", "relations", "positions")
  return GraphNetwork(
    method,
    "the method that was asked for",
    blocks,
    prior=1.0,
    method=method,
    regularizer=overrides.regularizer or "none",
    options=overrides.options,
    settings={"epochs": 200, "anneal": True, **overrides.settings},
  )


def _residual(
  name: str, description: str, blocks: tuple[str, ...], own: dict[str, Any], overrides: Overrides
) -> GraphNetwork:
  regularizer, options, others = overrides.regularizer or "nodereg", {}, {}
  if not overrides.fixes_regularizer:
    options, others = {"nodereg.weight": 0.0}, {"nodereg": {"nodereg.weight": 0.3}}
  return GraphNetwork(
    name,
    description,
    blocks,
    prior=0.1,
    method="balanced_softmax",
    regularizer=regularizer,
    options=options | overrides.supervised_options,
    settings={**_RESIDUAL, **own, **overrides.settings},
    undirected=True,
    bagged=True,
    other_options=others,
  )
