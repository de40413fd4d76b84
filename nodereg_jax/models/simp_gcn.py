"""SimP-GCN (Jin et al., 2021): each node mixes its graph neighbours with its feature neighbours."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np
from flax import struct

from nodereg_jax.graph import SYMMETRIC, Propagation, aggregate, matmul, node_features, precompute
from nodereg_jax.graph.build import build_graph
from nodereg_jax.graph.similarity import Similar, extreme_similarities
from nodereg_jax.models.base import Inputs, Model, Output, Rate, bias, drop, weight

_WITHOUT_LOOPS = Propagation(self_loops=False)
_PAIRS = 5  # At each extreme, for each node.


class FeatureNeighbors(struct.PyTreeNode):
  """What the model derives from the features, and keeps in a graph's `globals`.

  Attributes:
    graph: An edge into each node from its nearest ones, weighted by their similarity.
    pairs: Each node's most and least similar ones.
  """

  graph: jraph.GraphsTuple
  pairs: Similar


class SimPGCN(Model):
  """Layers that propagate with g·Â + (1 − g)·Â_knn + `self_weight`·d·I, with g and d per node.

  `Output.extras` is a `FeatureNeighbors.pairs`, and the hidden layer after dropout.

  Attributes:
    neighbors: Per node, in the nearest-neighbour graph.
    gate_bias: The initial bias of g's logit; higher trusts the given edges more.
    self_weight: γ.
  """

  num_classes: int
  hidden: int = 128
  layers: int = 2
  dropout: Rate = 0.5
  neighbors: int = 20
  gate_bias: float = 0.0
  self_weight: float = 0.01

  @nn.nowrap
  def precompute(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    found = self._feature_neighbors(graph)
    own = found.graph
    nearest = precompute(
      build_graph(own.nodes, own.senders, own.receivers, own.edges), _WITHOUT_LOOPS
    )
    return precompute(graph, SYMMETRIC)._replace(globals=found.replace(graph=nearest))

  @nn.compact
  def __call__(
    self, graph: jraph.GraphsTuple, *, train: bool = False, mask: jax.Array | None = None
  ) -> Output:
    found = self._feature_neighbors(graph)
    size = len(found.graph.nodes)  # Nodes that a method has added have no feature neighbours.
    x: Inputs = node_features(graph)
    hidden = dropped = graph.nodes
    for index in range(self.layers):
      is_last = index == self.layers - 1
      layer = _Projection(self.num_classes if is_last else self.hidden, name=f"layer_{index}")
      h, offset, gate, own = layer(x)
      nearby = jnp.pad(
        aggregate(found.graph, h[:size], _WITHOUT_LOOPS), ((0, len(h) - size), (0, 0))
      )
      gate = nn.sigmoid(gate + self.gate_bias)
      branches = (gate, aggregate(graph, h)), (1 - gate, nearby), (self.self_weight * own, h)
      activation = (lambda h: h) if is_last else nn.relu
      out = jnp.asarray(sum(share * activation(branch + offset) for share, branch in branches))
      if not is_last:
        hidden = out
        x = dropped = drop(self, out, self.dropout, train)
    return Output(out, hidden, (found.pairs, dropped))

  @nn.nowrap
  def _feature_neighbors(self, graph: jraph.GraphsTuple) -> FeatureNeighbors:
    if isinstance(graph.globals, FeatureNeighbors):
      return graph.globals
    x, size = jnp.asarray(graph.nodes), len(graph.nodes)
    # Binarised, as the authors do; that would erase signed features.
    x = jnp.where(x.min() < 0, x, x != 0)
    nearest, farthest = extreme_similarities(x, max(self.neighbors, _PAIRS), _PAIRS)
    senders, cosines = (part[:, : self.neighbors] for part in nearest)
    edges = jnp.maximum(cosines, 0).ravel(), jnp.arange(size).repeat(senders.shape[1])
    sizes = np.array([size]), np.array([senders.size])
    own = jraph.GraphsTuple(jnp.ones((size, 1)), *edges, senders.ravel(), None, *sizes)
    pairs = jax.tree.map(lambda a, b: jnp.hstack([a[:, :_PAIRS], b]), nearest, farthest)
    return FeatureNeighbors(own, pairs)


class _Projection(nn.Module):
  """x W, the bias that follows aggregation, and the logit of g and d."""

  width: int

  @nn.compact
  def __call__(self, x: Inputs) -> tuple[jax.Array, jax.Array, jax.Array, jax.Array]:
    shape = (x.shape[1], self.width)
    kernel = weight(self, "kernel", shape, "fan_out")
    scores = matmul(x, weight(self, "score_kernel", (shape[0], 2), "fan_in"))
    scores += self.param("score_bias", nn.initializers.zeros, (2,))
    return matmul(x, kernel), bias(self, shape, "fan_out"), scores[:, :1], scores[:, 1:]
