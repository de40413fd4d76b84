"""Graphs of different kinds, each with the labels that a user might have."""

import dataclasses
import pathlib
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected, without_self_loops
from nodereg_jax.data import Dataset, load_dataset
from nodereg_jax.data.dataset import binary_matrix
from nodereg_jax.errors import InputError


def block_graph(
  seed: int,
  *,
  nodes: int = 4000,
  classes: int = 5,
  width: int = 24,
  signal: float = 1.5,
  degree: int = 8,
  homophily: float = 0.05,
) -> Dataset:
  """Gaussian features. An edge stays in its class, goes to the next one, or (25%) goes anywhere."""
  rng = np.random.default_rng(seed)
  labels = rng.choice(classes, nodes, p=rng.dirichlet(np.full(classes, 8.0)))
  senders = rng.integers(nodes, size=nodes * degree // 2)
  draw = rng.random(len(senders))
  wanted = (labels[senders] + (draw >= homophily)) % classes
  members, sizes = np.argsort(labels), np.bincount(labels)
  receivers = members[(np.cumsum(sizes) - sizes)[wanted] + rng.integers(sizes[wanted])]
  receivers = np.where(draw > 0.75, rng.integers(nodes, size=len(senders)), receivers)
  centers = signal * rng.normal(size=(classes, width)) / max(width, 1) ** 0.5
  return _generated(centers[labels] + rng.normal(size=(nodes, width)), senders, receivers, labels)


def counting_graph(seed: int, nodes: int = 4000) -> Dataset:
  """The class is how many neighbours carry a flag: under two, two or three, or more."""
  rng = np.random.default_rng(seed)
  features = np.hstack([rng.random((nodes, 1)) < 0.3, rng.normal(size=(nodes, 7))])
  senders, receivers = rng.integers(nodes, size=(2, 4 * nodes))
  graph = _generated(features, senders, receivers, np.zeros(nodes))
  return dataclasses.replace(graph, labels=np.digitize(graph.adjacency @ features[:, 0], [2, 4]))


def rule_graph(seed: int, nodes: int = 4000) -> Dataset:
  """Thresholds on three of twenty skewed columns decide the class. The edges are random."""
  rng = np.random.default_rng(seed)
  x = rng.normal(size=(nodes, 20))
  labels = ((x[:, 0] > 0.3) ^ (x[:, 1] > -0.4)) * (1 + (x[:, 2] > 0.5))
  labels = np.where(rng.random(nodes) < 0.05, rng.integers(3, size=nodes), labels)
  senders, receivers = rng.integers(nodes, size=(2, 3 * nodes))
  return _generated(np.exp(x), senders, receivers, labels)


def _generated(
  features: np.ndarray, senders: np.ndarray, receivers: np.ndarray, labels: np.ndarray
) -> Dataset:
  adjacency = without_self_loops(undirected(binary_matrix(senders, receivers, (len(labels),) * 2)))
  return Dataset("generated", features.astype(np.float32), adjacency, labels, generated=True)


def _twitch_region(data_dir: str | None, index: int) -> Dataset:
  twitch = load_dataset("twitch", data_dir)
  nodes = np.flatnonzero(twitch.environments == index)
  return Dataset(
    "twitch", twitch.features[nodes], twitch.adjacency[nodes][:, nodes], twitch.labels[nodes]
  )


def _lastfm(data_dir: str | None) -> Dataset:
  folder = pathlib.Path(data_dir or ".") / "tables/lastfm_asia"
  if not folder.is_dir():
    raise InputError(f"Unpack https://snap.stanford.edu/data/lastfm_asia.zip into {folder}.")
  edges, targets = (
    np.loadtxt(folder / f"lastfm_asia_{n}.csv", int, delimiter=",", skiprows=1)
    for n in ("edges", "target")
  )
  return _generated(np.zeros((len(targets), 0)), edges[:, 0], edges[:, 1], targets[:, 1])


def _without_features(dataset: Dataset) -> Dataset:
  return dataclasses.replace(dataset, features=sp.csr_array((len(dataset.labels), 0)))


# The graph from a data folder and a seed, and the share of its nodes that are labelled.
Case = tuple[Callable[[str | None, int], Dataset], float]

DEVELOPMENT: dict[str, Case] = {
  "cora": (lambda folder, seed: load_dataset("cora", folder), 0.05),
  "cora_half": (lambda folder, seed: load_dataset("cora", folder), 0.5),
  "cora_no_features": (lambda folder, seed: _without_features(load_dataset("cora", folder)), 0.1),
  "blocks": (lambda folder, seed: block_graph(seed), 0.1),
  "blocks_no_features": (lambda folder, seed: block_graph(seed, width=0), 0.1),
  "counting": (lambda folder, seed: counting_graph(seed), 0.2),
  "rules": (lambda folder, seed: rule_graph(seed), 0.3),
}

CHECK: dict[str, Case] = {
  "photo": (lambda folder, seed: load_dataset("photo", folder), 0.03),
  "twitch_engb": (lambda folder, seed: _twitch_region(folder, 5), 0.2),
  "twitch_ptbr": (lambda folder, seed: _twitch_region(folder, 1), 0.5),
  "lastfm": (lambda folder, seed: _lastfm(folder), 0.05),
  "lastfm_half": (lambda folder, seed: _lastfm(folder), 0.5),
  "heterophilous": (
    lambda folder, seed: block_graph(seed + 100, classes=8, width=100, signal=2, degree=14),
    0.05,
  ),
  "heterophilous_no_features": (
    lambda folder, seed: block_graph(seed + 100, classes=3, width=0, degree=12, homophily=0),
    0.03,
  ),
}
