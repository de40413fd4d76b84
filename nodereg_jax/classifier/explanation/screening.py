"""Cheap signs of which features matter, for choosing the columns to measure."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from nodereg_jax.auto.features.columns import to_dense
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.features.transforms import Matrix
from nodereg_jax.data.dataset import FeatureKind

_MAX_VALUES, _MIN_ROWS, _MAX_ROWS, _FANOUT = 1_000_000, 200, 3000, 6
_MAX_PAIRED, _PAIRED_OUTPUTS = 256, 2


class Trends(NamedTuple):
  """How each feature goes with some outputs, over a sample of the nodes.

  Attributes:
    correlations: `[features, outputs]`.
    means: `[features]`.
    deviations: `[features]`.
  """

  correlations: np.ndarray
  means: np.ndarray
  deviations: np.ndarray

  @classmethod
  def of(cls, x: Matrix, outputs: np.ndarray) -> Self:
    """`x` has no missing values, and `outputs` are standardized."""
    means = np.asarray(x.mean(axis=0, dtype=float))
    variances = np.asarray((x * x).mean(axis=0, dtype=float)) - means**2
    deviations = np.where(variances > 1e-12, np.sqrt(abs(variances)), np.inf)
    return cls(x.T @ outputs / len(outputs) / deviations[:, None], means, deviations)

  def contributions(self, values: np.ndarray) -> np.ndarray:
    """Of each of some values to the first output, if it were linear and they were independent."""
    return self.correlations[:, 0] * (values - self.means) / self.deviations


class Screening:
  """Correlations of features with a model's outputs.

  Attributes:
    own: Of a node's own values.
    around: Of its neighbours' means.
  """

  def __init__(self, graph: GraphFeatures, outputs: np.ndarray, rng: np.random.Generator) -> None:
    """`outputs` has a row for every node."""
    dataset, x = graph.dataset, graph.dataset.features
    affordable = _MAX_VALUES * x.shape[0] / max(x.size * (1 + _FANOUT), 1)
    count = int(np.clip(affordable, _MIN_ROWS, _MAX_ROWS))
    nodes = rng.permutation(np.flatnonzero(dataset.kind_of_node == 0))[:count]
    neighbors, mean = _sampled_mean(graph.edges().undirected, nodes, rng)
    self._x, self._outputs = compressed(x[nodes]), _standardized(outputs[nodes])
    self._is_dense = np.isin(graph.spec.kinds, (FeatureKind.NUMBER, FeatureKind.CATEGORY))
    self.own = Trends.of(self._x, self._outputs)
    self.around = Trends.of(mean @ compressed(x[neighbors]), self._outputs)

  def strengths(self) -> np.ndarray:
    """For each feature, the share of an output's variance that it explains beyond chance."""
    squares = np.maximum(self.own.correlations**2, self.around.correlations**2).max(axis=1)
    return np.maximum(squares - 4 / len(self._outputs), squares / 100) + self.interactions()

  def interactions(self) -> np.ndarray:
    """The same for its product with itself or another, as an exclusive or shows in no trend."""
    found, chosen = np.zeros(len(self._is_dense)), np.flatnonzero(self._is_dense)[:_MAX_PAIRED]
    if not len(chosen):
      return found
    x = np.tanh(_standardized(to_dense(self._x[:, chosen])))
    x = _standardized(x).astype(np.float32)
    leading = np.linalg.svd(self._outputs, full_matrices=False).U[:, :_PAIRED_OUTPUTS]
    for output in _standardized(leading).T.astype(np.float32):
      squares = ((x.T * output) @ x / len(x)) ** 2
      found[chosen] = np.maximum(found[chosen], squares.max(axis=1) - 16 / len(x))
    return found


def compressed(x: Matrix) -> Matrix:
  """With long tails drawn in, and 0 for a missing value."""
  if isinstance(x, np.ndarray):
    return np.arcsinh(np.nan_to_num(x), dtype=float)
  return sp.csr_array((compressed(x.data), x.indices, x.indptr), x.shape)


def _sampled_mean(
  undirected: sp.csr_array, nodes: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, sp.csr_array]:
  """A few neighbours of each node, and the matrix that averages over them."""
  degrees = np.diff(undirected.indptr)[nodes]
  rows = np.repeat(np.flatnonzero(degrees), _FANOUT)
  steps = np.arange(len(rows)) % _FANOUT + rng.random(len(nodes))[rows]
  offsets = (steps * degrees[rows] / _FANOUT).astype(int)
  drawn = undirected.indices[undirected.indptr[nodes[rows]] + offsets]
  neighbors, columns = np.unique(drawn, return_inverse=True)
  entries = np.full(len(rows), 1 / _FANOUT), (rows, columns)
  return neighbors, sp.csr_array(entries, (len(nodes), len(neighbors)))


def _standardized(x: np.ndarray) -> np.ndarray:
  deviations = x.std(axis=0, dtype=float)
  return (x - x.mean(axis=0, dtype=float)) / np.where(deviations > 1e-9, deviations, np.inf)
