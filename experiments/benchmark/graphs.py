"""Generated graphs of extreme shapes and sizes, made in linear time."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp


class Shape(NamedTuple):
  """Sizes. `edges` are undirected, and `hub` more join node 0 to as many others."""

  nodes: int
  edges: int
  columns: int
  classes: int
  labelled: float
  hub: int = 0
  is_sparse: bool = False


class Graph(NamedTuple):
  """Each edge is listed one way, and `known` is -1 where a node has no training label."""

  features: np.ndarray | sp.csr_array
  edges: np.ndarray
  labels: np.ndarray
  known: np.ndarray


SHAPES = {
  "tiny": Shape(30, 60, 4, 2, 0.4),
  "dense": Shape(3000, 2_000_000, 32, 5, 0.1),
  "hub": Shape(1_000_001, 500_000, 16, 4, 0.01, hub=1_000_000),
  "wide": Shape(20_000, 100_000, 10_000, 10, 0.05, is_sparse=True),
  "classes": Shape(20_000, 100_000, 64, 200, 0.2),
  "arxiv_size": Shape(169_343, 1_166_243, 128, 40, 0.5),
  "edges": Shape(169_343, 11_662_430, 128, 40, 0.1),
  "products": Shape(2_449_029, 61_859_140, 100, 47, 0.08),
}
_HOMOPHILY, _WORDS = 0.3, 30


def generate(shape: Shape, seed: int = 0) -> Graph:
  """Heavy-tailed degrees, and no locality in the nodes' order."""
  rng, size, classes = np.random.default_rng(seed), shape.nodes, shape.classes
  senders = rng.integers(size, size=shape.edges, dtype=np.int32)
  ranks = (rng.random(shape.edges, np.float32) ** 2 * (size // classes - 1)).astype(np.int32)
  others = rng.integers(classes, size=shape.edges, dtype=np.int32)
  is_within = rng.random(shape.edges, np.float32) < _HOMOPHILY
  receivers = ranks * classes + np.where(is_within, senders % classes, others)
  spokes = np.arange(1, shape.hub + 1, dtype=np.int32)
  names = rng.permutation(size).astype(np.int32)
  edges = names[np.stack([np.append(senders, 0 * spokes), np.append(receivers, spokes)])]
  labels = np.argsort(names) % classes

  features: np.ndarray | sp.csr_array
  if shape.is_sparse:
    rows = np.arange(size).repeat(_WORDS)
    words = rng.integers(shape.columns, size=len(rows))
    words = np.where(rng.random(len(rows)) < 0.2, words // classes * classes + labels[rows], words)
    features = sp.csr_array((np.ones(len(rows), np.float32), (rows, words)), (size, shape.columns))
  else:
    features = rng.standard_normal((size, shape.columns), np.float32)
    features += (
      1.5 / shape.columns**0.5 * rng.standard_normal((classes, shape.columns), np.float32)
    )[labels]
  return Graph(features, edges, labels, np.where(rng.random(size) < shape.labelled, labels, -1))
