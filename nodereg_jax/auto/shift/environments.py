"""Each node's environment: its year, region or the like."""

import numpy as np

from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.tables.table import listed

_MAX_ENVIRONMENTS = 200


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
