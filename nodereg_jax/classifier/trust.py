"""The score that `fit` reports, and whether it will hold for the unlabelled nodes."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nodereg_jax import auto
from nodereg_jax.auto.situations import Situation
from nodereg_jax.classifier import scores
from nodereg_jax.classifier.held_out import HeldOutLabels
from nodereg_jax.classifier.identities import class_array, id_columns
from nodereg_jax.classifier.predictions import chosen_probabilities, probability_columns
from nodereg_jax.classifier.reweighting import Reweighting, reweight
from nodereg_jax.data import Dataset

_NOTABLE_SHARE = 0.1
_CORRELATED = 0.85  # The folds share their training labels, so their errors are not independent.
_LEARNING = 0.07  # The final model has more labels than a fold's, and about this much less error.


class Validation(NamedTuple):
  """The cross-validation of the whole learner.

  Attributes:
    labels: For `fitted.held_out`'s rows.
    predicted: For each of those.
    assessed: As `scores.assess`, and more; None if no label could be held out.
    warnings: What the user should know about the score.
  """

  labels: HeldOutLabels
  predicted: np.ndarray
  assessed: dict[str, Any] | None
  warnings: list[str]

  def table(self, dataset: Dataset, fitted: auto.Fitted) -> pd.DataFrame:
    """In the user's order."""
    names, probabilities = class_array(dataset.classes), self.labels.probabilities
    nodes = fitted.held_out.nodes
    frame = pd.DataFrame({
      **id_columns(dataset, nodes),
      "label": names[self.labels.classes],
      "prediction": names[self.predicted],
      "confidence": chosen_probabilities(probabilities, self.predicted),
      **probability_columns(dataset.classes, probabilities),
      "fold": fitted.held_out.folds,
      "weight": self.labels.weights,
    })  # fmt: skip
    places = pd.Index(dataset.listed_nodes).get_indexer(nodes)
    return frame.take(np.argsort(places)).reset_index(drop=True)


def validate(fitted: auto.Fitted, doubts: list[str]) -> Validation:
  """`doubts` are reasons, found in the input, why the score will not hold."""
  found, classes = auto.held_out_predictions(fitted), fitted.held_out.classes
  reweighting = reweight(fitted, found)
  reasons = doubts + _why_it_will_not_hold(fitted, reweighting)
  if reasons:  # Weights would only blur what the score does say of the labelled nodes.
    reweighting = Reweighting(np.ones(len(classes)), [], False)
  is_unusual = fitted.held_out_situations != Situation.CONNECTED
  labels = HeldOutLabels(found.probabilities, classes, reweighting.weights, is_unusual, not reasons)
  if not len(classes):
    return Validation(labels, found.classes, None, [])
  assessed = scores.assess(
    found.probabilities,
    found.classes,
    classes,
    labels.weights,
    information=_CORRELATED * fitted.holdout.information,
  )
  for name in ("accuracy", "balanced_accuracy", "macro_f1"):
    low, high = assessed["intervals"][name]
    assessed["intervals"][name] = [low, high + _LEARNING * (1 - high)]
  assessed |= {"corrected_for": reweighting.differences, "holds": not reasons}
  warnings = [
    f"The score will not hold for the unlabelled nodes: {reason}. To learn how well the model "
    "does on them, label a random sample of them."
    for reason in reasons[:1]
  ]
  return Validation(labels, found.classes, assessed, warnings + scores.majority_warnings(assessed))


def _why_it_will_not_hold(fitted: auto.Fitted, reweighting: Reweighting) -> list[str]:
  graph, labels, situations, *_ = fitted.scored.inputs
  is_target, reasons = (labels < 0) & (graph.dataset.kind_of_node == 0), []
  if not is_target.any():
    return []
  if (share := is_target[fitted.scored.imputed].sum() / is_target.sum()) > _NOTABLE_SHARE:
    reasons.append(f"{share:.0%} of them have values that no labelled node has")
  for situation, lack in (Situation.UNREACHED, "path to a label"), (Situation.ISOLATED, "edges"):
    share = np.mean(situations[is_target] == situation)
    is_unscored = not np.any(fitted.held_out_situations == situation)
    if share > _NOTABLE_SHARE and is_unscored and (1 - share) ** len(fitted.held_out.nodes) < 0.01:
      reasons.append(f"{share:.0%} of them have no {lack}, unlike every node that was scored")
  if not reweighting.is_enough:
    reasons.append(f"few labelled nodes are like them in {' and '.join(reweighting.differences)}")
  return reasons
