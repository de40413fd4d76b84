"""A free embedding for each node of one graph, under a linear classifier."""

import flax.linen as nn
import jax
import jraph

from nodereg_jax.graph import num_nodes
from nodereg_jax.models.base import Linear, Model, Output, uniform


class NodeTable(Model):
  """The logits send the embeddings no gradient. `extras` holds them and their context vectors."""

  num_classes: int
  width: int = 64

  @nn.compact
  def __call__(
    self, graph: jraph.GraphsTuple, *, train: bool = False, mask: jax.Array | None = None
  ) -> Output:
    shape = (num_nodes(graph), self.width)
    embeddings = self.param("embeddings", uniform(0.5 / self.width), shape)
    contexts = self.param("contexts", nn.initializers.zeros, shape)
    fixed = jax.lax.stop_gradient(embeddings)
    return Output(Linear(self.num_classes, name="classifier")(fixed), fixed, (embeddings, contexts))
