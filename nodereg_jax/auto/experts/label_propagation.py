"""Label propagation (Zhou et al., 2003), with equal mass for every class."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from nodereg_jax.adjacency import diffused
from nodereg_jax.auto import costs
from nodereg_jax.auto.experts.base import Expert, Output, Parameters
from nodereg_jax.auto.features.edges import ALL, Nodes
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.training import Callbacks


@dataclasses.dataclass(frozen=True)
class LabelPropagation(Expert):
  """It learns nothing: the labels spread when it predicts.

  Attributes:
    steps: Of personalised PageRank.
    restart: Its probability of returning to the start.
    sharpness: Multiplies the logits, which many steps flatten.
  """

  steps: int = 12
  restart: float = 0.15
  sharpness: float = 1.0

  def fit(
    self, graph: GraphFeatures, label_sets: Sequence[np.ndarray], seed: int, callbacks: Callbacks
  ) -> list[Parameters]:
    return [{} for _ in label_sets]

  def predict(
    self,
    graph: GraphFeatures,
    parameters: Parameters,
    labels: np.ndarray,
    nodes: Nodes = ALL,
    embed: bool = False,
  ) -> Output:
    smoother = graph.edges(self.relation).smoother
    mass = diffused(smoother, graph.one_hot(labels), self.steps, self.restart)
    relative = mass[nodes] / np.maximum(mass.mean(axis=0), 1e-12)
    return Output(self.sharpness * np.log(relative + 0.01))

  def cost(self, size: costs.Size) -> float:
    return self.steps * costs.product_seconds(size.along(self.relation), size.classes)

  @property
  def reads_edges(self) -> bool:
    return True

  @property
  def reads_labels(self) -> bool:
    return True
