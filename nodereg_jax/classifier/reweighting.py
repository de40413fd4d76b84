"""Weights under which the held-out labels stand for the unlabelled nodes.

Labels that were picked, for being easy, hard, well connected or of a rare class, give a score that
does not hold for the rest. A logistic regression tells held-out nodes from unlabelled ones, by what
the same models made of both. Its odds are the weights (Bickel, Brückner and Scheffer, 2007).
"""

from typing import NamedTuple

import numpy as np
import scipy.special

from nodereg_jax.auto import Fitted
from nodereg_jax.auto.assessment import CrossPredictions
from nodereg_jax.auto.situations import Situation
from nodereg_jax.classifier.ranking import effective_size

_MIN_NODES, _CHANCE = 30, 0.01
_MIN_DIFFERENCE = 0.1  # In standard deviations. With many labels, less would be significant.
_MAX_CLASSES, _PENALTY, _NEWTON_STEPS = 20, 2.0, 8
_MAX_UNMATCHED = 0.25


class Reweighting(NamedTuple):
  """For the held-out rows.

  Attributes:
    weights: They average 1. All are 1 unless there are differences that they can make up for.
    differences: How the labelled nodes are unlike the others, in words.
    is_enough: Whether there are labels enough that are like the unlabelled nodes.
  """

  weights: np.ndarray
  differences: list[str]
  is_enough: bool


def reweight(fitted: Fitted, predictions: CrossPredictions) -> Reweighting:
  held = fitted.held_out
  plain = Reweighting(np.ones(len(held.nodes)), [], True)
  if len(held.unlabelled_nodes) < _MIN_NODES or len(held.nodes) < 2:
    return plain
  traits, size = _traits(fitted, predictions), len(held.nodes)
  x = np.hstack(list(traits.values()))
  x = (x - x.mean(axis=0)) / np.maximum(x.std(axis=0), 1e-9)
  gaps = abs(x[:size].mean(axis=0) - x[size:].mean(axis=0))
  chances = 2 * scipy.special.ndtr(-gaps / (1 / size + 1 / (len(x) - size)) ** 0.5)
  differs = (gaps > _MIN_DIFFERENCE) & (len(gaps) * chances < _CHANCE)
  names = np.repeat(list(traits), [own.shape[1] for own in traits.values()])
  if not differs.any():
    return plain
  differences = [*dict.fromkeys(names[differs].tolist())]
  odds = np.exp(_log_odds(x, np.arange(len(x)) >= size))
  weights = np.minimum(odds[:size] / odds[:size].mean(), size**0.5)  # Ionides's truncation.
  # If the labels were like the others, about one in `size` of those would be less like a label.
  unmatched = np.mean(odds[size:] > odds[:size].max())
  is_unmatched = unmatched > _MAX_UNMATCHED and (1 - unmatched) ** size < _CHANCE / 10
  if is_unmatched or effective_size(weights) < min(_MIN_NODES, size / 5):
    return Reweighting(plain.weights, differences, False)
  return Reweighting(weights / weights.mean(), differences, True)


def _traits(fitted: Fitted, predictions: CrossPredictions) -> dict[str, np.ndarray]:
  """Of the held-out nodes and then the unlabelled ones, by how they are named to the user."""
  held, (graph, labels, situations, *_) = fitted.held_out, fitted.scored.inputs
  nodes = np.append(held.nodes, held.unlabelled_nodes)
  probabilities = np.vstack([predictions.probabilities, predictions.unlabelled])
  largest = np.argsort(-probabilities.mean(axis=0))[:_MAX_CLASSES]
  situations = np.append(fitted.held_out_situations, situations[held.unlabelled_nodes])
  around = graph.edges().undirected[nodes]
  degrees = np.diff(around.indptr)
  folds, labelled = np.append(held.folds, held.unlabelled_folds), np.zeros(len(nodes))
  for fold in np.unique(folds):
    is_seen = labels >= 0
    is_seen[held.nodes[held.folds == fold]] = False
    labelled[folds == fold] = around[folds == fold].astype(bool) @ is_seen.astype(float)
  return {
    "how hard they are to predict": probabilities.max(axis=1, keepdims=True),
    "their classes": probabilities[:, largest],
    "their numbers of neighbours": np.log1p(degrees)[:, None],
    "how near other labels are": np.column_stack(
      [np.sqrt(labelled / np.maximum(degrees, 1)), situations == Situation.UNREACHED]
    ),
  }


def _log_odds(x: np.ndarray, targets: np.ndarray) -> np.ndarray:
  """Of a ridge logistic regression, by Newton's method: scikit-learn takes longer to import."""
  x = np.column_stack([x, np.ones(len(x))])
  penalty = np.diag(np.append(np.full(x.shape[1] - 1, _PENALTY), 1e-6))
  coefficients = np.zeros(x.shape[1])
  for _ in range(_NEWTON_STEPS):
    p = scipy.special.expit(x @ coefficients)
    gradient = x.T @ (p - targets) + penalty @ coefficients
    coefficients -= np.linalg.solve((x.T * (p * (1 - p))) @ x + penalty, gradient)
  return x @ coefficients
