"""The networks that `auto` tries. Each trains for fixed epochs, while its rate falls to zero."""

import dataclasses
from typing import Any

from nodereg_jax.auto.costs import Size
from nodereg_jax.auto.experts import GraphNetwork, RowNetwork
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.overrides import SELF_TRAINING, Overrides

_RESIDUAL = {"residual": True, "linear_head": True, "normalization": "batch", "anneal": True}
_GCN = {
  "backbone": "gcn", "layers": 3, "hidden": 64, "dropout": 0.6, "input_dropout": 0.2,
  "weight_decay": 1e-3, "epochs": 150,
}  # fmt: skip
_SAGE = {
  "backbone": "sage", "layers": 4, "hidden": 24, "dropout": 0.1, "learning_rate": 0.03,
  "weight_decay": 0.0, "epochs": 120,
}  # fmt: skip
_DEEPER_SAGE = {"layers": 15, "epochs": 400}


def row_network(
  name: str, description: str, blocks: tuple[str, ...], size: Size, overrides: Overrides, **own: Any
) -> RowNetwork:
  settings = {
    "hidden": 128,
    "dropout": 0.4,
    "anneal": True,
    "weight_decay": 0.1 / size.labels,
    "epochs": min(max(200, size.labels // 8), 1500),
  }
  return RowNetwork(
    name, description, blocks, 0.1, settings={**settings, **own, **overrides.settings}
  )


def residual_networks(graph: GraphFeatures, overrides: Overrides) -> list[GraphNetwork]:
  """Networks that learn to pass messages, the likelier one for this graph first."""
  own = graph.available("own")
  blocks = graph.available(*own or ["positions"], "roles", "summaries")
  gcn = _residual("residual_gcn", "a residual GCN", blocks, _GCN, {}, overrides)
  deeper = {"deeper": {"settings": {**_DEEPER_SAGE, **overrides.settings}}}
  sage = _residual(
    "residual_sage", "a narrow, residual GraphSAGE", blocks, _SAGE, deeper, overrides
  )
  return [sage, gcn] if own and graph.is_narrow else [gcn, sage]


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
  implied = "nodereg" if overrides.fixes_regularizer else None
  settings = {"backbone": "sage", **overrides.settings}
  own = Overrides(settings, overrides.regularizer or implied, overrides.supervised_options)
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
  name: str,
  description: str,
  blocks: tuple[str, ...],
  settings: dict[str, Any],
  upgrades: dict[str, Any],
  overrides: Overrides,
) -> GraphNetwork:
  regularizer, options = overrides.regularizer or "nodereg", {}
  if not overrides.fixes_regularizer:
    options = {"nodereg.weight": 0.0}
    upgrades = upgrades | {"nodereg": {"options": {"nodereg.weight": 0.3}}}
  return GraphNetwork(
    name,
    description,
    blocks,
    prior=0.1,
    method="balanced_softmax",
    regularizer=regularizer,
    options=options | overrides.supervised_options,
    settings={**_RESIDUAL, **settings, **overrides.settings},
    undirected=True,
    bagged=True,
    upgrades=upgrades,
  )
