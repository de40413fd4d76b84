"""The two-branch network of Wang et al., "Mixup for Node and Graph Classification" (2021)."""

from typing import NamedTuple

import flax.linen as nn
import jax
import jraph

from nodereg_jax.graph import matmul, node_features
from nodereg_jax.models.backbone import Backbone
from nodereg_jax.models.base import Inputs, Linear, Model, Output, drop, weight


class Mixture(NamedTuple):
  """A graph's `globals` in training: each node keeps `share`, and takes the rest from a partner."""

  share: jax.Array
  partners: jax.Array


class MixupNetwork(Model):
  """Layers relu(backbone layer + h W), under a linear head.

  Given a `Mixture` in training, `Output.extras` holds the mixed nodes' logits.

  Attributes:
    backbone: With a linear head. It lends its layers, widths and dropout.
  """

  backbone: Backbone

  @nn.compact
  def __call__(
    self, graph: jraph.GraphsTuple, *, train: bool = False, mask: jax.Array | None = None
  ) -> Output:
    network, mixture = self.backbone, graph.globals
    is_mixed = train and isinstance(mixture, Mixture)
    mix = lambda own, other: mixture.share * own + (1 - mixture.share) * other
    h: Inputs = drop(self, node_features(graph), network.input_dropout, train)
    mixed = h
    for index in range(network.layers):
      around = network.layer(graph, h, index, train)
      kernel = weight(self, f"self_{index}", (h.shape[1], network.hidden), network.init_scheme)
      own = matmul(h, kernel)
      hidden = nn.relu(around + own)
      h = drop(self, hidden, network.dropout, train)
      if is_mixed:
        # The features mix after their product, which keeps them sparse.
        own = matmul(mixed, kernel) if index else mix(own, own[mixture.partners])
        branches = nn.relu(around + own), nn.relu(around[mixture.partners] + own)
        mixed = drop(self, mix(*branches), network.dropout, train)
    head = Linear(network.num_classes, network.init_scheme, name=f"layer_{network.layers}")
    return Output(head(h), hidden, head(mixed) if is_mixed else None)

  @nn.nowrap
  def precompute(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    return self.backbone.precompute(graph)
