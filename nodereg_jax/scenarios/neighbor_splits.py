"""The splits of the NC-GNN paper, and labels made wrong on purpose."""

import numpy as np

from nodereg_jax.data import Dataset, Split
from nodereg_jax.errors import InputError

_TRAIN, _VAL = 20, 30  # Per class.


def inconsistent_nodes(dataset: Dataset) -> np.ndarray:
  """Whether each node has a neighbour of another class."""
  ends = np.array(dataset.adjacency.nonzero())
  differs = dataset.labels[ends[0]] != dataset.labels[ends[1]]
  return np.bincount(ends[:, differs].ravel(), minlength=len(dataset.labels)) > 0


def labelled_nodes(dataset: Dataset) -> np.ndarray:
  """All but Citeseer's placeholders, which have no features and whose class 0 means nothing."""
  is_placeholder = (dataset.features.sum(axis=1) == 0) & (dataset.name == "citeseer")
  return np.flatnonzero(~is_placeholder)


def make_split(dataset: Dataset, inconsistent: float | None, rng: np.random.Generator) -> Split:
  """The public split, or else 20 and 30 nodes of each class and the rest.

  Args:
    dataset: The graph.
    inconsistent: Draws the training nodes anew, with this share of each class's inconsistent.
    rng: Draws what is not public.
  """
  labels, everyone = dataset.labels, np.arange(len(dataset.labels))

  def draw(nodes: np.ndarray, count: int, kind: str = "") -> np.ndarray:
    members = [nodes[labels[nodes] == label] for label in range(dataset.num_classes)]
    for label, own in enumerate(members):
      if len(own) < count:
        raise InputError(f"Class {label} has {len(own)} {kind}nodes left; the split needs {count}.")
    return np.concatenate([rng.permutation(own)[:count] for own in members])

  split = dataset.public_split
  if split is None:
    train = draw(everyone, _TRAIN)
    val = draw(np.setdiff1d(everyone, train), _VAL)
    split = Split(train, val, np.setdiff1d(everyone, np.append(train, val)))
  if inconsistent is None:
    return split
  free = np.setdiff1d(
    labelled_nodes(dataset), np.append(split.val, split.test if dataset.public_split else [])
  )
  count, is_inconsistent = round(_TRAIN * inconsistent), inconsistent_nodes(dataset)[free]
  train = np.append(
    draw(free[is_inconsistent], count, "inconsistent "),
    draw(free[~is_inconsistent], _TRAIN - count, "consistent "),
  )
  return Split(train, split.val, np.setdiff1d(split.test, train))


def flipped(
  classes: np.ndarray, share: float, num_classes: int, rng: np.random.Generator
) -> np.ndarray:
  """A copy in which that share of the labels is another class, each equally likely."""
  chosen = rng.permutation(len(classes))[: round(share * len(classes))]
  wrong = classes.copy()
  wrong[chosen] = (classes[chosen] + rng.integers(1, num_classes, len(chosen))) % num_classes
  return wrong
