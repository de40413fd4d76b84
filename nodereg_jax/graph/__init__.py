"""Graphs as `jraph.GraphsTuple`, and message passing on them."""

from nodereg_jax.graph.build import (
  build_graph,
  graph_from_adjacency,
  plain_graph,
  prepare,
  to_scipy,
)
from nodereg_jax.graph.diffusion import Diffusion, diffused_features, precompute_diffusion
from nodereg_jax.graph.edit import (
  add_edges,
  add_nodes,
  add_to_features,
  probe_features,
  reweight_edges,
  scale_features,
)
from nodereg_jax.graph.features import Features, matmul
from nodereg_jax.graph.operations import (
  NEIGHBOR_MEAN,
  RANDOM_WALK,
  SYMMETRIC,
  Propagation,
  aggregate,
  aggregate_projected,
  attend,
  attention_edges,
  edge_weights,
  precompute,
  propagate,
)
from nodereg_jax.graph.prepared import node_features, num_nodes
from nodereg_jax.graph.random import dropout, uniform

__all__ = [
  "NEIGHBOR_MEAN",
  "RANDOM_WALK",
  "SYMMETRIC",
  "Diffusion",
  "Features",
  "Propagation",
  "add_edges",
  "add_nodes",
  "add_to_features",
  "aggregate",
  "aggregate_projected",
  "attend",
  "attention_edges",
  "build_graph",
  "diffused_features",
  "dropout",
  "edge_weights",
  "graph_from_adjacency",
  "matmul",
  "node_features",
  "num_nodes",
  "plain_graph",
  "precompute",
  "precompute_diffusion",
  "prepare",
  "probe_features",
  "propagate",
  "reweight_edges",
  "scale_features",
  "to_scipy",
  "uniform",
]
