"""Six regions' Twitch friendship graphs (Rozemberczki, Allen and Sarkar, 2021), as one graph."""

import csv
import json
import pathlib

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected
from nodereg_jax.data.dataset import Dataset, binary_matrix, check_counts
from nodereg_jax.data.files import Folder, reading, unpacked_archive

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
_FEATURE_IDS = 3170


def load_twitch(data_dir: Folder = None) -> Dataset:
  """The label is `mature`. Features are MUSAE's multi-hot ids, not PyG's 128 dense columns."""
  path = unpacked_archive(data_dir, "Twitch", URL, "twitch")
  features, adjacencies, labels = zip(*(_region(path / name) for name in REGIONS), strict=True)
  return Dataset(
    "twitch",
    sp.vstack(features, format="csr"),
    sp.block_diag(adjacencies, format="csr"),
    np.concatenate(labels),
    environments=np.repeat(np.arange(len(REGIONS)), [len(part) for part in labels]),
  )


def _region(folder: pathlib.Path) -> tuple[sp.csr_array, sp.csr_array, np.ndarray]:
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
    features = binary_matrix(nodes, np.concatenate(list(ids.values())), (size, _FEATURE_IDS))
  check_counts(
    folder, nodes=(len(labels), size), edges=(len(edges), num_edges), feature_rows=(len(ids), size)
  )
  return features, adjacency, labels
