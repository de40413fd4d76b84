"""The unlabelled nodes whose labels would teach the most, as a batch."""

import dataclasses

import numpy as np
import pandas as pd

from nodereg_jax.auto import Fitted, Prediction
from nodereg_jax.classifier.identities import class_array, id_columns
from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError

_POOL = 1500


@dataclasses.dataclass(frozen=True)
class Recommender:
  """Ranks the candidates.

  Attributes:
    dataset: The training graph.
    prediction: For it.
    degrees: Each node's number of neighbours.
    candidates: The nodes that may be recommended.
  """

  dataset: Dataset
  prediction: Prediction
  degrees: np.ndarray
  candidates: np.ndarray

  @classmethod
  def of(cls, dataset: Dataset, fitted: Fitted) -> "Recommender":
    is_open = (dataset.labels < 0) & (dataset.kind_of_node == 0)
    if dataset.public_split:
      is_open[dataset.public_split.test] = False
    degrees = np.diff(fitted.graph.edges().undirected.indptr)
    return cls(dataset, fitted.prediction, degrees, np.flatnonzero(is_open))

  def table(self, count: int) -> pd.DataFrame:
    if count < 0:
      raise InputError(f"The number of nodes to label must be at least 0, not {count}.")
    nodes, names = self.ranked(count), class_array(self.dataset.classes)
    others, predicted = self.prediction.probabilities[nodes], self.prediction.classes[nodes]
    confidence = others[np.arange(len(nodes)), predicted]
    others[np.arange(len(nodes)), predicted] = -1
    return pd.DataFrame({
      **id_columns(self.dataset, nodes),
      "prediction": names[predicted],
      "confidence": confidence,
      "runner_up": names[others.argmax(axis=1)],
      "neighbors": self.degrees[nodes],
    })  # fmt: skip

  def ranked(self, count: int) -> np.ndarray:
    doubt = 1 - self.prediction.probabilities[self.candidates].max(axis=1)
    return self.candidates[np.argsort(-doubt)[:count]]
