"""The graph attention network of Veličković et al. (2018)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph
import numpy as np

from nodereg_jax.errors import InputError
from nodereg_jax.graph import attend, attention_edges, matmul, precompute
from nodereg_jax.models.backbone import Backbone
from nodereg_jax.models.base import Inputs, Rate, bias, drop, weight


def attention_scores(values: jax.Array, vectors: jax.Array) -> tuple[jax.Array, jax.Array]:
  """Senders' and receivers' scores, from `[nodes, heads × width]` and `[2, heads, width]`."""
  heads = vectors.shape[1]
  # One product with a block-diagonal matrix is far faster than many short sums.
  # With `jnp.eye`, XLA would not see that training and evaluation share this layer.
  blocks = vectors.transpose(1, 2, 0)[..., None] * np.eye(heads, dtype=np.float32)[:, None, None]
  scores = matmul(values, blocks.reshape(values.shape[1], 2 * heads))
  return scores[:, :heads], scores[:, heads:]


class GATLayer(nn.Module):
  """Concatenated attention heads, as PyG's `GATConv`. Edge weights multiply the attention.

  Attributes:
    width: Of all heads together.
  """

  width: int
  heads: int = 1
  attention_dropout: Rate = None
  init_scheme: str = "glorot"

  @nn.compact
  def __call__(self, graph: jraph.GraphsTuple, x: Inputs, *, train: bool = False) -> jax.Array:
    if self.width % self.heads:
      raise InputError(f"A width of {self.width} does not divide into {self.heads} heads.")
    shape, per_head = (x.shape[1], self.width), (self.heads, self.width // self.heads)
    values = matmul(x, weight(self, "kernel", shape, self.init_scheme))
    vectors = jnp.stack([weight(self, end, per_head, "glorot") for end in ("sender", "receiver")])
    out = attend(
      graph,
      values.reshape(-1, *per_head),
      *attention_scores(values, vectors),
      drop=lambda shares: drop(self, shares, self.attention_dropout, train),
    )
    return out.reshape(-1, self.width) + bias(self, shape, self.init_scheme)


class GAT(Backbone):
  """`GATLayer`s with ELU between them. `hidden` is split among `heads`; the last layer has one."""

  heads: int = 8
  attention_dropout: Rate = None

  @nn.nowrap
  def layer(self, graph: jraph.GraphsTuple, x: Inputs, index: int, train: bool) -> jax.Array:
    heads = 1 if self.gives_logits(index) else self.heads
    layer = GATLayer(
      self.width(index), heads, self.attention_dropout, self.init_scheme, name=f"layer_{index}"
    )
    return layer(graph, x, train=train)

  @nn.nowrap
  def activation(self, x: jax.Array) -> jax.Array:
    return jnp.where(x > 0, x, jnp.exp(jnp.where(x > 0, 0, x)) - 1)  # `nn.elu` is far slower.

  @nn.nowrap
  def precompute_layers(self, graph: jraph.GraphsTuple, features: bool) -> jraph.GraphsTuple:
    return precompute(graph, attention_edges())
