"""A graph's predictions, and the decisions that can be drawn from them."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from nodereg_jax import auto
from nodereg_jax.classifier import display
from nodereg_jax.classifier.held_out import HeldOutLabels, expected_set_thresholds
from nodereg_jax.classifier.identities import class_array, find_class, id_array
from nodereg_jax.classifier.shortlist import Shortlist, make_shortlist
from nodereg_jax.config import Decisions
from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.tables.spelling import as_text


@dataclasses.dataclass(frozen=True, repr=False)
class Predictions(display.Displayed):
  """One row per node of the kind that has labels, in the order in which they were given.

  Attributes:
    ids: As they were given, or positions.
    classes: The names of the columns of `probabilities`.
    probabilities: `[nodes, classes]`, calibrated under the estimated true class shares.
    chosen: `[nodes]`: the column of the predicted class. It serves the score that the model was
      fitted to optimise, and so need not be the most probable one.
    embeddings: `[nodes, width]`, from the expert that counts most.
    was_trained_on: `[nodes]`: whether the model learned from this node's label.
    notes: What the user should know about them.
    names: The nodes' names, if a table has any.
    held_out: The model's held-out predictions, which thresholds and sets go by.
    is_like_held_out: Whether the unlabelled nodes are like those. If not, nothing is promised, and
      thresholds and sets go by the nodes' own probabilities.
  """

  ids: np.ndarray
  classes: list[Any]
  probabilities: np.ndarray
  chosen: np.ndarray
  embeddings: np.ndarray
  was_trained_on: np.ndarray
  notes: tuple[str, ...] = ()
  names: np.ndarray | None = None
  held_out: HeldOutLabels | None = None
  is_like_held_out: bool = True

  @classmethod
  def of(
    cls,
    prediction: auto.Prediction,
    dataset: Dataset,
    classes: list[Any],
    warnings: Sequence[str],
    held_out: HeldOutLabels | None = None,
  ) -> Self:
    """The user's rows, in their order."""
    rows = dataset.listed_nodes
    is_unusual = prediction.is_unusual[rows][~prediction.was_trained_on[rows]]
    return cls(
      ids=id_array(dataset, rows),
      classes=classes,
      probabilities=prediction.probabilities[rows],
      chosen=prediction.classes[rows],
      embeddings=prediction.embeddings[rows],
      was_trained_on=prediction.was_trained_on[rows],
      notes=(*warnings, *prediction.notes),
      names=None if dataset.node_names is None else dataset.node_names[rows],
      held_out=held_out,
      is_like_held_out=held_out is not None and held_out.stand_for(is_unusual),
    )

  @property
  def labels(self) -> np.ndarray:
    return class_array(self.classes)[self.chosen]

  @property
  def confidence(self) -> np.ndarray:
    """The probability of the predicted class."""
    return chosen_probabilities(self.probabilities, self.chosen)

  def sets(self, coverage: float = 0.9) -> np.ndarray:
    """Prediction sets, as Booleans `[nodes, classes]`. That share of them hold the true class."""
    Decisions(coverage=coverage)
    thresholds = self._held_out_for("Prediction sets").set_thresholds(coverage)[0]
    if not self.is_like_held_out and not self.was_trained_on.all():
      expected = expected_set_thresholds(self.probabilities[~self.was_trained_on], coverage)
      thresholds = np.minimum(thresholds, expected)
    is_in = self.probabilities >= thresholds
    is_in[np.arange(len(is_in)), self.chosen] = True  # So that no set is empty.
    return is_in

  def shortlist(
    self, positive: Any, *, precision: float | None = None, recall: float | None = None
  ) -> Shortlist:
    """The unlabelled nodes most likely to be of one class, the likeliest first.

    Args:
      positive: That class.
      precision: End the list where at least this share of it is of the class.
      recall: Or where it holds at least this share of the class. Default: at the best F1.
    """
    Decisions(precision=precision, recall=recall)
    column, rows = find_class(self.classes, positive), np.flatnonzero(~self.was_trained_on)
    nodes = pd.DataFrame({"id": self.ids[rows]})
    if self.names is not None:
      nodes["name"] = self.names[rows]
    nodes["probability"] = self.probabilities[rows, column]
    curve = self._held_out_for("Thresholds").curve(column)
    return make_shortlist(
      self.classes[column], nodes, curve, precision, recall, self.is_like_held_out
    )

  def to_frame(self, coverage: float | None = None) -> pd.DataFrame:
    """Columns `id`, `prediction`, `confidence`, and `p_<class>` for each class.

    Args:
      coverage: Also `prediction_set`: the classes in each node's set, joined by "|".
    """
    first = {"id": self.ids, "prediction": self.labels, "confidence": self.confidence}
    frame = pd.DataFrame(first | probability_columns(self.classes, self.probabilities))
    if coverage is not None:
      sets, rows = np.unique(self.sets(coverage), axis=0, return_inverse=True)
      names = np.array(list(map(as_text, self.classes)), object)
      frame["prediction_set"] = np.array(["|".join(names[own]) for own in sets], object)[rows]
    return frame

  def view(self) -> display.View:
    first = {"id": self.ids, "prediction": self.labels, "confidence": self.confidence.round(3)}
    title = f"Predictions for {len(self.ids):,} nodes in {len(self.classes)} classes"
    return display.View(title, pd.DataFrame(first).head(), self.notes)

  def _held_out_for(self, purpose: str) -> HeldOutLabels:
    if self.held_out is None:
      raise InputError(
        f"{purpose} need held-out labels, and this model has none. Run fit again, with at least "
        "two labels of a class."
      )
    return self.held_out


def chosen_probabilities(probabilities: np.ndarray, chosen: np.ndarray) -> np.ndarray:
  return probabilities[np.arange(len(chosen)), chosen]


def probability_columns(classes: Sequence[Any], probabilities: np.ndarray) -> dict[str, np.ndarray]:
  return {f"p_{name}": own for name, own in zip(classes, probabilities.T, strict=True)}
