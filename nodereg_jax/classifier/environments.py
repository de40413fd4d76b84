"""`fit` with an environment for each node: checking them, and what there is to report."""

from typing import Any

import numpy as np

from nodereg_jax.classifier import scores
from nodereg_jax.classifier.validation import HeldOut
from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.methods.auto.defence import Defence, Finding
from nodereg_jax.tables.table import listed

_MAX_ENVIRONMENTS, _SHOWN_FEATURES = 200, 25


def environment_names(dataset: Dataset) -> np.ndarray | None:
  """Each node's, as text. Only nodes of kind 0 have one, and the others get ""."""
  if dataset.environments is None:
    return None
  return np.where(dataset.kind_of_node == 0, dataset.environments.astype(str), "")


def number_environments(environments: np.ndarray, classes: np.ndarray) -> np.ndarray:
  """Checks them, and numbers them from 0. A node without one, and so without a label, gets 0."""
  names, labelled = np.setdiff1d(environments, [""]), np.unique(environments[classes >= 0])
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
  return np.searchsorted(names, environments)


def describe_environments(
  dataset: Dataset, held: HeldOut, probabilities: np.ndarray, confidence: np.ndarray
) -> list[dict[str, Any]]:
  """Each one's size and mean confidence, and its scores when its labels were held out."""
  environments, described = environment_names(dataset), []
  assert environments is not None
  for name in np.setdiff1d(environments, [""]):
    is_own = environments == name
    rows = is_own[held.nodes]
    predicted = probabilities[rows].argmax(axis=1)
    matrix = scores.confusion(held.classes[rows], predicted, len(dataset.classes))
    described.append({
      "name": str(name),
      "nodes": int(is_own.sum()),
      "labels": int(np.sum(dataset.labels[is_own] >= 0)),
      "mean_confidence": float(confidence[is_own].mean()),
      "scores": scores.summarize(matrix) if rows.any() else None,
    })  # fmt: skip
  return described


def describe_shift(dataset: Dataset, finding: Finding, applied: Defence | None) -> dict[str, Any]:
  """The features that differ most between environments, and what was done about them."""
  found, names = finding.stability, dataset.column_names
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
        "name": names[index],
        "movement": float(found.movement[index]),
        "instability": float(found.instability[index]),
        "action": actions[index],
      }
      for index in flagged[:_SHOWN_FEATURES]
    ],
  }
