"""What moved one node's prediction, by taking each possible cause away in turn.

An effect is the log-odds of the explained class, less its log-odds without the cause. Unlike a
difference of probabilities, that still tells causes apart when the model is all but sure.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.special

from nodereg_jax.auto.ensemble import Ensemble
from nodereg_jax.auto.features.columns import to_dense
from nodereg_jax.auto.local import nearest
from nodereg_jax.auto.model import Scored
from nodereg_jax.classifier.explanation.costs import CopyCost
from nodereg_jax.classifier.explanation.perturbation import (
  Change,
  Replacement,
  WithoutEdges,
  perturbed_logits,
)
from nodereg_jax.classifier.explanation.screening import Screening, Trends, compressed
from nodereg_jax.data.dataset import Dataset, FeatureKind

_OWN_COLUMNS, _NEIGHBOR_COLUMNS, _WORDS, _NEIGHBORS = 16, 10, 10, 20
_DRAWS, _POOL = 4, 200
_LEAST_SECONDS, _MOST_SECONDS = 0.4, 1.5
_MIN_NODES, _MAX_NODES = 60, 1500


class Effects(NamedTuple):
  """Those that were measured.

  Attributes:
    own: By column: of the node's value, against typical values.
    around: By column: of the values of the nodes around it.
    words: By feature: of a word that the node has.
    neighbors: By node: of the edges to it.
    leaning: For each feature, a rough signed guess at the effect of the neighbours' values.
    seen: How many of the node's neighbours the subgraph had room for.
  """

  own: dict[str, float]
  around: dict[str, float]
  words: dict[int, float]
  neighbors: dict[int, float]
  leaning: np.ndarray
  seen: int


def measure_effects(ensemble: Ensemble, scored: Scored, node: int, explained: int) -> Effects:
  """Of the columns and neighbours that are likeliest to matter to the class `explained`."""
  graph, rng = scored.inputs.graph, np.random.default_rng(0)
  dataset, edges = graph.dataset, graph.edges().undirected[[node]]
  odds, by_column = log_odds(scored.logits, explained), dataset.features_by_column()

  screening = Screening(graph, odds[:, None], rng)
  values = to_dense(compressed(dataset.features[[node]]))[0]
  sample = rng.permutation(edges.indices)[:_POOL]
  means = compressed(dataset.features[sample]).T @ np.full(len(sample), 1 / max(len(sample), 1))
  own_leaning, leaning = screening.own.contributions(values), screening.around.contributions(means)
  strengths = screening.strengths()
  own = _leading(by_column, own_leaning, strengths, _OWN_COLUMNS)
  around = _leading(by_column, leaning, strengths, _NEIGHBOR_COLUMNS) if edges.nnz else []
  words = _leading_words(dataset, [by_column[name] for name in own], values, own_leaning)
  neighbors = _leading_neighbors(scored, node, odds)

  copies = 1 + _DRAWS * (len(own) + len(around)) + len(words) + len(neighbors)
  nodes = np.union1d(_surroundings(ensemble, scored, node, copies), neighbors).astype(int)
  is_node, row = nodes == node, int(np.searchsorted(nodes, node))
  donors = _Donors(dataset, nodes, rng)
  causes: list[Sequence[Change]] = [
    *(donors.replacements(np.flatnonzero(is_node), by_column[name], screening.own) for name in own),
    *(
      donors.replacements(np.flatnonzero(~is_node), by_column[name], screening.around)
      for name in around
    ),
    *([Replacement(np.array([row]), np.array([word]), np.zeros((1, 1)))] for word in words),
    *([WithoutEdges(row, other)] for other in np.searchsorted(nodes, neighbors).tolist()),
  ]
  effects = iter(_effects(ensemble, scored, nodes, node, explained, causes))
  # Where the subgraph has only some of the neighbours, each counts there for more than it does.
  share = float(edges[:, nodes].sum() / edges.sum()) if edges.nnz else 1.0
  return Effects(
    own={name: next(effects) for name in own},
    around={name: next(effects) for name in around},
    words={word: next(effects) for word in words},
    neighbors={neighbor: share * next(effects) for neighbor in neighbors},
    leaning=leaning * (means != 0),
    seen=edges[:, nodes].nnz,
  )


def log_odds(logits: np.ndarray, explained: int) -> np.ndarray:
  """Of one class against all the others."""
  others = np.delete(logits, explained, axis=-1)
  return logits[..., explained] - scipy.special.logsumexp(others, axis=-1)


class _Donors:
  """Typical values for a subgraph's nodes, from random nodes of the same kind.

  A node's few draws are spread over the column's quantiles, so that their luck cancels.
  """

  def __init__(self, dataset: Dataset, nodes: np.ndarray, rng: np.random.Generator) -> None:
    kinds, self._kind_of_row = np.unique(dataset.kind_of_node[nodes], return_inverse=True)
    pools = [rng.choice(np.flatnonzero(dataset.kind_of_node == kind), _POOL) for kind in kinds]
    self._values, self._rng = dataset.features[np.concatenate(pools)], rng

  def replacements(
    self, rows: np.ndarray, features: np.ndarray, trends: Trends
  ) -> list[Replacement]:
    """`trends` weigh the column's features, to put its values in an order."""
    values, slopes = self._values[:, features], trends.correlations[:, 0] / trends.deviations
    keys = (compressed(values) @ slopes[features]).reshape(-1, _POOL)
    ordered = np.argsort(keys, axis=1) + _POOL * np.arange(len(keys))[:, None]
    starts = self._rng.integers(_DRAWS, size=len(rows)) + 0.5
    quantiles = (starts + np.arange(_DRAWS)[:, None]) / _DRAWS % 1
    if len(rows) > 1:  # Many rows can cover the tails between them.
      quantiles += self._rng.uniform(-0.5, 0.5, len(rows)) / _DRAWS
    drawn = ordered[self._kind_of_row[rows], (quantiles * _POOL).astype(int)]
    return [Replacement(rows, features, values[own]) for own in drawn]


def _leading(
  by_column: dict[str, np.ndarray], leaning: np.ndarray, strengths: np.ndarray, count: int
) -> list[str]:
  promise = {
    name: abs(leaning[own].sum()) + strengths[own].sum() for name, own in by_column.items()
  }
  return sorted(promise, key=lambda name: -promise[name])[:count]


def _leading_words(
  dataset: Dataset, columns: list[np.ndarray], values: np.ndarray, leaning: np.ndarray
) -> list[int]:
  """Of the node's own, in those of the columns where it has several."""
  is_present = (dataset.column_kinds == FeatureKind.BAG) & (values != 0)
  present = (own[is_present[own]].tolist() for own in columns)
  words = [word for own in present if len(own) > 1 for word in own]
  return sorted(words, key=lambda word: -abs(leaning[word]))[:_WORDS]


def _leading_neighbors(scored: Scored, node: int, odds: np.ndarray) -> list[int]:
  """Those with a heavy edge, few others, and a label or a prediction that stands out."""
  undirected = scored.inputs.graph.edges().undirected
  edges = undirected[[node]]
  neighbors, degrees = edges.indices, np.diff(undirected.indptr)[edges.indices]
  chances = scipy.special.expit(odds[neighbors])
  stands_out = 0.2 + abs(chances - scipy.special.expit(odds).mean())
  promise = (
    edges.data / np.sqrt(degrees) * (stands_out + 2 * (scored.inputs.labels[neighbors] >= 0))
  )
  return neighbors[np.argsort(-promise, kind="stable")[:_NEIGHBORS]].tolist()


def _surroundings(ensemble: Ensemble, scored: Scored, node: int, copies: int) -> np.ndarray:
  """The nearest nodes, as many as there is time for. A larger graph buys more."""
  undirected = scored.inputs.graph.edges().undirected
  cost, size = CopyCost.of(ensemble, scored.inputs), undirected.shape[0]
  budget = min(_LEAST_SECONDS + cost.seconds(size, undirected.nnz, size) / 4, _MOST_SECONDS)
  nodes = nearest(undirected, np.array([node]), _MAX_NODES)
  entries = undirected[nodes][:, nodes].tocoo()
  added = np.bincount(np.maximum(*entries.coords), minlength=len(nodes))
  seconds = cost.seconds(np.arange(len(nodes)), np.cumsum(added), 1)
  return nodes[: max(np.searchsorted(seconds, budget / copies), _MIN_NODES)]


def _effects(
  ensemble: Ensemble,
  scored: Scored,
  nodes: np.ndarray,
  node: int,
  explained: int,
  causes: Sequence[Sequence[Change]],
) -> list[float]:
  """For each cause, the mean over the changes that take it away."""
  changes = [change for cause in causes for change in cause]
  logits = perturbed_logits(ensemble, scored, nodes, np.array([node]), changes)[:, 0]
  effects = log_odds(scored.logits[node], explained) - log_odds(logits, explained)
  counts = np.array(list(map(len, causes)), int)
  return (np.bincount(np.repeat(np.arange(len(counts)), counts), effects) / counts).tolist()
