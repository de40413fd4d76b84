"""The graph convolutional network of Kipf and Welling (2017)."""

import flax.linen as nn
import jax
import jraph

from nodereg_jax.graph import SYMMETRIC, aggregate_projected, precompute
from nodereg_jax.models.backbone import Backbone
from nodereg_jax.models.base import Inputs, bias, weight


class GCNLayer(nn.Module):
  """Â x W + b, as PyG's `GCNConv`."""

  width: int
  init_scheme: str = "glorot"

  @nn.compact
  def __call__(self, graph: jraph.GraphsTuple, x: Inputs) -> jax.Array:
    shape = (x.shape[1], self.width)
    kernel = weight(self, "kernel", shape, self.init_scheme)
    return aggregate_projected(graph, x, kernel, SYMMETRIC) + bias(self, shape, self.init_scheme)


class GCN(Backbone):
  """`GCNLayer`s with ReLU between them."""

  @nn.nowrap
  def layer(self, graph: jraph.GraphsTuple, x: Inputs, index: int, train: bool) -> jax.Array:
    return GCNLayer(self.width(index), self.init_scheme, name=f"layer_{index}")(graph, x)

  @nn.nowrap
  def precompute_layers(self, graph: jraph.GraphsTuple, features: bool) -> jraph.GraphsTuple:
    return precompute(graph, SYMMETRIC, features=features)
