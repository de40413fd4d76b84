"""ogbn-arxiv (Wang et al., 2020; Hu et al., 2020), and the subset of it that BIM uses."""

import dataclasses
import pathlib

import numpy as np

from nodereg_jax.adjacency import undirected
from nodereg_jax.data.dataset import Dataset, Split, binary_matrix, check_counts
from nodereg_jax.data.files import Folder, reading, unpacked_archive

URL = "https://snap.stanford.edu/ogb/data/nodeproppred/arxiv.zip"
_NODES, _EDGES, _FEATURES, _CLASSES = 169_343, 1_166_243, 128, 40
_BIM_CLASSES = (16, 24, 30, 28, 10, 4, 27, 34, 8, 5)
_FEATURE_FILE = "raw/node-feat.csv.gz"
_STRUCTURE_FILES = (
  *(f"raw/{name}.csv.gz" for name in ("node-label", "node_year", "edge")),
  *(f"split/time/{name}.csv.gz" for name in ("train", "valid", "test")),
)


def load_arxiv_structure(data_dir: Folder = None) -> Dataset:
  """Everything but the features. Edges run from citing to cited; environments are years."""
  return _structure(_folder(data_dir, *_STRUCTURE_FILES))


def load_arxiv(data_dir: Folder = None) -> Dataset:
  path = _folder(data_dir, _FEATURE_FILE, *_STRUCTURE_FILES)
  features = _table(path / _FEATURE_FILE, np.float32)
  check_counts(path / _FEATURE_FILE, rows_and_columns=(features.shape, (_NODES, _FEATURES)))
  return dataclasses.replace(_structure(path), features=features)


def bim_subset(arxiv: Dataset) -> Dataset:
  """The papers of 2018 in ten classes that have an edge among them, made undirected."""
  nodes = np.flatnonzero((arxiv.environments == 2018) & np.isin(arxiv.labels, _BIM_CLASSES))
  adjacency = undirected(arxiv.adjacency[nodes][:, nodes])
  connected = np.flatnonzero(np.diff(adjacency.indptr))
  nodes, adjacency = nodes[connected], adjacency[connected][:, connected]
  check_counts("BIM's subset", nodes=(len(nodes), 13_515), edges=(adjacency.nnz // 2, 23_801))
  labels = np.argmax(arxiv.labels[nodes, None] == _BIM_CLASSES, axis=1).astype(np.int32)
  return Dataset("arxiv_bim", arxiv.features[nodes], adjacency, labels)


def _folder(data_dir: Folder, *files: str) -> pathlib.Path:
  return unpacked_archive(data_dir, "ogbn_arxiv", URL, "arxiv", [files])


def _structure(path: pathlib.Path) -> Dataset:
  label_file, year_file, edge_file, *split_files = (path / name for name in _STRUCTURE_FILES)
  labels, years = _table(label_file), _table(year_file)
  with reading(edge_file, URL) as file:
    citing, cited = np.loadtxt(file, np.int32, delimiter=",", unpack=True)
    adjacency = binary_matrix(citing, cited, (_NODES, _NODES))
  split = Split(*map(_table, split_files))
  check_counts(
    path,
    labels=(len(labels), _NODES),
    years=(len(years), _NODES),
    edges=(adjacency.nnz, _EDGES),
    classes=(len(np.unique(labels)), _CLASSES),
    split_nodes=([len(part) for part in split], [90_941, 29_799, 48_603]),
  )
  return Dataset("arxiv", np.zeros((_NODES, 0), np.float32), adjacency, labels, split, years)


def _table(path: pathlib.Path, dtype: type = np.int32) -> np.ndarray:
  with reading(path, URL):
    return np.loadtxt(path, dtype, delimiter=",")
