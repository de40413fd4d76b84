"""Cora, Citeseer and PubMed (Sen et al., 2008), as split by Yang et al. (2016)."""

import pathlib
import pickle
import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected
from nodereg_jax.data.checksums import CHECKSUMS
from nodereg_jax.data.dataset import Dataset, Split, binary_matrix
from nodereg_jax.data.files import Folder, checked_files

URL = "https://github.com/kimiyoung/planetoid/raw/master/data/"


def load_planetoid(folder: str, data_dir: Folder = None) -> Dataset:
  """Citeseer's 15 nodes without features or label count as class 0, as in PyG."""
  name = folder.lower()
  path = checked_files(data_dir, f"{folder}/raw", URL, CHECKSUMS[folder])
  allx, ally, tx, ty, neighbors = (
    _unpickle(path / f"ind.{name}.{part}") for part in ("allx", "ally", "tx", "ty", "graph")
  )
  test = np.loadtxt(path / f"ind.{name}.test.index", int)
  size = test.max() + 1
  node_of_row = np.concatenate([np.arange(len(ally)), test])
  stacked = sp.vstack([allx, tx]).tocoo()
  features = sp.csr_array(
    (stacked.data, (node_of_row[stacked.row], stacked.col)), (size, stacked.shape[1]), np.float32
  )
  labels = np.zeros(size, np.int32)
  labels[node_of_row] = np.vstack([ally, ty]).argmax(axis=1)
  senders = np.repeat(list(neighbors), [len(row) for row in neighbors.values()])
  adjacency = binary_matrix(senders, np.concatenate(list(neighbors.values())), (size, size))
  num_train = 20 * ally.shape[1]
  split = Split(np.arange(num_train), np.arange(num_train, num_train + 500), np.sort(test))
  return Dataset(name, features, undirected(adjacency), labels, split)


def _unpickle(path: pathlib.Path) -> Any:
  """Only for files whose checksum has been verified."""
  with warnings.catch_warnings(action="ignore"):  # They name NumPy and SciPy modules of 2016.
    return pickle.loads(path.read_bytes(), encoding="latin1")
