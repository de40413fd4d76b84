"""Predicting nodes with unfamiliar values as if those were unknown.

The model is asked again with values from labelled nodes of each class in their place. That gives
the chance of each class, if the values were typical of each other class. A node's probabilities are
where that chain of guesses settles, as in Gibbs sampling.
"""

from collections.abc import Callable, Sequence

import numpy as np
import scipy.special

from nodereg_jax.auto.features.transforms import Matrix
from nodereg_jax.auto.local import LocalModel
from nodereg_jax.auto.values.changes import with_values
from nodereg_jax.auto.values.profile import ColumnProfile, Unfamiliar

_DRAWS, _ROUNDS = (8, 24), 6
_DRAWN_VALUES, _REDUCED_WIDTH = 3_000_000, 256  # A small graph can afford more draws.


class Imputer:
  """Fills unfamiliar cells from the profile's sample.

  Attributes:
    nodes: Those with an unfamiliar cell.
  """

  def __init__(
    self, profile: ColumnProfile, classes: np.ndarray, cells: Sequence[Unfamiliar]
  ) -> None:
    """`classes` are the training nodes'."""
    self._profile, self._cells = profile, cells
    self._classes, self._rng = classes[profile.sample_nodes], np.random.default_rng(0)
    counts = np.bincount(classes[classes >= 0])
    self._shares = counts / counts.sum()
    self.nodes = np.unique(np.concatenate([own.nodes for own in cells]))

  def filled(self, features: Matrix) -> Matrix:
    """Every node's features, with a random labelled node's values in its unfamiliar cells."""
    chances = (self._shares / np.bincount(self._classes))[self._classes]
    donors = self._rng.choice(
      np.arange(len(chances)), (features.shape[0],), p=chances / chances.sum()
    )
    return self._from_donors(features, np.arange(len(donors)), donors)

  def probabilities(self, local: LocalModel, given: Matrix, num_classes: int) -> np.ndarray:
    """Of `nodes`, which are the local model's targets. `given` has every node's own values."""
    values = len(local.nodes) * min(given.shape[1], _REDUCED_WIDTH)
    draws = np.clip(_DRAWN_VALUES // (values + local.graph.edges().undirected.nnz), *_DRAWS)
    group_of = np.arange(num_classes) % draws  # Many classes share their draws.
    groups = np.unique(group_of[self._classes])
    outcomes = [
      self._mean_outcome(local, group_of[self._classes] == group, draws // len(groups))
      for group in groups
    ]
    probabilities = np.tile(self._shares, (len(self.nodes), 1))
    for _ in range(_ROUNDS):
      weights = probabilities @ (group_of[:, None] == groups)
      probabilities = np.einsum("ng,gnc->nc", weights / weights.sum(axis=1)[:, None], outcomes)
    return self._with_trusted_values(probabilities, local, given)

  def _mean_outcome(self, local: LocalModel, is_donor: np.ndarray, draws: int) -> np.ndarray:
    """Every node gets the same few donors, spread over their values, each in another order.

    Donors of its own would give a node a luck that looks like evidence.
    """
    donors = np.flatnonzero(is_donor)
    values = self._profile.sample[donors][:, self._profile.features_of(self._cells[0].column)]
    donors = donors[np.argsort(values @ np.arange(1, values.shape[1] + 1), kind="stable")]
    donors = donors[((np.arange(draws) + 0.5) / draws * len(donors)).astype(int)]
    starts = self._rng.integers(draws, size=len(local.nodes))
    total = np.zeros((len(self.nodes), len(self._shares)), np.float32)
    for draw in range(draws):
      features = self._from_donors(local.features, local.nodes, donors[(starts + draw) % draws])
      total += _softmax(local.logits(features))
    return total / draws

  def _from_donors(self, features: Matrix, nodes: np.ndarray, donors: np.ndarray) -> Matrix:
    """`features` and `donors` have a row for each of `nodes`."""
    for rows, columns in self._blocks(nodes, lambda cells: True):
      features = with_values(
        features, rows, columns, self._profile.sample[donors[rows]][:, columns]
      )
    return features

  def _with_trusted_values(
    self, probabilities: np.ndarray, local: LocalModel, given: Matrix
  ) -> np.ndarray:
    """Mixes in the prediction from those values that may be real."""
    features, trust = local.features, np.zeros(len(local.nodes))
    for rows, columns in self._blocks(local.nodes, lambda cells: cells.trust > 0):
      features = with_values(features, rows, columns, given[local.nodes[rows]][:, columns])
      trust[rows] = max(cells.trust for cells in self._cells)
    if not trust.any():
      return probabilities
    return probabilities + trust[local.rows, None] * (
      _softmax(local.logits(features)) - probabilities
    )

  def _blocks(
    self, nodes: np.ndarray, is_wanted: Callable[[Unfamiliar], bool]
  ) -> list[tuple[np.ndarray, np.ndarray]]:
    """Positions among `nodes`, with the features that are unfamiliar in all of them."""
    columns_by_nodes: dict[bytes, list[Unfamiliar]] = {}
    for cells in filter(is_wanted, self._cells):
      columns_by_nodes.setdefault(cells.nodes.tobytes(), []).append(cells)
    return [
      (
        np.flatnonzero(np.isin(nodes, alike[0].nodes)),
        np.flatnonzero(np.isin(self._profile.column_of, [own.column for own in alike])),
      )
      for alike in columns_by_nodes.values()
    ]


def _softmax(logits: np.ndarray) -> np.ndarray:
  return scipy.special.softmax(logits, axis=1)
