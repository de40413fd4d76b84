"""Trained experts under their blends: from a graph's blocks of features to calibrated logits."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nodereg_jax.auto.blend import Blend, floored_log_probs
from nodereg_jax.auto.experts import Expert, Output, Parameters
from nodereg_jax.auto.features.edges import ALL, Nodes
from nodereg_jax.auto.features.graph import GraphFeatures


class Ensemble(NamedTuple):
  """The experts that count.

  Attributes:
    experts: Those with a weight in some blend.
    parameters: For each expert, one set or several, whose logits are averaged.
    blends: For each `Situation` in turn. The last one also serves the situations after it.
    floor: Of the experts' probabilities.
    embedding_expert: The index of the expert that gives the embeddings.
  """

  experts: Sequence[Expert]
  parameters: Sequence[Sequence[Parameters]]
  blends: Sequence[Blend]
  floor: float
  embedding_expert: int

  def logits(
    self, graph: GraphFeatures, labels: np.ndarray, situations: np.ndarray, nodes: Nodes = ALL
  ) -> np.ndarray:
    """Of some nodes. `labels` and `situations` have a value for every node of the graph."""
    return self._apply(graph, labels, situations, nodes, embedder=None)[0]

  def logits_and_embeddings(
    self, graph: GraphFeatures, labels: np.ndarray, situations: np.ndarray
  ) -> tuple[np.ndarray, Output]:
    """Every node's logits, and the embedding expert's own output."""
    logits, embedded = self._apply(graph, labels, situations, ALL, self.embedding_expert)
    assert embedded is not None
    return logits, embedded

  def _apply(
    self,
    graph: GraphFeatures,
    labels: np.ndarray,
    situations: np.ndarray,
    nodes: Nodes,
    embedder: int | None,
  ) -> tuple[np.ndarray, Output | None]:
    blend_of_node = np.minimum(situations[nodes], len(self.blends) - 1)
    weights, offsets = map(np.array, zip(*self.blends, strict=True))
    logits, embedded = offsets[blend_of_node], None
    for index, (expert, members) in enumerate(zip(self.experts, self.parameters, strict=True)):
      own_weights = weights[blend_of_node, index]
      if own_weights.any() or index == embedder:
        output = expert.predict(graph, members[0], labels, nodes, embed=index == embedder)
        others = (expert.predict(graph, member, labels, nodes).logits for member in members[1:])
        mean = sum(others, output.logits) / len(members)
        logits += own_weights[:, None] * floored_log_probs(mean, self.floor)
        embedded = output if index == embedder else embedded
    return logits, embedded
