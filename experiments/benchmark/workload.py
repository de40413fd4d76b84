"""The training that both frameworks are timed on. Imports neither of them.

A two-layer network with hidden dropout, cross-entropy plus NodeReg and Adam, in full float32.
Every epoch takes one step, scores validation accuracy and keeps the best weights.
"""

import dataclasses

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected, without_self_loops
from nodereg_jax.data import Dataset, load_dataset
from nodereg_jax.data.arxiv import load_arxiv_structure
from nodereg_jax.data.dataset import rows_summing_to_one
from nodereg_jax.data.spurious import spurious_copies

DROPOUT, LEARNING_RATE, WEIGHT_DECAY, GAMMA, HEADS = 0.5, 0.01, 5e-4, 0.1, 8
EXPERTS, CANET_DROPOUT = 3, 0.2


@dataclasses.dataclass(frozen=True)
class Workload:
  backbone: str
  hidden: int
  features: np.ndarray
  adjacency: sp.csr_array
  labels: np.ndarray
  train: np.ndarray
  val: np.ndarray
  seen: int | None = None  # For CaNet: validation needs only this many first nodes.

  @property
  def num_classes(self) -> int:
    return int(self.labels.max()) + 1


def load_workload(name: str, backbone: str, data_dir: str | None) -> Workload:
  """The arXiv graph gets random features of the real width, so its scores mean nothing."""
  rng = np.random.default_rng(0)
  if backbone == "canet":
    return under_shift(load_dataset(name, data_dir))
  if name == "arxiv":
    dataset = load_arxiv_structure(data_dir)
    features = rng.standard_normal((len(dataset.labels), 128), np.float32)
  else:
    dataset = load_dataset(name, data_dir)
    features = sp.csr_array(rows_summing_to_one(dataset.features), dtype=np.float32).toarray()
  cuts = 20 * dataset.num_classes + np.array([0, 500])
  train, val, _ = dataset.public_split or np.split(rng.permutation(len(features)), cuts)
  adjacency = without_self_loops(undirected(dataset.adjacency))
  hidden = 128 if name == "arxiv" else 64
  return Workload(backbone, hidden, features, adjacency, dataset.labels, train, val)


def under_shift(dataset: Dataset) -> Workload:
  """Six copies with spurious columns, of which three have labels."""
  rng, seen = np.random.default_rng(0), 3 * len(dataset.labels)
  data = spurious_copies(dataset, "offset", rng)
  train, val, _ = np.split(rng.permutation(seen), [seen // 2, 3 * seen // 4])
  features = sp.csr_array(data.features).toarray()
  return Workload("canet", 64, features, data.adjacency, data.labels, train, val, seen)
