"""GraphSAGE with the mean aggregator (Hamilton, Ying and Leskovec, 2017)."""

import flax.linen as nn
import jax
import jraph

from nodereg_jax.graph import NEIGHBOR_MEAN, aggregate_projected, matmul, precompute, receiving
from nodereg_jax.models.backbone import Backbone
from nodereg_jax.models.base import Inputs, bias, weight


class SAGELayer(nn.Module):
  """mean(neighbours) W + x W′ + b, as PyG's `SAGEConv`. Edge weights weight the mean.

  Unlike the paper's, it reads every neighbour and does not scale its output to unit length.
  """

  width: int
  init_scheme: str = "glorot"

  @nn.compact
  def __call__(self, graph: jraph.GraphsTuple, x: Inputs) -> jax.Array:
    shape = (x.shape[1], self.width)
    kernel = weight(self, "kernel", shape, self.init_scheme)
    own = matmul(receiving(graph, x), weight(self, "self_kernel", shape, self.init_scheme))
    neighbors = aggregate_projected(graph, x, kernel, NEIGHBOR_MEAN)
    return neighbors + own + bias(self, shape, self.init_scheme)


class GraphSAGE(Backbone):
  """`SAGELayer`s with ReLU between them."""

  @nn.nowrap
  def layer(self, graph: jraph.GraphsTuple, x: Inputs, index: int, train: bool) -> jax.Array:
    return SAGELayer(self.width(index), self.init_scheme, name=f"layer_{index}")(graph, x)

  @nn.nowrap
  def precompute_layers(self, graph: jraph.GraphsTuple, features: bool) -> jraph.GraphsTuple:
    return precompute(graph, NEIGHBOR_MEAN, features=features)
