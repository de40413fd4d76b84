"""`evaluate`: scoring a trained model on labels that it has not seen."""

import dataclasses
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from nodereg_jax.classifier import display
from nodereg_jax.classifier.model import Classifier
from nodereg_jax.classifier.predictions import Predictions
from nodereg_jax.classifier.scores import majority_warnings
from nodereg_jax.classifier.split import HiddenLabels
from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables.by_id import find_nodes
from nodereg_jax.tables.for_scoring import LabelsToScore, read_for_scoring
from nodereg_jax.tables.table import listed
from nodereg_jax.training import Progress


@dataclasses.dataclass(frozen=True, repr=False)
class Evaluation(display.Displayed):
  """The result of `evaluate`.

  Attributes:
    test: The scores, shaped as `held_out` in a fit's summary.
    classes: The order of the per-class scores: the model's classes, then those that it lacks.
    scored: The number of labels that were scored.
    left_out: The number of other labels, by cause: `outside_test`, `trained_on`, `not_in_graph`.
    warnings: What the user should know about the scores.
    predictions: For the whole graph.
  """

  test: dict[str, Any]
  classes: list[Any]
  scored: int
  left_out: dict[str, int]
  warnings: list[str]
  predictions: Predictions

  @property
  def scores(self) -> dict[str, Any]:
    """By name, such as `accuracy` or `macro_f1`."""
    return self.test["scores"]

  @property
  def summary(self) -> dict[str, Any]:
    """All but the predictions, as plain values."""
    names = ("classes", "scored", "left_out", "warnings", "test")
    return {name: getattr(self, name) for name in names}

  @property
  def headline(self) -> str:
    outside = self.left_out["outside_test"]
    rest = f", leaving out {outside:,} that are not in the test part of the split" * bool(outside)
    return f"Scored {_labels(self.scored)}{rest}."

  def view(self) -> display.View:
    return display.View(self.headline, display.scores_frame(self.test), self.warnings)


def evaluate(
  model: Classifier,
  nodes: Any = None,
  edges: Any = None,
  labels: Any = None,
  *,
  label: str | None = None,
  split: str | None = None,
  unlabelled: Sequence[str] | None = None,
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
) -> Evaluation:
  """Predicts a graph, and scores its labels but for those that the model was trained on.

  Args:
    model: From `fit` or `load`.
    nodes: As for `Classifier.predict`.
    edges: As for `Classifier.predict`.
    labels: As for `fit`. Default: the node table's, or the graph's own.
    label: The column of labels. Default: the one of training, or one of the usual name.
    split: The column that says train, val or test; only the test part is scored. Default:
      detected, or the graph's own. With "", no split counts.
    unlabelled: Labels that mean the same as a blank. Default: those of training.
    environments: As for `Classifier.predict`.
    text_progress: As for `Classifier.predict`.
    id: This and the rest are as for `Classifier.predict` too.

  Raises:
    InputError: If the input is faulty, or no label is left to score.
  """
  asked = Reading.among(locals())
  # The schema holds what these came to in training, and the new tables may show otherwise.
  unset: dict[str, Any] = dict.fromkeys(["id", "header", "label"])
  how = dataclasses.replace(model.reading, **unset | asked)
  how = dataclasses.replace(how, split=model.reading.split)
  given, nodes = read_for_scoring(nodes, edges, labels, how, model.schema, model.classes, split)
  reading = {name: asked[name] for name in asked.keys() - {"label", "split", "unlabelled"}}
  predictions = model.predict(
    nodes, edges, environments=environments, text_progress=text_progress, **reading
  )
  if given.size not in (None, len(predictions.ids)):
    raise InputError(f"There are {len(predictions.ids):,} nodes, but {_labels(given.size or 0)}.")

  rows = find_nodes(given.ids, predictions.ids)
  is_absent = rows < 0
  is_trained_on = predictions.was_trained_on[rows] & ~is_absent
  is_scored = ~is_absent & ~is_trained_on
  causes = _why_left_out(given, is_absent, is_trained_on)
  if not is_scored.any():
    raise InputError(" ".join(["No label is left to score.", *causes]))

  num_known = len(model.classes)
  kept = np.union1d(np.arange(num_known), given.classes[is_scored])
  classes = [given.names[index] for index in kept]
  hidden = HiddenLabels(rows[is_scored], np.searchsorted(kept, given.classes[is_scored]), causes)
  test = hidden.assess(predictions.probabilities, predictions.chosen)
  assert test is not None
  warnings = [*predictions.notes, *causes, *majority_warnings(test)]
  if unknown := classes[num_known:]:
    warnings.append(
      "The model lacks these classes, so they are never predicted and count as errors: "
      f"{listed(unknown)}."
    )
  left_out = {
    "outside_test": given.outside_test,
    "trained_on": int(is_trained_on.sum()),
    "not_in_graph": int(is_absent.sum()),
  }
  return Evaluation(test, classes, int(is_scored.sum()), left_out, warnings, predictions)


def _why_left_out(
  given: LabelsToScore, is_absent: np.ndarray, is_trained_on: np.ndarray
) -> list[str]:
  causes = []
  if is_trained_on.any():
    causes.append(
      f"Left out {_labels(is_trained_on.sum())} that the model was trained on, since those would "
      "flatter it."
    )
  if is_absent.any():
    causes.append(
      f"Left out {_labels(is_absent.sum())} of ids that are not in the graph: "
      f"{listed(given.ids[is_absent].tolist(), 4)}."
    )
  return causes


def _labels(count: int | np.integer) -> str:
  return "1 label" if count == 1 else f"{count:,} labels"
