"""Graphs as `jraph.GraphsTuple`, and message passing on them."""

from nodereg_jax.graph.build import build_graph, graph_from_adjacency, prepare, to_scipy
from nodereg_jax.graph.edit import add_edges, add_nodes, add_to_features, reweight_edges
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
from nodereg_jax.graph.random import dropout

__all__ = [
  "NEIGHBOR_MEAN",
  "RANDOM_WALK",
  "SYMMETRIC",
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
  "dropout",
  "edge_weights",
  "graph_from_adjacency",
  "matmul",
  "node_features",
  "num_nodes",
  "precompute",
  "prepare",
  "propagate",
  "reweight_edges",
  "to_scipy",
]
