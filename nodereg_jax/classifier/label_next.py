"""The unlabelled nodes whose labels would teach the most, as a batch.

The nodes' embeddings carry a Gaussian process. Each pick is the node whose label would remove the
most variance from the others (Cohn, Ghahramani and Jordan, 1996), where doubtful nodes and rare
classes count more. That variance does not depend on the label, so the picks need no answers between
them, and no two are alike.
"""

import dataclasses
from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy.linalg.blas
import scipy.sparse as sp

from nodereg_jax.auto import Fitted, Prediction
from nodereg_jax.auto.features.transforms import unit_rows
from nodereg_jax.auto.holdout import labelled_sample
from nodereg_jax.classifier.identities import class_array, id_columns
from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError

USUAL_COUNT = 50
_POOL, _MAX_LABELS, _MAX_PICKS = 1500, 300, 500
_NEAR_SHARE, _BANDWIDTH, _NOISE = 1 / 30, 2.0, 0.3
Kernel = Callable[[np.ndarray, np.ndarray], np.ndarray]  # Between two lists of nodes.


@dataclasses.dataclass(frozen=True)
class Recommender:
  """Ranks the candidates.

  Attributes:
    dataset: The training graph's labels, ids and names.
    prediction: For it.
    degrees: Each node's number of neighbours.
    candidates: The nodes that may be recommended.
    first: The usual number of recommendations, which are made at once.
  """

  dataset: Dataset
  prediction: Prediction
  degrees: np.ndarray
  candidates: np.ndarray
  first: np.ndarray

  @classmethod
  def of(cls, dataset: Dataset, fitted: Fitted) -> "Recommender":
    is_open = (dataset.labels < 0) & (dataset.kind_of_node == 0)
    if dataset.public_split:
      is_open[dataset.public_split.test] = False
    degrees = np.diff(fitted.graph.edges().undirected.indptr)
    bare = dataclasses.replace(  # A result must not keep the whole graph in memory.
      dataset, features=np.zeros((0, 0)), adjacency=sp.csr_array((0, 0)), relations={}
    )
    unranked = cls(bare, fitted.prediction, degrees, np.flatnonzero(is_open), np.zeros(0, int))
    return dataclasses.replace(unranked, first=unranked._ranked(USUAL_COUNT))

  def table(self, count: int) -> pd.DataFrame:
    if count < 0:
      raise InputError(f"The number of nodes to label must be at least 0, not {count}.")
    nodes = self.first[:count] if count <= USUAL_COUNT else self._ranked(count)
    names = class_array(self.dataset.classes)
    others, predicted = self.prediction.probabilities[nodes], self.prediction.classes[nodes]
    confidence = others[np.arange(len(nodes)), predicted]
    others[np.arange(len(nodes)), predicted] = -1
    return pd.DataFrame({
      **id_columns(self.dataset, nodes),
      "prediction": names[predicted],
      "confidence": confidence,
      "runner_up": names[others.argmax(axis=1)],
      "neighbors": self.degrees[nodes],
    })  # fmt: skip

  def _ranked(self, count: int) -> np.ndarray:
    """A longer list begins with a shorter one."""
    if not len(self.candidates):
      return self.candidates[:0]
    rng, probabilities = np.random.default_rng(0), self.prediction.probabilities
    targets = rng.permutation(self.candidates)[:_POOL]
    pool = _drawn(rng, self.candidates, 1.0 + self.degrees[self.candidates])[:_POOL]
    rarity = probabilities[targets] @ (1 / (probabilities[targets].mean(axis=0) + 1e-9))
    picks = _most_informative(
      self._kernel(targets),
      labelled_sample(self.dataset.labels, _MAX_LABELS),
      pool,
      targets,
      preferences=np.sqrt(self._doubt(pool) * np.log(2 + self.degrees[pool])),
      weights=self._doubt(targets) * rarity,
      count=min(count, _MAX_PICKS),
    )
    if len(picks) == count:
      return picks
    # So many picks cover the graph, and a draw by doubt is as varied.
    rest = np.setdiff1d(self.candidates, picks)
    return np.append(picks, _drawn(rng, rest, self._doubt(rest)))[:count]

  def _doubt(self, nodes: np.ndarray) -> np.ndarray:
    """One less the margin between the two likeliest classes."""
    second, first = np.partition(self.prediction.probabilities[nodes], -2, axis=1)[:, -2:].T
    return 1 - (first - second) + 1e-6

  def _kernel(self, sample: np.ndarray) -> Kernel:
    probabilities, embeddings = self.prediction.probabilities, self.prediction.embeddings
    if embeddings.shape[1] > probabilities.shape[1]:  # A linear expert's begin with its logits.
      embeddings = embeddings[:, probabilities.shape[1] :]
    center = embeddings[sample].mean(axis=0)

    def squared_distances(*sides: np.ndarray) -> np.ndarray:
      a, b = (
        np.hstack([unit_rows(embeddings[own] - center), np.sqrt(probabilities[own])], dtype="f4")
        for own in sides
      )
      return np.maximum(np.sum(a**2, axis=1)[:, None] + np.sum(b**2, axis=1) - 2 * a @ b.T, 0)

    near = np.quantile(squared_distances(sample[:_MAX_LABELS], sample), _NEAR_SHARE, axis=1)
    width = _BANDWIDTH * max(float(np.median(near)), 1e-3)
    return lambda a, b: np.exp(-np.minimum(squared_distances(a, b) / width, 20))


def _most_informative(
  kernel: Kernel,
  labelled: np.ndarray,
  pool: np.ndarray,
  targets: np.ndarray,
  *,
  preferences: np.ndarray,
  weights: np.ndarray,
  count: int,
) -> np.ndarray:
  """Greedy picks from the pool. `preferences` multiply their gains; `weights` are the targets'."""
  noisy = kernel(labelled, labelled) + _NOISE * np.eye(len(labelled))
  whitening = np.linalg.inv(np.linalg.cholesky(noisy)).astype(np.float32)
  known = whitening @ kernel(labelled, pool)  # Its Gram matrix is the covariance that is explained.
  covariances = kernel(pool, targets) - known.T @ (whitening @ kernel(labelled, targets))
  covariances *= np.sqrt(weights).astype(np.float32)
  variances, picks = 1 - np.sum(known**2, axis=0), list[int]()
  for _ in range(min(count, len(pool))):
    gains = preferences * np.einsum("ij,ij->i", covariances, covariances) / (variances + _NOISE)
    gains[picks] = -1
    picks.append(pick := int(gains.argmax()))
    deviation = np.sqrt(variances[pick] + np.float32(_NOISE))
    with_pool = (kernel(pool[[pick]], pool)[0] - known[:, pick] @ known) / deviation
    # In place: covariances -= outer(with_pool, covariances[pick] / deviation).
    scipy.linalg.blas.sger(
      -1, covariances[pick] / deviation, with_pool, a=covariances.T, overwrite_a=1
    )
    variances, known = variances - with_pool**2, np.vstack([known, with_pool])
  return pool[picks]


def _drawn(rng: np.random.Generator, nodes: np.ndarray, weights: np.ndarray) -> np.ndarray:
  """In the order of a weighted draw without replacement."""
  return nodes[np.argsort(rng.exponential(size=len(nodes)) / weights)]
