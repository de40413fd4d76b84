"""A trained classifier, and its predictions."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from nodereg_jax import auto
from nodereg_jax.config import Reading
from nodereg_jax.data import Dataset
from nodereg_jax.parallel import blas_threads_for
from nodereg_jax.tables import Schema, read_graph
from nodereg_jax.training import Progress


@dataclasses.dataclass(frozen=True)
class Predictions:
  """One row per node of the kind that has labels, in the order in which they were given.

  Attributes:
    ids: As they were given, or positions.
    classes: The names of the columns of `probabilities`.
    probabilities: `[nodes, classes]`, calibrated under the estimated true class shares.
    chosen: `[nodes]`: the column of the predicted class. It serves the score that the model was
      fitted to optimise, and so need not be the most probable one.
    embeddings: `[nodes, width]`, from the expert that counts most.
    notes: What the user should know about them.
  """

  ids: np.ndarray
  classes: list[Any]
  probabilities: np.ndarray
  chosen: np.ndarray
  embeddings: np.ndarray
  notes: tuple[str, ...] = ()

  @classmethod
  def of(
    cls, prediction: auto.Prediction, dataset: Dataset, classes: list[Any], warnings: Sequence[str]
  ) -> Self:
    """The user's rows, in their order."""
    rows = dataset.listed_nodes
    probabilities, chosen, embeddings = (part[rows] for part in prediction[:3])
    notes = (*warnings, *prediction.notes)
    return cls(id_array(dataset, rows), classes, probabilities, chosen, embeddings, notes)

  @property
  def labels(self) -> np.ndarray:
    return class_array(self.classes)[self.chosen]

  @property
  def confidence(self) -> np.ndarray:
    """The probability of the predicted class."""
    return chosen_probabilities(self.probabilities, self.chosen)

  def to_frame(self) -> pd.DataFrame:
    """Columns `id`, `prediction`, `confidence`, and `p_<class>` for each class."""
    first = {"id": self.ids, "prediction": self.labels, "confidence": self.confidence}
    rest = {f"p_{name}": p for name, p in zip(self.classes, self.probabilities.T, strict=True)}
    return pd.DataFrame(first | rest)


@dataclasses.dataclass(frozen=True)
class Classifier:
  """Everything that `predict` needs.

  Attributes:
    classes: Their names.
    reading: How the training data was read.
    schema: What its tables and columns were taken for.
    learned: What classifies the graph that those give.
  """

  classes: list[Any]
  reading: Reading
  schema: Schema
  learned: auto.Model

  def predict(
    self,
    nodes: Any = None,
    edges: Any = None,
    *,
    environments: Any = None,
    text_progress: Progress | None = None,
    **reading: Any,
  ) -> Predictions:
    """Classifies the training graph, that graph with new nodes, or a different graph.

    Args:
      nodes: As for `fit`: tables if the model was trained on tables, and else arrays. A `Dataset`
        suits any model.
      edges: As for `fit`.
      environments: As for `fit`. They, or their column, are needed if the model centres columns.
      text_progress: As for `fit`.
      **reading: `id`, `source`, `target`, `weight`, `edge_type`, `header`, `dates`, `decimal`,
        `allow_unlisted`, `text_model` or `environment`, if unlike in training.
    """
    # The schema holds what these came to, and the new tables may show otherwise.
    unset: dict[str, Any] = dict.fromkeys(["id", "header", "decimal", "edge_type", "text_model"])
    how = dataclasses.replace(self.reading, **unset | reading)
    how = how if self.learned.needs_environments else dataclasses.replace(how, environment=None)
    inputs = read_graph(
      nodes, edges, None, how, environments=environments, schema=self.schema, progress=text_progress
    )
    with blas_threads_for(len(inputs.dataset.labels)):
      prediction = self.learned.predict(inputs.dataset)
    return Predictions.of(prediction, inputs.dataset, self.classes, inputs.warnings)


def chosen_probabilities(probabilities: np.ndarray, chosen: np.ndarray) -> np.ndarray:
  return probabilities[np.arange(len(chosen)), chosen]


def id_array(dataset: Dataset, nodes: np.ndarray) -> np.ndarray:
  """Numbers get NumPy's own type, so that they join with the user's column."""
  ids = dataset.node_ids[nodes]
  is_numeric = pd.api.types.infer_dtype(ids) in ("integer", "floating")
  return pd.Series(ids).infer_objects().to_numpy() if is_numeric else ids


def class_array(classes: Sequence[Any]) -> np.ndarray:
  """Of NumPy's own type where that changes no class, and otherwise of objects."""
  if {type(name) for name in classes} in ({bool}, {int}, {float}, {str}):
    native = np.array(classes)
    if list(map(repr, native.tolist())) == list(map(repr, classes)):
      return native
  return np.fromiter(classes, object, len(classes))
