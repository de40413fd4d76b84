"""The suite of real graphs, and the labels that a user might have on them."""

import dataclasses
import functools
import pathlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected
from nodereg_jax.config import Reading
from nodereg_jax.data import Dataset, arxiv, load_dataset, twitch
from nodereg_jax.data.dataset import binary_matrix
from nodereg_jax.errors import InputError
from nodereg_jax.scenarios.imbalance_splits import label_counts
from nodereg_jax.tables import read_graph

Loader = Callable[[pathlib.Path], Dataset]

REGIMES = {
  "imbalanced": "2 labels against 20",
  "five": "5 labels a class",
  "random": "A random 5%",
  "many": "Many labels",
}
_VALIDATION_SHARE = 0.3


def _benchmark(name: str) -> Loader:
  return lambda folder: load_dataset(name, folder)


def _arrays(name: str) -> Loader:
  def load(folder: pathlib.Path) -> Dataset:
    arrays = np.load(_existing(folder / "arrays" / f"{name}.npz"))
    parts = tuple(arrays[f"attr_{part}"] for part in ("data", "indices", "indptr"))
    features = sp.csr_array(parts, tuple(arrays["attr_shape"]), dtype=np.float32)
    senders, receivers = arrays["edges"].T
    adjacency = undirected(binary_matrix(senders, receivers, (features.shape[0],) * 2))
    return Dataset(name, features, adjacency, arrays["labels"].astype(int))

  return load


def _tables(
  name: str, nodes: str | None, edges: list[str], labels: str | None = None, **reading: Any
) -> Loader:
  def load(folder: pathlib.Path) -> Dataset:
    path = _existing(folder / "tables" / name)
    files = nodes and path / nodes, [path / file for file in edges], labels and path / labels
    return read_graph(*files, Reading(**reading)).dataset

  return load


def _twitch_mature(region: str) -> Loader:
  def load(folder: pathlib.Path) -> Dataset:
    whole = load_dataset("twitch", folder)
    nodes = np.flatnonzero(whole.environments == list(twitch.REGIONS).index(region))
    adjacency = whole.adjacency[nodes][:, nodes]
    return Dataset("twitch", whole.features[nodes], adjacency, whole.labels[nodes])

  return load


def _twitch_partner(region: str) -> Loader:
  """A rare class, from a streamer's age, views and rating."""

  def load(folder: pathlib.Path) -> Dataset:
    path = _existing(folder / "Twitch" / region) / f"musae_{region}"
    nodes = pd.read_csv(f"{path}_target.csv").drop(columns="id")
    return read_graph(nodes, f"{path}_edges.csv", None, Reading("partner", "new_id")).dataset

  return load


def _existing(path: pathlib.Path) -> pathlib.Path:
  if not path.exists():
    raise InputError(f"{path} is missing; docs/datasets.md lists the suite's files.")
  return path


DEVELOPMENT: dict[str, Loader] = {
  **{name: _benchmark(name) for name in ("cora", "citeseer", "pubmed", "computers", "photo")},
  **{name: _arrays(name) for name in ("coauthor_cs", "minesweeper", "squirrel", "blogcatalog")},
  "cora_abstracts": _tables("cora_abstracts", "nodes.csv", ["edges.csv"], label="topic"),
  "bitcoin_otc": _tables("bitcoin_otc", None, ["ratings.csv"], "labels.csv"),
  "aminer": _tables("aminer", "papers.csv", ["paper_author.csv", "paper_reference.csv"]),
  "lastfm": _tables(
    "lastfm_asia", "lastfm_asia_target.csv", ["lastfm_asia_edges.csv"], label="target"
  ),
  "twitch_engb": _twitch_mature("ENGB"),
  "twitch_ptbr": _twitch_mature("PTBR"),
  "twitch_es_partner": _twitch_partner("ES"),
}
# No setting of `auto` may be chosen on these.
HELD_OUT: dict[str, Loader] = {
  "acm": _arrays("acm"),
  "amherst_dorm": _tables("amherst", "nodes.csv", ["edges.csv"], label="dorm"),
  "amherst_year": _tables("amherst", "nodes.csv", ["edges.csv"], label="year"),
  "arxiv_bim": lambda folder: arxiv.bim_subset(arxiv.load_arxiv_structure(folder)),
  "twitch_ru": _twitch_mature("RU"),
  "twitch_fr": _twitch_mature("FR"),
  "twitch_de_partner": _twitch_partner("DE"),
  "arxiv": arxiv.load_arxiv_structure,
}
GRAPHS = DEVELOPMENT | HELD_OUT
_WITH_OFFICIAL_SPLITS = ("minesweeper", "squirrel")


class Draw(NamedTuple):
  """One draw of labels.

  Attributes:
    training: The graph, with the drawn labels alone.
    truth: Every node's class, or -1.
    parts: The nodes to score, under `val` and `test`. None of them was drawn.
  """

  training: Dataset
  truth: np.ndarray
  parts: dict[str, np.ndarray]


def load_graph(name: str, folder: pathlib.Path) -> Dataset:
  """Without a split or environments, and with numbers for classes."""
  plain: dict[str, Any] = dict.fromkeys(["public_split", "environments", "class_names", "rows"])
  return dataclasses.replace(GRAPHS[name](folder), name=name, **plain)


cached_graph = functools.lru_cache(1)(load_graph)


def draw_labels(graph: Dataset, regime: str, seed: int, folder: pathlib.Path) -> Draw:
  """The same 30% of a graph's nodes are its validation part in every draw.

  `many` labels 80% of the nodes, or those outside the test set of an official split, which is then
  scored whole. A class never gives more than half of its nodes to the regimes that count by class.
  """
  truth = graph.labels
  candidates = np.random.default_rng(seed).permutation(np.flatnonzero(truth >= 0))
  is_official = regime == "many" and graph.name in _WITH_OFFICIAL_SPLITS
  if is_official:
    masks = np.load(folder / "arrays" / f"{graph.name}.npz")["test_masks"]
    drawn = np.flatnonzero(~masks[seed % len(masks)])
  elif regime in ("random", "many"):
    drawn = candidates[: round(len(candidates) * (0.05 if regime == "random" else 0.8))]
  else:
    sizes = np.bincount(truth[candidates])
    wanted = label_counts(len(sizes), 0.1) if regime == "imbalanced" else np.full(len(sizes), 5)
    counts = np.minimum(wanted, sizes // 2)
    drawn = np.concatenate([candidates[truth[candidates] == c][:n] for c, n in enumerate(counts)])
  known = np.full(len(truth), -1)
  known[drawn] = truth[drawn]
  rest = np.setdiff1d(candidates, drawn)
  is_val = np.random.default_rng(0).random(len(truth))[rest] < _VALIDATION_SHARE
  parts = {"val": rest[is_val], "test": rest if is_official else rest[~is_val]}
  return Draw(dataclasses.replace(graph, labels=known), truth, parts)
