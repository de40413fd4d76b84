"""Step-imbalanced splits: the last ⌊C/2⌋ classes keep only a share of their 20 labels.

The fixed splits are BIM's, which the NodeReg paper uses, down to Python's shuffle and its seeds.
"""

import random
from typing import NamedTuple

import numpy as np

from nodereg_jax.data import Dataset, Split
from nodereg_jax.errors import InputError

MAJORITY_LABELS = 20


class ImbalancedSplit(NamedTuple):
  """Node indices. `pool` holds the nodes that BIM may pseudo-label."""

  train: np.ndarray
  val: np.ndarray
  test: np.ndarray
  pool: np.ndarray


def label_counts(num_classes: int, ratio: float) -> np.ndarray:
  counts = np.full(num_classes, MAJORITY_LABELS)
  counts[num_classes - num_classes // 2 :] = max(1, round(MAJORITY_LABELS * ratio))
  return counts


def paper_split(dataset: Dataset, ratio: float) -> ImbalancedSplit:
  """The same for every seed."""
  labels, counts = dataset.labels, label_counts(dataset.num_classes, ratio)
  if public := _planetoid_split(dataset):
    rest = _shuffled(np.setdiff1d(np.arange(len(labels)), public.train), random.Random(1024))
    return ImbalancedSplit(_first(public.train, labels, counts), *np.split(rest, [500, 1500]))
  if dataset.name == "arxiv_bim":
    generator = random.Random(1024)
    classes = [_shuffled(np.flatnonzero(labels == c), generator) for c in range(len(counts))]
    slices = (np.split(nodes, [20, 70, 170]) for nodes in classes)
    candidates, val, test, pool = map(np.concatenate, zip(*slices, strict=True))
    return ImbalancedSplit(_first(candidates, labels, counts), val, test, pool)

  sizes = np.bincount(labels)
  if (sizes < counts + 2).any():
    label = int(np.argmax(sizes < counts + 2))
    raise InputError(
      f"Class {label} has {sizes[label]} nodes; the split needs {counts[label] + 2}."
    )
  train = _first(_shuffled(np.arange(len(labels)), random.Random(0)), labels, counts)
  rest = np.setdiff1d(np.arange(len(labels)), train)
  # A class too small for 50 and 100 divides what it has in the same proportion.
  val = _first(rest, labels, np.clip((sizes - counts) // 3, 1, 50))
  rest = np.setdiff1d(rest, val)
  test = _first(rest, labels, np.full(len(counts), 100))
  return ImbalancedSplit(train, val, test, np.setdiff1d(rest, test))


def redrawn_split(dataset: Dataset, ratio: float, seed: int) -> ImbalancedSplit:
  """Public validation and test sets; minorities are drawn per seed from their 20 candidates."""
  labels = dataset.labels
  candidates, val, test = (_planetoid_split(dataset) or paper_split(dataset, 1.0))[:3]
  drawn = np.random.default_rng(seed).permutation(candidates)
  train = np.sort(_first(drawn, labels, label_counts(dataset.num_classes, ratio)))
  pool = np.setdiff1d(np.arange(len(labels)), np.concatenate([train, val, test]))
  return ImbalancedSplit(train, val, test, pool)


def _planetoid_split(dataset: Dataset) -> Split | None:
  """The public split, if it has 20 training labels per class and 1,500 nodes besides."""
  split, size = dataset.public_split, MAJORITY_LABELS * dataset.num_classes
  return split if split and len(split.train) == size <= len(dataset.labels) - 1500 else None


def _first(nodes: np.ndarray, labels: np.ndarray, counts: np.ndarray) -> np.ndarray:
  """The first `counts[c]` nodes of each class c, in their order."""
  positions = [np.flatnonzero(labels[nodes] == c)[:count] for c, count in enumerate(counts)]
  return nodes[np.sort(np.concatenate(positions))]


def _shuffled(nodes: np.ndarray, generator: random.Random) -> np.ndarray:
  order = nodes.tolist()
  generator.shuffle(order)
  return np.array(order, int)
