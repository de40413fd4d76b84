"""CaNet (Wu et al., 2024): each layer mixes experts by a gate that infers an environment."""

import flax.linen as nn
import jax
import jax.numpy as jnp
import jraph

from nodereg_jax.errors import check_name
from nodereg_jax.graph import (
  Propagation,
  aggregate,
  attend,
  attention_edges,
  matmul,
  node_features,
  precompute,
)
from nodereg_jax.graph import uniform as random_uniform
from nodereg_jax.models.base import Linear, Model, Output, Rate, drop, uniform
from nodereg_jax.models.gat import attention_scores

_NEIGHBORS = Propagation("symmetric", self_loops=False)


class CaNetLayer(nn.Module):
  """Returns relu(h + Σ_k e_k · expert_k(h)), and each node's Σ_k e_k · log softmax(gate)_k."""

  experts: int
  expert: str
  gate: str
  temperature: float | jax.Array
  neighbors: Propagation
  attends_outgoing: bool

  @nn.compact
  def __call__(
    self, graph: jraph.GraphsTuple, h: jax.Array, train: bool
  ) -> tuple[jax.Array, jax.Array]:
    width = h.shape[1]
    context = jnp.concatenate([aggregate(graph, h, self.neighbors), h], axis=1)
    if self.gate == "graph":
      gates = matmul(
        context, self.param("gate", uniform(self.experts**-0.5), (2 * width, self.experts))
      )
    else:
      gates = Linear(self.experts, "fan_in", name="gate")(h)
    # Sums over a few rows are far faster than over a few columns, but that product is slower.
    gates = jax.lax.optimization_barrier(gates).T
    if train:
      noise = -jnp.log(-jnp.log(random_uniform(self.make_rng("dropout"), gates.shape)))
      shares = nn.softmax((gates + noise) / self.temperature, axis=0)
    else:
      shares = nn.softmax(gates, axis=0)

    x = context if self.expert == "gcn" else h
    kernel = self.param("kernel", uniform(width**-0.5), (x.shape[1], self.experts * width))
    messages = matmul(x, kernel).reshape(-1, self.experts, width)
    if self.expert == "gat":
      bound = 1.414 * (6 / (2 * width + self.experts)) ** 0.5
      vectors = self.param("attention", uniform(bound), (2, self.experts, width))
      scores = attention_scores(messages.reshape(len(h), -1), vectors)
      messages = attend(
        graph, messages, *scores, negative_slope=0.01, reverse=self.attends_outgoing
      )
    penalty = jnp.sum(shares * nn.log_softmax(gates, axis=0), axis=0)
    return nn.relu(h + _mixed(shares.T, messages)), penalty


@jax.custom_vjp
def _mixed(shares: jax.Array, messages: jax.Array) -> jax.Array:
  """Σ_k shares[:, k] · messages[:, k]. The derived gradient would copy every expert's slice."""
  return sum(shares[:, k, None] * messages[:, k] for k in range(shares.shape[1]))  # type: ignore[return-value]


_mixed.defvjp(
  lambda shares, messages: (_mixed(shares, messages), (shares, messages)),
  lambda saved, g: (jnp.sum(g[:, None] * saved[1], axis=2), saved[0][..., None] * g[:, None]),
)


class CaNet(Model):
  """`Output.extras` holds each node's gate penalty, averaged over the layers.

  Attributes:
    expert: `gcn` or `gat`.
    gate: `graph` reads a node and its neighbours; `node` reads the node alone.
    temperature: Of the Gumbel softmax in training.
    dropout: On the features, each layer's input and the classifier's input.
    neighbors: What the GCN experts and the graph gate read.
    attends_outgoing: Whether the GAT experts read outgoing edges, as the authors' do.
  """

  num_classes: int
  hidden: int = 64
  layers: int = 2
  experts: int = 3
  expert: str = "gcn"
  gate: str = "graph"
  temperature: float | jax.Array = 1.0
  dropout: Rate = 0.2
  neighbors: Propagation = _NEIGHBORS
  attends_outgoing: bool = True

  @nn.compact
  def __call__(
    self, graph: jraph.GraphsTuple, *, train: bool = False, mask: jax.Array | None = None
  ) -> Output:
    check_name("CaNet backbone", self.expert, ("gcn", "gat"))
    check_name("CaNet gate", self.gate, ("graph", "node"))
    x = drop(self, node_features(graph), self.dropout, train)
    h = nn.relu(Linear(self.hidden, "fan_in", name="input")(x))
    penalty = jnp.zeros(len(h))
    for index in range(self.layers):
      layer = CaNetLayer(
        self.experts,
        self.expert,
        self.gate,
        self.temperature,
        self.neighbors,
        self.attends_outgoing,
        name=f"gated_{index}",
      )
      h, layer_penalty = layer(graph, drop(self, h, self.dropout, train), train)
      penalty += layer_penalty / self.layers
    logits = Linear(self.num_classes, "fan_in", name="output")(drop(self, h, self.dropout, train))
    return Output(logits, h, penalty)

  @nn.nowrap
  def precompute(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    graph = precompute(graph, self.neighbors)
    return (
      precompute(graph, attention_edges(self.attends_outgoing)) if self.expert == "gat" else graph
    )
