"""Six regions' Twitch friendship graphs (Rozemberczki, Allen and Sarkar, 2021), as one graph."""

import csv
import json
import pathlib

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected, without_self_loops
from nodereg_jax.data.dataset import Dataset, binary_matrix, check_counts
from nodereg_jax.data.files import Folder, reading, share_present, unpacked_archive

URL = "https://snap.stanford.edu/data/twitch.zip"
# Published nodes and undirected edges, in the order of `Dataset.environments`.
REGIONS = {
  "DE": (9498, 153138),
  "PTBR": (1912, 31299),
  "RU": (4385, 37304),
  "ES": (4648, 59382),
  "FR": (6549, 112666),
  "ENGB": (7126, 35324),
}
MUSAE_FEATURES, PYG_FEATURES = 3170, 128
_PYG_SOURCE = "PyG's Twitch dataset, https://graphmining.ai/datasets/ptg/twitch"
# The same regions in PyG. Its edges count each direction, and a self-loop for each node. Its FR
# has a node for each row of MUSAE's table, which lists two nodes twice.
_PYG_REGIONS = {
  "DE": (9498, 315774),
  "PT": (1912, 64510),
  "RU": (4385, 78993),
  "ES": (4648, 123412),
  "FR": (6551, 231883),
  "EN": (7126, 77774),
}
_MUSAE_FILES = [
  f"{name}/musae_{name}{end}" for name in REGIONS for end in ("_target.csv", "_edges.csv", "*.json")
]
_PYG_FILES = [f"{name}/raw/{name}.npz" for name in _PYG_REGIONS]
_Region = tuple[sp.csr_array | np.ndarray, sp.csr_array, np.ndarray]  # Features, edges, labels.


def load_twitch(data_dir: Folder = None) -> Dataset:
  """The label is `mature`. Reads MUSAE's tables, or else PyG's files.

  MUSAE's features are multi-hot ids. PyG's are the 128 dense columns that the NodeReg paper uses.
  """
  path = unpacked_archive(data_dir, "Twitch", URL, "twitch", [_MUSAE_FILES, _PYG_FILES])
  is_pyg = share_present(path, _PYG_FILES) > share_present(path, _MUSAE_FILES)
  read, names = (_pyg_region, _PYG_REGIONS) if is_pyg else (_musae_region, REGIONS)
  features, adjacencies, labels = zip(*(read(path / name) for name in names), strict=True)
  return Dataset(
    "twitch",
    np.vstack(features) if is_pyg else sp.vstack(features, format="csr"),
    sp.block_diag(adjacencies, format="csr"),
    np.concatenate(labels),
    environments=np.repeat(np.arange(len(REGIONS)), [len(part) for part in labels]),
  )


def _pyg_region(folder: pathlib.Path) -> _Region:
  path, (size, num_edges) = folder / f"raw/{folder.name}.npz", _PYG_REGIONS[folder.name]
  # Not `np.load`, which takes any other kind of file for a pickle and advises unpickling it.
  with reading(path, _PYG_SOURCE), path.open("rb") as file:
    arrays = np.lib.npyio.NpzFile(file, allow_pickle=False)
    features, edges, labels = (arrays[key] for key in ("features", "edges", "target"))
  check_counts(
    path,
    feature_rows_and_columns=(features.shape, (size, PYG_FEATURES)),
    edge_rows_and_columns=(edges.shape, (num_edges, 2)),
    labels=(labels.shape, (size,)),
  )
  with reading(path, _PYG_SOURCE):
    features = features.astype(np.float32)
    if not np.isfinite(features).all():
      raise ValueError("a feature is not finite")
    if not np.isin(labels, (0, 1)).all():
      raise ValueError("a label is neither 0 nor 1")
    if not np.isin(edges, np.arange(size)).all():
      raise ValueError(f"an edge names a node outside 0 to {size - 1}")
    senders, receivers = edges.astype(int).T
  adjacency = undirected(binary_matrix(senders, receivers, (size, size)))
  # As in MUSAE's tables, so that the scenarios treat both alike; `shift` adds the loops back.
  return features, without_self_loops(adjacency), labels.astype(np.int32)


def _musae_region(folder: pathlib.Path) -> _Region:
  stem, (size, num_edges) = f"musae_{folder.name}", REGIONS[folder.name]
  with reading(folder / f"{stem}_target.csv", URL) as path:
    # Two of FR's nodes are listed twice.
    rows = csv.DictReader(path.read_text("utf-8-sig").splitlines())
    mature = {int(row["new_id"]): ["False", "True"].index(row["mature"]) for row in rows}
    labels = np.array([mature[node] for node in range(len(mature))], np.int32)
  with reading(folder / f"{stem}_edges.csv", URL) as path:
    edges = np.loadtxt(path, int, delimiter=",", skiprows=1, ndmin=2)
    adjacency = undirected(binary_matrix(edges[:, 0], edges[:, 1], (size, size)))
  short_name = folder / f"{stem}.json"  # DE's, in the published archive.
  with reading(
    short_name if short_name.exists() else folder / f"{stem}_features.json", URL
  ) as path:
    ids = json.loads(path.read_bytes())
    nodes = np.repeat([int(node) for node in ids], [len(row) for row in ids.values()])
    features = binary_matrix(nodes, np.concatenate(list(ids.values())), (size, MUSAE_FEATURES))
  check_counts(
    folder, nodes=(len(labels), size), edges=(len(edges), num_edges), feature_rows=(len(ids), size)
  )
  return features, adjacency, labels
