"""Graphs as `jraph.GraphsTuple`, and message passing on them."""

from nodereg_jax.graph.build import (
  build_graph,
  graph_from_adjacency,
  host_graph,
  padded_to_multiples,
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
from nodereg_jax.graph.prepared import next_layer, node_features, num_nodes, receiving
from nodereg_jax.graph.random import dropout, uniform
from nodereg_jax.graph.sampling import prepare_for_sampling, sample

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
  "host_graph",
  "matmul",
  "next_layer",
  "node_features",
  "num_nodes",
  "padded_to_multiples",
  "plain_graph",
  "precompute",
  "precompute_diffusion",
  "prepare",
  "prepare_for_sampling",
  "probe_features",
  "propagate",
  "receiving",
  "reweight_edges",
  "sample",
  "scale_features",
  "to_scipy",
  "uniform",
]
