"""The one-layer network of the noise study (Huang et al., 2023)."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph

from nodereg_jax.graph import matmul
from nodereg_jax.models.base import Model, Output


class PatchNetwork(Model):
  """f = F₊ − F₋, where F is a mean over filters of relu(w · patch)^power, summed over two patches.

  Column 0 of the features is one patch and the rest the other. The logits are (−f / 2, f / 2), so
  the cross-entropy is log(1 + exp(−y f)), and a norm is proportional to |f|.
  """

  filters: int = 20
  power: int = 3

  @nn.compact
  def __call__(
    self, graph: jraph.GraphsTuple, *, train: bool = False, mask: jax.Array | None = None
  ) -> Output:
    x = graph.nodes
    kernel = self.param("kernel", nn.initializers.normal(0.001), (x.shape[1], 2 * self.filters))
    patches = x[:, :1] * kernel[0], matmul(x, kernel.at[0].set(0))
    hidden = nn.relu(patches[0]) ** self.power + nn.relu(patches[1]) ** self.power
    f = hidden @ jnp.repeat(jnp.array([1.0, -1.0]), self.filters) / self.filters
    return Output(jnp.stack([-f, f], axis=1) / 2, hidden)
