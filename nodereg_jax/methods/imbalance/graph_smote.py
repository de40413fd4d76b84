"""GraphSMOTE (Zhao, Zhang and Wang, 2021): SMOTE on the first hidden layer, with predicted edges.

A new node links, both ways, to those of its two parents' neighbours that an edge decoder accepts.
The decoder learns to reconstruct the graph. Evaluation uses the original graph.
"""

import functools

import jax
import jax.numpy as jnp

from nodereg_jax.errors import InputError
from nodereg_jax.graph import edge_weights, uniform
from nodereg_jax.methods.common import (
  CORRECTS_COUNTS,
  OWNS_LABELS,
  SUPPLIES_MODEL,
  backbone,
  hyperparameter,
  task_rows,
)
from nodereg_jax.methods.imbalance.neighborhoods import Neighborhoods
from nodereg_jax.methods.imbalance.synthesis import (
  attach,
  listed_edges,
  nearest_of_class,
  sources_in_turn,
)
from nodereg_jax.models import Model
from nodereg_jax.models.base import uniform as uniform_weights
from nodereg_jax.training import Batch, Method, Named, Pass, Settings, Step, Task

_PAIRS = 256  # Edges, and as many random pairs, in each epoch's estimate of the decoder's loss.


class GraphSMOTE(Method):
  """The first layer of the backbone is the encoder, and the rest the classifier."""

  roles = frozenset({OWNS_LABELS, CORRECTS_COUNTS, SUPPLIES_MODEL})
  defaults = {"linear_head": True}

  weight: float = hyperparameter(1e-6, "Of the summed reconstruction error.", at_least=0)
  edges: str = hyperparameter(
    "threshold", "Link from a score of 0.5, or with the score as a trained weight.",
    static=True, choices=("threshold", "soft"),
  )  # fmt: skip

  def model(self, settings: Settings, num_classes: int) -> Model:
    if settings.layers < 2:
      raise InputError("graph_smote needs at least 2 layers: an encoder and a classifier.")
    return backbone(settings, num_classes)

  def init_state(self, task: Task) -> Named:
    return {"sources": sources_in_turn(task), "neighborhoods": Neighborhoods.of(task.graph)}

  def init_params(self, key: jax.Array, task: Task, settings: Settings) -> Named:
    width = settings.hidden
    return {"edge_decoder": uniform_weights(width**-0.5)(key, (width, width))}

  def inputs(self, batch: Batch, step: Step) -> Batch:
    return batch.replace(edit=functools.partial(self.oversample, step))

  def oversample(self, step: Step, batch: Batch, hidden: jax.Array) -> tuple[Batch, jax.Array]:
    """Appends the new nodes to a batch and to its hidden representation."""
    labels, sources = step.task.train, step.state["sources"]
    if not len(sources):
      return batch, hidden
    share_key, list_key = jax.random.split(step.key)
    partners = nearest_of_class(jax.lax.stop_gradient(hidden[labels.nodes]), labels, sources)
    first, second = labels.nodes[sources], labels.nodes[partners]
    shares = uniform(share_key, (len(sources), 1))
    new = (1 - shares) * hidden[first] + shares * hidden[second]

    candidates, mass = step.state["neighborhoods"].blend(
      list_key, first, second, jnp.full(len(sources), 0.5)
    )
    scores = _edge_scores(step.params["edge_decoder"], new[:, None], hidden[candidates])
    edges = listed_edges(
      candidates, (mass > 0) * (scores if self.edges == "soft" else scores >= 0.5)
    )
    edges = edges[0], edges[1], edges[2].astype(float)
    no_features = jnp.zeros((len(new), batch.graph.nodes.shape[1]))
    batch = attach(batch, no_features, labels.classes[sources], edges, edges)
    return batch, jnp.vstack([hidden, new])

  def penalty(self, result: Pass, step: Step) -> jax.Array:
    hidden, key = task_rows(result.output.extras, step), jax.random.fold_in(step.key, 2)
    return self.weight * reconstruction_error(key, step.task, step.params["edge_decoder"], hidden)


def reconstruction_error(
  key: jax.Array, task: Task, decoder: jax.Array, hidden: jax.Array
) -> jax.Array:
  """An unbiased estimate of Σ_edges (S − 1)² + edges / non-edges × Σ_non-edges S²."""
  graph = task.graph
  num_edges, num_pairs = len(graph.senders), float(len(hidden)) ** 2
  if not num_edges:
    return jnp.float32(0)
  draws = uniform(key, (3, _PAIRS))
  edges, pairs = (draws[0] * num_edges).astype(int), (draws[1:] * len(hidden)).astype(int)
  ends = jnp.hstack([jnp.stack([graph.senders[edges], graph.receivers[edges]]), pairs])
  linked, anywhere = _edge_scores(decoder, *hidden[ends]).reshape(2, _PAIRS)
  over_edges = lambda x: num_edges * jnp.mean(x * (edge_weights(graph)[edges] > 0))
  # Non-edges are all pairs less the edges, so no pair has to be looked up.
  over_non_edges = num_pairs * jnp.mean(anywhere**2) - over_edges(linked**2)
  return over_edges((linked - 1) ** 2) + num_edges / max(num_pairs - num_edges, 1) * over_non_edges


def _edge_scores(decoder: jax.Array, first: jax.Array, second: jax.Array) -> jax.Array:
  """σ(first W · second W), with one product, on `first`."""
  return jax.nn.sigmoid(jnp.sum(first @ (decoder @ decoder.T) * second, axis=-1))
