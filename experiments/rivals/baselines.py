"""What a careful user would try instead of `fit`.

Each rival makes its choices on a quarter of the given labels, by macro-F1, and then trains on all
of them. Each returns every node's probabilities.
"""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import f1_score
from sklearn.preprocessing import StandardScaler, normalize

from nodereg_jax.adjacency import diffused, normalized, row_mean, undirected
from nodereg_jax.data import Dataset

Choice = TypeVar("Choice")
_MAX_TREE_ROWS = 20_000


def label_propagation(dataset: Dataset) -> np.ndarray:
  """Chooses the restart probability, and whether each class gets the same mass."""
  matrix, known = normalized(undirected(dataset.adjacency)), dataset.labels

  def predict(nodes: np.ndarray, choice: tuple[float, float]) -> np.ndarray:
    restart, balance = choice
    one_hot = np.zeros((len(known), dataset.num_classes), np.float32)
    one_hot[nodes, known[nodes]] = 1
    one_hot /= np.maximum(one_hot.sum(axis=0), 1) ** balance
    return normalize(diffused(matrix, one_hot, 30, restart) + 1e-12, "l1")

  choices = [(restart, balance) for restart in (0.1, 0.01, 0.4) for balance in (1, 0.5, 0)]
  return _tuned(known, predict, choices)


def forest(dataset: Dataset) -> np.ndarray:
  """A class-weighted random forest; chooses the size of the leaves."""
  make = lambda leaf: RandomForestClassifier(
    100, min_samples_leaf=leaf, class_weight="balanced", random_state=0
  )
  return _tuned_trees(dataset, make, (1, 5))


def boosting(dataset: Dataset) -> np.ndarray:
  """Class-weighted gradient boosting; chooses the size of the trees."""
  make = lambda leaves: HistGradientBoostingClassifier(
    max_iter=60,
    max_leaf_nodes=leaves,
    min_samples_leaf=3,
    max_features=0.3,
    max_bins=31,
    l2_regularization=1,
    early_stopping=False,
    class_weight="balanced",
    random_state=0,
  )
  return _tuned_trees(dataset, make, (4, 16))


def node_features(dataset: Dataset, width: int) -> np.ndarray:
  """The degree, and TF-IDF components, standardised columns or else spectral positions."""
  x, adjacency = dataset.features, undirected(dataset.adjacency)
  parts = [StandardScaler().fit_transform(np.log1p(adjacency.sum(axis=1))[:, None])]
  if x.shape[1] > width:
    x = sp.csr_array(x)
    x.data = np.nan_to_num(x.data)
    x = TruncatedSVD(width, random_state=0).fit_transform(TfidfTransformer().fit_transform(x))
    parts.append((x - x.mean(axis=0)) / x.std())
  elif x.shape[1]:
    x = SimpleImputer(add_indicator=True).fit_transform(sp.csr_array(x).toarray())
    parts.append(StandardScaler().fit_transform(np.arcsinh(x)))
  else:
    matrix = normalized(adjacency, slack=adjacency.sum() / adjacency.shape[0])
    parts.append(8 * normalize(TruncatedSVD(64, n_iter=15, random_state=0).fit_transform(matrix)))
  return np.hstack(parts, dtype=np.float32)


def tuning_split(known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """Every fourth label of each class validates, beginning with its second."""
  nodes = np.random.default_rng(0).permutation(np.flatnonzero(known >= 0))
  nodes = nodes[np.argsort(known[nodes], kind="stable")]
  is_val = (np.arange(len(nodes)) - np.searchsorted(known[nodes], known[nodes])) % 4 == 1
  return nodes[~is_val], nodes[is_val]


def _tuned_trees(dataset: Dataset, make: Callable[[int], Any], sizes: Iterable[int]) -> np.ndarray:
  """On a node's features, and their means over one and two steps."""
  x, mean = node_features(dataset, 64), row_mean(undirected(dataset.adjacency))
  x, known = np.hstack([x, mean @ x, mean @ (mean @ x)]), dataset.labels

  def predict(nodes: np.ndarray, size: int) -> np.ndarray:
    nodes = np.random.default_rng(0).permutation(nodes)[:_MAX_TREE_ROWS]
    model = make(size).fit(x[nodes], known[nodes])
    probabilities = np.zeros((len(x), dataset.num_classes))
    probabilities[:, model.classes_] = model.predict_proba(x)
    return probabilities

  return _tuned(known, predict, sizes)


def _tuned(
  known: np.ndarray, predict: Callable[[np.ndarray, Choice], np.ndarray], choices: Iterable[Choice]
) -> np.ndarray:
  train, val = tuning_split(known)

  def score(choice: Choice) -> float:
    return f1_score(known[val], predict(train, choice)[val].argmax(axis=1), average="macro")

  return predict(np.flatnonzero(known >= 0), max(choices, key=score))
