"""What `fit` has to report about the environments."""

from typing import Any

import numpy as np

from nodereg_jax.auto import Fitted
from nodereg_jax.auto.shift.correction import ShiftAnalysis, ShiftCorrection
from nodereg_jax.auto.shift.environments import environment_names
from nodereg_jax.classifier import scores
from nodereg_jax.classifier.predictions import chosen_probabilities
from nodereg_jax.data import Dataset

_SHOWN_FEATURES = 25


def describe_environments(
  dataset: Dataset, fitted: Fitted, predicted: np.ndarray
) -> list[dict[str, Any]]:
  """Each one's size and mean confidence, and its scores when its labels were held out."""
  environments, described = environment_names(dataset), []
  assert environments is not None
  held, confidence = fitted.held_out, chosen_probabilities(*fitted.prediction[:2])
  for name in np.setdiff1d(environments, [""]):
    is_own = environments == name
    rows = is_own[held.nodes]
    matrix = scores.confusion(held.classes[rows], predicted[rows], len(dataset.classes))
    described.append({
      "name": str(name),
      "nodes": int(is_own.sum()),
      "labels": int(np.sum(dataset.labels[is_own] >= 0)),
      "mean_confidence": float(confidence[is_own].mean()),
      "scores": scores.summarize(matrix) if rows.any() else None,
    })  # fmt: skip
  return described


def describe_shift(
  dataset: Dataset, analysis: ShiftAnalysis, applied: ShiftCorrection | None
) -> dict[str, Any]:
  """The features that differ most between environments, and what was done about them."""
  found, names = analysis.stability, dataset.column_names
  flagged = np.flatnonzero(found.moved | found.unstable | found.drifted)
  flagged = flagged[
    np.argsort(-np.maximum(found.movement, found.instability)[flagged], kind="stable")
  ]
  actions = np.full(len(found.movement), "kept", object)
  if applied:
    actions[applied.centered], actions[~applied.kept] = "centred", "dropped"
  return {
    "remedy": analysis.remedy if applied else None,
    "flagged": len(flagged),
    "features": [
      {
        "name": names[index],
        "movement": float(found.movement[index]),
        "instability": float(found.instability[index]),
        "action": actions[index],
      }
      for index in flagged[:_SHOWN_FEATURES]
    ],
  }
