"""What the edges can tell about a node. Each situation has its own blend and calibration."""

import enum
from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
import scipy.sparse.csgraph

from nodereg_jax.auto.experts import Expert


class Situation(enum.IntEnum):
  CONNECTED = 0  # It has a path to a label.
  UNREACHED = 1  # It has edges, but no such path.
  ISOLATED = 2  # It has no edges.

  def allows(self, experts: Sequence[Expert]) -> np.ndarray:
    """The experts whose inputs such a node has."""
    if self == Situation.ISOLATED:
      return np.array([expert.suits_isolated_nodes for expert in experts])
    return np.array([self == Situation.CONNECTED or expert.is_portable for expert in experts])


def connected_components(undirected: sp.csr_array) -> np.ndarray:
  # For a symmetric matrix the strong components are the same, and need no transpose.
  return scipy.sparse.csgraph.connected_components(undirected, connection="strong")[1]


def find_situations(components: np.ndarray, has_label: np.ndarray) -> np.ndarray:
  sizes, labels = np.bincount(components), np.bincount(components, has_label)
  of_components = np.where(labels > 0, Situation.CONNECTED, Situation.UNREACHED)
  return np.where(sizes == 1, Situation.ISOLATED, of_components).astype(np.int8)[components]
