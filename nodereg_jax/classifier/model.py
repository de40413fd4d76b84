"""A trained classifier."""

import dataclasses
from typing import Any, Literal

import numpy as np

from nodereg_jax import auto
from nodereg_jax.classifier import display
from nodereg_jax.classifier.held_out import HeldOutLabels
from nodereg_jax.classifier.predictions import Predictions
from nodereg_jax.config import Reading
from nodereg_jax.parallel import blas_threads_for
from nodereg_jax.tables import Schema, read_graph
from nodereg_jax.tables.assembly import Input
from nodereg_jax.tables.table import listed
from nodereg_jax.training import Progress


@dataclasses.dataclass(frozen=True, repr=False)
class Classifier(display.Displayed):
  """Everything that `predict` needs.

  Attributes:
    classes: Their names.
    reading: How the training data was read.
    schema: What its tables and columns were taken for.
    learned: What classifies the graph that those give.
    kept_features: A mask of the features that the schema gives, if some were left out as leaks.
    held_out: Held-out predictions, for thresholds and sets. A model of format 3 has none.
  """

  classes: list[Any]
  reading: Reading
  schema: Schema
  learned: auto.Model
  kept_features: np.ndarray | None = None
  held_out: HeldOutLabels | None = None

  @property
  def label_counts(self) -> np.ndarray:
    """The training labels of each class."""
    classes = self.learned.training_graph.classes
    return np.bincount(classes[classes >= 0], minlength=len(self.classes))

  def predict(
    self,
    nodes: Any = None,
    edges: Any = None,
    *,
    environments: Any = None,
    text_progress: Progress | None = None,
    id: str | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    edge_type: str | None = None,
    environment: str | None = None,
    header: bool | None = None,
    dates: Literal["day_first", "month_first"] | None = None,
    decimal: Literal["point", "comma"] | None = None,
    allow_unlisted: bool | None = None,
    text_model: str | None = None,
  ) -> Predictions:
    """Classifies the training graph, that graph with new nodes, or a different graph.

    Args:
      nodes: As for `fit`: tables if the model was trained on tables, and else arrays. A `Dataset`
        suits any model.
      edges: As for `fit`.
      environments: As for `fit`. They, or their column, are needed if the model centres columns.
      text_progress: As for `fit`.
      id: This and the rest are as for `fit`, and are needed only where the tables are unlike those
        in training.
    """
    reading = Reading.among(locals())
    inputs = self.read(nodes, edges, environments, text_progress, **reading)
    with blas_threads_for(len(inputs.dataset.labels)):
      prediction = self.learned.predict(inputs.dataset)
    return Predictions.of(prediction, inputs.dataset, self.classes, inputs.warnings, self.held_out)

  def read(
    self,
    nodes: Any,
    edges: Any,
    environments: Any = None,
    text_progress: Progress | None = None,
    **reading: Any,
  ) -> Input:
    """The graph that `learned` takes, from the arguments of `predict`."""
    # The schema holds what these came to, and the new tables may show otherwise.
    unset: dict[str, Any] = dict.fromkeys(["id", "header", "decimal", "edge_type", "text_model"])
    how = dataclasses.replace(self.reading, **unset | reading)
    how = how if self.learned.needs_environments else dataclasses.replace(how, environment=None)
    inputs = read_graph(
      nodes, edges, None, how, environments=environments, schema=self.schema, progress=text_progress
    )
    kept = self.kept_features
    if kept is None or len(kept) != inputs.dataset.features.shape[1]:  # `learned` refuses that.
      return inputs
    return inputs._replace(dataset=inputs.dataset.with_features(kept))

  def view(self) -> display.View:
    labels = self.label_counts.sum()
    return display.View(f"Classifier of {listed(self.classes)}, trained on {labels:,} labels")
