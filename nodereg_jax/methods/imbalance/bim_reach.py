"""Which nodes each class reaches, and how many more each candidate would bring.

Influence only grows, so after a pick only the (node, class) cells that it touched while they were
still unreached can change any candidate's gain. Rows of P² are built in bounded chunks.
"""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

_CELLS_PER_CHUNK = 2**22


class Reach:
  """The greedy search's bookkeeping.

  Attributes:
    per_class: `[classes]`: the nodes that each class reaches.
    class_gains: `[candidates, classes]`: how many more it would reach with each candidate.
    coverage_gains: `[candidates]`: how many nodes would be reached that no class reaches yet.
    is_open: `[candidates]`: those whose gains are kept up to date.
  """

  def __init__(
    self,
    walk: sp.csr_array,
    sources: np.ndarray,
    candidates: np.ndarray,
    probabilities: np.ndarray,
    threshold: float,
  ) -> None:
    self._walk, self._first_steps = walk, walk[candidates]
    self._steps_into, self._first_steps_into = walk.T.tocsr(), self._first_steps.T.tocsr()
    # Paths of two steps into each node: a bound on the size of its column of P².
    self._paths = (self._steps_into != 0) @ np.diff(self._first_steps_into.indptr)
    self._probabilities, self._threshold = probabilities, float(threshold)
    self._influence = self._steps_into @ (self._steps_into @ sources)
    self.is_open = np.ones(len(candidates), bool)
    self.per_class = np.sum(self._influence > self._threshold, axis=0)
    self.class_gains = np.zeros(probabilities.shape, int)
    self.coverage_gains = np.zeros(len(candidates), int)
    for nodes, columns in self._columns(np.flatnonzero(self._paths)):
      self._count(columns, self._influence[nodes], +1)

  def add(self, candidate: int) -> None:
    """Makes a candidate a source of influence."""
    self.is_open[candidate] = False
    self.per_class = self.per_class + self.class_gains[candidate]
    row = self._first_steps[[candidate]] @ self._walk
    before = self._influence.copy()
    self._influence[row.indices] += row.data[:, None] * self._probabilities[candidate]
    is_unreached = (before[row.indices] <= self._threshold).any(axis=1)
    for nodes, columns in self._columns(row.indices[is_unreached]):
      self._count(columns, before[nodes], -1)
      self._count(columns, self._influence[nodes], +1)

  def _columns(self, nodes: np.ndarray) -> Iterator[tuple[np.ndarray, sp.coo_array]]:
    """Chunks of nodes, each with the open candidates' influence on them: nodes × candidates."""
    cells = np.minimum(self._paths[nodes], len(self.is_open)) * self._influence.shape[1]
    chunk_of_node = np.cumsum(cells) // _CELLS_PER_CHUNK
    for chunk in np.split(nodes, np.flatnonzero(np.diff(chunk_of_node)) + 1):
      columns = (self._steps_into[chunk] @ self._first_steps_into).tocoo()
      columns.data *= self.is_open[columns.col]
      columns.eliminate_zeros()
      yield chunk, columns

  def _count(self, columns: sp.coo_array, influence: np.ndarray, sign: int) -> None:
    """Adds or removes the threshold crossings on some nodes, given the influence on them."""
    node, candidate, size = columns.row, columns.col, len(self.is_open)
    is_reached = influence > self._threshold
    crosses_any = np.zeros(len(node), bool)
    for label in np.flatnonzero(~is_reached.all(axis=0)):
      at = np.flatnonzero(~is_reached[:, label][node])
      added = columns.data[at] * self._probabilities[:, label][candidate[at]]
      at = at[influence[:, label][node[at]] + added > self._threshold]
      crosses_any[at] = True
      self.class_gains[:, label] += sign * np.bincount(candidate[at], minlength=size)
    is_first = crosses_any & (is_reached.sum(axis=1) == 0)[node]
    self.coverage_gains += sign * np.bincount(candidate[is_first], minlength=size)
