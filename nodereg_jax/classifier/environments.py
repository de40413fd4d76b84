"""`fit` with an environment for each node: checking them, and what there is to report."""

from typing import Any

import numpy as np

from nodereg_jax.classifier import scores
from nodereg_jax.classifier.inputs import Inputs
from nodereg_jax.classifier.validation import HeldOut
from nodereg_jax.data.tables.columns import feature_names
from nodereg_jax.data.tables.table import listed
from nodereg_jax.errors import InputError
from nodereg_jax.methods.auto.defence import Defence, Finding

_MAX_ENVIRONMENTS, _SHOWN_FEATURES = 200, 25


def check_environments(environments: np.ndarray, classes: np.ndarray) -> None:
  names, labelled = np.unique(environments), np.unique(environments[classes >= 0])
  if len(names) > _MAX_ENVIRONMENTS:
    raise InputError(
      f"There are {len(names):,} environments, such as {listed(names[:3].tolist())}. "
      f"Group them into at most {_MAX_ENVIRONMENTS}, such as years or regions."
    )
  if len(labelled) < 2:
    raise InputError(
      f"Every label is in the environment {listed(labelled.tolist())}. Validating across "
      "environments needs labels in at least two."
    )


def describe_environments(
  inputs: Inputs, held: HeldOut, probabilities: np.ndarray, confidence: np.ndarray
) -> list[dict[str, Any]]:
  """Each one's size and mean confidence, and its scores when its labels were held out."""
  assert inputs.environments is not None
  described = []
  for name in np.unique(inputs.environments):
    is_own = inputs.environments == name
    rows = is_own[held.nodes]
    predicted = probabilities[rows].argmax(axis=1)
    matrix = scores.confusion(held.classes[rows], predicted, len(inputs.names))
    described.append({
      "name": str(name),
      "nodes": int(is_own.sum()),
      "labels": int(np.sum(inputs.classes[is_own] >= 0)),
      "mean_confidence": float(confidence[is_own].mean()),
      "scores": scores.summarize(matrix) if rows.any() else None,
    })  # fmt: skip
  return described


def describe_shift(inputs: Inputs, finding: Finding, applied: Defence | None) -> dict[str, Any]:
  """The features that differ most between environments, and what was done about them."""
  found = finding.stability
  names = feature_names(inputs.schema.columns) if inputs.schema else None
  flagged = np.flatnonzero(found.moved | found.unstable | found.drifted)
  flagged = flagged[
    np.argsort(-np.maximum(found.movement, found.instability)[flagged], kind="stable")
  ]
  actions = np.full(len(found.movement), "kept", object)
  if applied:
    actions[applied.centered], actions[~applied.kept] = "centred", "dropped"
  return {
    "remedy": finding.remedy if applied else None,
    "flagged": len(flagged),
    "features": [
      {
        "name": names[index] if names else f"feature {index}",
        "movement": float(found.movement[index]),
        "instability": float(found.instability[index]),
        "action": actions[index],
      }
      for index in flagged[:_SHOWN_FEATURES]
    ],
  }
