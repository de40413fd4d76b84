"""The stack of layers that GCN, GAT, GraphSAGE and the MLP have in common."""

from collections.abc import Callable

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph

from nodereg_jax.errors import check_name
from nodereg_jax.graph import (
  Diffusion,
  diffused_features,
  next_layer,
  precompute_diffusion,
  receiving,
)
from nodereg_jax.models.base import Inputs, Linear, Model, Output, Rate, drop, is_active

Edit = Callable[[jax.Array], tuple[jraph.GraphsTuple, jax.Array]]


class Backbone(Model):
  """Layers named `layer_0`, `layer_1`, …, the last of which gives the logits.

  Each hidden layer is followed by its residual, normalisation, activation and dropout.

  A call's `edit` maps the first hidden representation to the graph and the representation that the
  later layers go on with; it may append nodes. `Output.extras` is then what it was given.

  Attributes:
    num_classes: The width of the logits.
    hidden: The width of the hidden layers.
    layers: The number of layers, the last included.
    dropout: The rate on hidden representations.
    input_dropout: The rate on the features.
    residual: Add each hidden layer's input to its output; the features through a linear layer.
    normalization: `none`, `layer` or `batch`. `batch` keeps a `batch_stats` collection.
    init_scheme: `glorot`, `fan_in` or `fan_out`.
    linear_head: Keep all `layers` hidden, and add a linear layer for the logits.
    prelu: Use PReLU, with one learned slope per layer, as the activation.
    batch_momentum: The share of its running statistics that batch normalisation keeps in a step.
    diffusion: Smooths the features over the graph before the first layer.
  """

  num_classes: int
  hidden: int = 64
  layers: int = 2
  dropout: Rate = 0.5
  input_dropout: Rate = None
  residual: bool = False
  normalization: str = "none"
  init_scheme: str = "glorot"
  linear_head: bool = False
  prelu: bool = False
  batch_momentum: float = 0.9
  diffusion: Diffusion | None = None

  @nn.nowrap
  def layer(self, graph: jraph.GraphsTuple, x: Inputs, index: int, train: bool) -> jax.Array:
    """Applies layer `index`, whose output has width `self.width(index)`."""
    raise NotImplementedError

  @nn.nowrap
  def width(self, index: int) -> int:
    return self.num_classes if self.gives_logits(index) else self.hidden

  @nn.nowrap
  def gives_logits(self, index: int) -> bool:
    return index == self.layers - 1 and not self.linear_head

  @nn.nowrap
  def precompute(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    keeps_features = not is_active(self.input_dropout)
    if self.diffusion:
      graph = precompute_diffusion(graph, self.diffusion, features=keeps_features)
    return self.precompute_layers(graph, keeps_features and not self.diffusion)

  @nn.nowrap
  def precompute_layers(self, graph: jraph.GraphsTuple, features: bool) -> jraph.GraphsTuple:
    """Caches what `layer` reads; with `features`, the first layer sees them unchanged."""
    return graph

  @nn.nowrap
  def activation(self, x: jax.Array) -> jax.Array:
    return nn.relu(x)

  @nn.compact
  def __call__(
    self,
    graph: jraph.GraphsTuple,
    *,
    train: bool = False,
    mask: jax.Array | None = None,
    edit: Edit | None = None,
  ) -> Output:
    check_name("normalization", self.normalization, ("none", "layer", "batch"))
    graph = self.precompute_layers(graph, False)  # Edited edges are normalised once, not per layer.
    x: Inputs = drop(self, diffused_features(graph, self.diffusion), self.input_dropout, train)
    hidden, unedited, last = graph.nodes, None, self.layers - 1 + self.linear_head
    for index in range(last):
      h = self.layer(graph, x, index, train)
      x, graph = receiving(graph, x), next_layer(graph)
      if self.residual:
        h += (
          x
          if isinstance(x, jax.Array)
          else Linear(self.hidden, self.init_scheme, name="residual")(x)
        )
      if self.normalization == "layer":
        h = nn.LayerNorm(epsilon=1e-5, use_fast_variance=False)(h)
      elif self.normalization == "batch":
        norm = nn.BatchNorm(not train, momentum=self.batch_momentum, use_fast_variance=False)
        h = norm(h, mask=None if mask is None else mask[:, None])
      hidden = nn.PReLU(negative_slope_init=0.25)(h) if self.prelu else self.activation(h)
      if edit and index == 0:
        unedited, (graph, hidden) = hidden, edit(hidden)
        graph = self.precompute_layers(graph, False)
        mask = None if mask is None else jnp.pad(mask, (0, len(hidden) - len(mask)))
      x = drop(self, hidden, self.dropout, train)
    if self.linear_head:
      logits = Linear(self.num_classes, self.init_scheme, name=f"layer_{last}")(x)
    else:
      logits = self.layer(graph, x, last, train)
    return Output(logits, hidden, unedited)
