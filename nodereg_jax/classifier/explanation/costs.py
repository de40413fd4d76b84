"""Estimates of what a perturbation costs, from sizes alone."""

from typing import Any, NamedTuple, Self

import numpy as np

from nodereg_jax.auto import costs
from nodereg_jax.auto.ensemble import Ensemble
from nodereg_jax.auto.experts import GraphNetwork, LabelPropagation
from nodereg_jax.auto.features.graph import EDGE_FREE_BLOCKS, LABEL_BLOCKS, GraphFeatures
from nodereg_jax.auto.model import Inputs
from nodereg_jax.classifier.explanation.perturbation import experts_in_use

_PER_COPY, _PER_NODE, _PER_ENTRY, _PER_VALUE, _PER_TARGET = 4e-4, 5e-7, 5e-8, 2e-8, 2e-6
_NETWORK_PASS, _NETWORK_COMPILING = 4e-3, 0.5
# A subgraph stays in the cache, so a float costs about half of what it does in a whole graph.
_GATHERED, _STREAMED = costs.GATHERED / 2, costs.STREAMED / 2


class CopyCost(NamedTuple):
  """The estimated seconds to predict one copy of a subgraph, for each of its parts.

  Networks add `per_pass` however many copies a pass has, and `compiling` for each new shape.
  """

  fixed: float
  node: float
  entry: float
  target: float
  per_pass: float
  compiling: float

  @classmethod
  def of(cls, ensemble: Ensemble, inputs: Inputs) -> Self:
    """`inputs` must have been scored, since the widths of its blocks count."""
    graph, experts = inputs.graph, experts_in_use(ensemble, inputs.situations)
    features, relations = graph.dataset.features, len(graph.relations)
    values = features.size / features.shape[0]
    node = _PER_NODE * (1 + relations) + values * _PER_VALUE
    if not isinstance(features, np.ndarray):
      node += values * graph.spec.own_width * _GATHERED / 2
    gathered = 0.0  # Floats for each entry.
    for name, relation in {(name, own.relation) for own in experts for name in own.blocks}:
      width, products = _block_work(graph, name, relation)
      node += width * (4 * _STREAMED + products * _GATHERED)
      gathered += width * products
    entry = _PER_ENTRY * (1 + bool(relations))
    for expert, members in zip(ensemble.experts, ensemble.parameters, strict=True):
      if expert in experts and isinstance(expert, LabelPropagation):
        node += expert.steps * (graph.num_classes + 4) * _GATHERED
        gathered += expert.steps * (graph.num_classes + 4) / (relations if expert.relation else 1)
      elif expert in experts and isinstance(expert, GraphNetwork):
        settings = expert.build()[1]
        hidden = len(members) * settings.layers * settings.hidden
        node, gathered = node + 6 * hidden * _STREAMED, gathered + hidden
        entry += len(members) * _PER_ENTRY
    entry += gathered * _GATHERED / 2
    fixed, target = _PER_COPY * (1 + relations / 2), _PER_TARGET * len(experts)
    networks = sum(isinstance(expert, GraphNetwork) for expert in experts)
    return cls(fixed, node, entry, target, networks * _NETWORK_PASS, networks * _NETWORK_COMPILING)

  def seconds(self, nodes: Any, entries: Any, targets: Any) -> Any:
    """For counts, or for arrays of them."""
    return self.fixed + nodes * self.node + entries * self.entry + targets * self.target


def _block_work(graph: GraphFeatures, name: str, relation: str | None) -> tuple[float, float]:
  """A block's width, and the products with the adjacency matrix that it takes."""
  if name in LABEL_BLOCKS:
    return 3 * graph.num_classes * (1 if name == "labels" else len(graph.relations)), 1
  width = graph.block(name, relation).shape[1]
  if diffusion := graph.spec.diffusions.get(name):
    before_reduction = graph.block("own").shape[1]
    return max(width, before_reduction), diffusion.steps + 2 * bool(diffusion.similarity)
  return width, name not in EDGE_FREE_BLOCKS
