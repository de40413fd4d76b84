"""What a careful user would try instead of `fit`. Each tunes on a quarter of the given labels.

`known` holds each node's class, or -1. Each returns every node's predicted class.
"""

import itertools
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import f1_score

from nodereg_jax.adjacency import diffused, normalized, row_mean
from nodereg_jax.data import Dataset


def label_propagation(dataset: Dataset, known: np.ndarray) -> np.ndarray:
  matrix = normalized(dataset.adjacency)

  def predict(nodes: np.ndarray, restart: float) -> np.ndarray:
    one_hot = np.zeros((len(known), dataset.num_classes))
    one_hot[nodes, known[nodes]] = 1
    return diffused(matrix, one_hot, 30, restart).argmax(axis=1)

  train, val = _split(known)
  best = max((0.01, 0.1, 0.3, 0.6), key=lambda r: _score(known, predict(train, r), val))
  return predict(np.flatnonzero(known >= 0), best)


def boosting(dataset: Dataset, known: np.ndarray) -> np.ndarray:
  """On a node's features and degree, and their means over one and two steps."""
  x, mean = _dense(dataset), row_mean(dataset.adjacency)
  x = TruncatedSVD(64, random_state=0).fit_transform(x) if x.shape[1] > 128 else x
  x = np.column_stack([x, np.log1p(dataset.adjacency.sum(axis=1))])
  x = np.hstack([x, mean @ x, mean @ (mean @ x)])

  def predict(nodes: np.ndarray, leaves: int) -> np.ndarray:
    model = HistGradientBoostingClassifier(
      max_iter=80,
      max_leaf_nodes=leaves,
      min_samples_leaf=5,
      max_features=0.5,
      max_bins=63,
      random_state=0,
    )
    return model.fit(x[nodes], known[nodes]).predict(x)

  train, val = _split(known)
  best = max((4, 16), key=lambda leaves: _score(known, predict(train, leaves), val))
  return predict(np.flatnonzero(known >= 0), best)


def pyg(dataset: Dataset, known: np.ndarray) -> np.ndarray:
  """The best of GCN and GraphSAGE at two decays; without features, on learned embeddings."""
  import torch
  from torch_geometric.nn import GCN, GraphSAGE
  from torch_geometric.utils import to_torch_csr_tensor

  x, y, (train, val) = _dense(dataset), torch.tensor(known), _split(known)
  if x.shape[1] > 128:
    x = TruncatedSVD(128, random_state=0).fit_transform(x)
  elif x.shape[1]:
    x = (x - x.mean(axis=0)) / (x.std(axis=0) + 1e-9)
  edges = to_torch_csr_tensor(
    torch.tensor(np.array(dataset.adjacency.nonzero())).long(), size=len(y)
  )
  best: tuple[float, Any] = (-1.0, None)
  for kind, decay in itertools.product((GCN, GraphSAGE), (5e-4, 1e-2)):
    torch.manual_seed(0)
    inputs = (
      torch.tensor(x).float()
      if x.shape[1]
      else torch.zeros(len(y), 32).normal_(0, 0.01).requires_grad_()
    )
    cached = {"cached": True} if kind is GCN else {}
    model = kind(inputs.shape[1], 64, 2, dataset.num_classes, dropout=0.5, **cached)
    params = [*model.parameters(), *([inputs] if inputs.requires_grad else [])]
    optimizer = torch.optim.Adam(params, 0.01, weight_decay=decay)
    for epoch in range(150):
      optimizer.zero_grad()
      torch.nn.functional.cross_entropy(model.train()(inputs, edges)[train], y[train]).backward()
      optimizer.step()
      if epoch % 5 == 4:
        with torch.no_grad():
          predicted = model.eval()(inputs, edges).argmax(1).numpy()
        best = max(best, (_score(known, predicted, val), predicted), key=lambda pair: pair[0])
  return best[1]


def _dense(dataset: Dataset) -> np.ndarray:
  return sp.csr_array(dataset.features).toarray()


def _split(known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  nodes = np.random.default_rng(0).permutation(np.flatnonzero(known >= 0))
  nodes = nodes[np.argsort(known[nodes], kind="stable")]
  return np.setdiff1d(nodes, nodes[3::4]), nodes[3::4]


def _score(known: np.ndarray, predicted: np.ndarray, nodes: np.ndarray) -> float:
  return f1_score(known[nodes], predicted[nodes], average="macro")
