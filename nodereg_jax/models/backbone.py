"""The stack of layers that GCN, GAT, GraphSAGE and the MLP have in common."""

import flax.linen as nn
import jax
import jraph

from nodereg_jax.errors import check_name
from nodereg_jax.graph import node_features
from nodereg_jax.models.base import Inputs, Linear, Model, Output, Rate, drop


class Backbone(Model):
  """Layers named `layer_0`, `layer_1`, …, the last of which gives the logits.

  Each hidden layer is followed by its residual, normalisation, activation and dropout.

  Attributes:
    num_classes: The width of the logits.
    hidden: The width of the hidden layers.
    layers: The number of layers, the last included.
    dropout: The rate on hidden representations.
    input_dropout: The rate on the features.
    residual: Add each hidden layer's input to its output; the features through a linear layer.
    normalization: `none`, `layer` or `batch`. `batch` keeps a `batch_stats` collection.
    init_scheme: `glorot`, `fan_in` or `fan_out`.
  """

  num_classes: int
  hidden: int = 64
  layers: int = 2
  dropout: Rate = 0.5
  input_dropout: Rate = None
  residual: bool = False
  normalization: str = "none"
  init_scheme: str = "glorot"

  @nn.nowrap
  def layer(self, graph: jraph.GraphsTuple, x: Inputs, index: int, train: bool) -> jax.Array:
    """Applies layer `index`, whose output has width `self.width(index)`."""
    raise NotImplementedError

  @nn.nowrap
  def width(self, index: int) -> int:
    return self.num_classes if index == self.layers - 1 else self.hidden

  @nn.nowrap
  def activation(self, x: jax.Array) -> jax.Array:
    return nn.relu(x)

  @nn.compact
  def __call__(
    self, graph: jraph.GraphsTuple, *, train: bool = False, mask: jax.Array | None = None
  ) -> Output:
    check_name("normalization", self.normalization, ("none", "layer", "batch"))
    x: Inputs = drop(self, node_features(graph), self.input_dropout, train)
    hidden = graph.nodes
    for index in range(self.layers - 1):
      h = self.layer(graph, x, index, train)
      if self.residual:
        h += (
          x
          if isinstance(x, jax.Array)
          else Linear(self.hidden, self.init_scheme, name="residual")(x)
        )
      if self.normalization == "layer":
        h = nn.LayerNorm(epsilon=1e-5, use_fast_variance=False)(h)
      elif self.normalization == "batch":
        norm = nn.BatchNorm(not train, momentum=0.9, use_fast_variance=False)
        h = norm(h, mask=None if mask is None else mask[:, None])
      hidden = self.activation(h)
      x = drop(self, hidden, self.dropout, train)
    return Output(self.layer(graph, x, self.layers - 1, train), hidden)
