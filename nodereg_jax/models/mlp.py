"""A multilayer perceptron, which ignores the edges."""

import flax.linen as nn
import jax
import jraph

from nodereg_jax.models.backbone import Backbone
from nodereg_jax.models.base import Inputs, Linear


class MLP(Backbone):
  """Affine layers with ReLU between them."""

  @nn.nowrap
  def layer(self, graph: jraph.GraphsTuple, x: Inputs, index: int, train: bool) -> jax.Array:
    return Linear(self.width(index), self.init_scheme, name=f"layer_{index}")(x)
