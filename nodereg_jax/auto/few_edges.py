"""New nodes with fewer edges than the labelled ones, whose neighbours the experts trust too much.

Each edge tells the class with some chance. Such a node's probabilities move towards those that it
would have without edges, by how much less likely it is to have an edge that does.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from nodereg_jax.auto.features.transforms import sample_rows

_USUAL_QUANTILE = 0.25
_MIN_EDGES, _LEAST_CHANCE, _UNKNOWN_CHANCE = 20, 0.05, 0.5


class FewEdges(NamedTuple):
  """What the training graph says of its edges.

  Attributes:
    usual_degree: From here on, the calibration on the labelled nodes holds.
    chance: That an edge tells the class.
  """

  usual_degree: float
  chance: float

  @classmethod
  def fit(
    cls, undirected: sp.csr_array, labels: np.ndarray, predicted: np.ndarray, has_class: np.ndarray
  ) -> Self:
    """`has_class` marks the nodes of the kind that has labels."""
    labelled = sample_rows(np.flatnonzero(labels >= 0))
    edges = undirected[labelled]
    degrees = np.diff(edges.indptr)
    usual = float(np.quantile(degrees[degrees > 0], _USUAL_QUANTILE)) if degrees.any() else 0.0
    rows, others = edges.tocoo().coords
    rows, others = rows[has_class[others]], others[has_class[others]]
    if len(rows) < _MIN_EDGES:
      return cls(usual, _UNKNOWN_CHANCE)
    classes, size = np.where(labels >= 0, labels, predicted), labels.max() + 1
    pairs = np.bincount(classes[others] * size + labels[labelled[rows]], 1 / degrees[rows], size**2)
    pairs = pairs.reshape(size, size) / pairs.sum()
    # Goodman and Kruskal's lambda: the share of errors that knowing one neighbour's class saves.
    blind = pairs.sum(axis=0).max()
    saved = (pairs.max(axis=1).sum() - blind) / max(1 - blind, 1e-9)
    return cls(usual, float(np.clip(saved, _LEAST_CHANCE, 1 - _LEAST_CHANCE)))

  def trust(self, degrees: np.ndarray) -> np.ndarray:
    """The weight of the probabilities with edges, for degrees below the usual one."""
    return (1 - (1 - self.chance) ** degrees) / (1 - (1 - self.chance) ** self.usual_degree)
