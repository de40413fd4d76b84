"""Logistic regression on a bag's own columns, whose rare words its leading components lose."""

import dataclasses
import warnings
from collections.abc import Sequence

import numpy as np

from nodereg_jax.auto import costs
from nodereg_jax.auto.experts.base import Expert, Output, Parameters
from nodereg_jax.auto.features.edges import ALL, Nodes
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.holdout import labelled_sample
from nodereg_jax.training import Callbacks

_MAX_LABELS, _ITERATIONS = 30_000, 25


@dataclasses.dataclass(frozen=True)
class WordRegression(Expert):
  """scikit-learn fits it. Stopping early is part of its regularisation."""

  def fit(
    self, graph: GraphFeatures, label_sets: Sequence[np.ndarray], seed: int, callbacks: Callbacks
  ) -> list[Parameters]:
    return [self._fit_one(graph, labels) for labels in label_sets]

  def predict(
    self,
    graph: GraphFeatures,
    parameters: Parameters,
    labels: np.ndarray,
    nodes: Nodes = ALL,
    embed: bool = False,
  ) -> Output:
    return Output(graph.words[nodes] @ parameters["kernel"] + parameters["bias"])

  def cost(self, size: costs.Size) -> float:
    values = size.values * min(size.labels, _MAX_LABELS) / size.nodes
    return 2 * _ITERATIONS * values * size.classes * costs.GATHERED / 2

  def _fit_one(self, graph: GraphFeatures, labels: np.ndarray) -> Parameters:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    nodes = labelled_sample(labels, _MAX_LABELS)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
      model = LogisticRegression(C=10, max_iter=_ITERATIONS).fit(graph.words[nodes], labels[nodes])
    kernel = np.zeros((graph.words.shape[1], graph.num_classes), np.float32)
    bias = -np.log(np.maximum(graph.one_hot(labels[nodes]).sum(axis=0), 1))
    outputs = model.classes_[-len(model.coef_) :]  # With two classes, only the second.
    kernel[:, outputs] = model.coef_.T
    bias[outputs] += model.intercept_
    return {"kernel": kernel, "bias": bias}
