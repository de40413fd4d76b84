"""A dataset as six environments, three to train on and three that are shifted, and its splits."""

import dataclasses

import numpy as np
import scipy.sparse as sp

from nodereg_jax.data import Dataset
from nodereg_jax.data.dataset import rows_summing_to_one
from nodereg_jax.data.spurious import COPIES, spurious_copies
from nodereg_jax.errors import InputError

SEEN = 3  # The environments that have training labels.
_ARXIV_FIRST_YEARS = (2010, 2012, 2014, 2016, 2018)


def shifted(
  dataset: Dataset, protocol: str, spurious: str, seed: int
) -> tuple[Dataset, dict[str, np.ndarray]]:
  """The dataset with its nodes in the order of their environments, and the nodes of each set."""
  data_rng, split_rng = np.random.default_rng(seed).spawn(2)
  is_copied = dataset.environments is None
  if is_copied:
    data = spurious_copies(dataset, spurious, data_rng)
  elif spurious != "offset":
    raise InputError(f"{dataset.name} has real environments, and no spurious columns to change.")
  else:
    data = _in_six_environments(dataset)
  assert data.environments is not None
  is_seen = data.environments < SEEN
  originals = np.arange(len(data.labels)) % len(dataset.labels)
  if is_copied and protocol == "strict":
    parts = np.tile(_parts(len(dataset.labels), split_rng), COPIES)
  else:
    parts = np.pad(_parts(is_seen.sum(), split_rng), (0, int(np.sum(~is_seen))), constant_values=2)
  is_shifted = ~is_seen & (parts == 2)
  masks = {name: is_seen & (parts == part) for part, name in enumerate(("train", "val", "test"))}
  masks["ood"] = is_shifted
  masks |= {
    f"ood_{i + 1}": is_shifted & (data.environments == SEEN + i) for i in range(COPIES - SEEN)
  }
  if is_copied and protocol == "paper":
    masks["ood_unseen"] = is_shifted & ~np.isin(originals, originals[masks["train"]])
  return data, {name: np.flatnonzero(mask) for name, mask in masks.items() if mask.any()}


def _parts(size: int, rng: np.random.Generator) -> np.ndarray:
  """0 for half of the nodes, 1 for a quarter and 2 for the rest, at random."""
  return np.digitize(rng.permutation(size), [size // 2, 3 * size // 4])


def _in_six_environments(dataset: Dataset) -> Dataset:
  assert dataset.environments is not None
  adjacency, environments = dataset.adjacency, dataset.environments
  if dataset.name == "arxiv":  # Every method reads the papers that a paper cites.
    adjacency, environments = adjacency.T.tocsr(), np.digitize(environments, _ARXIV_FIRST_YEARS)
  elif dataset.name == "twitch":
    adjacency = sp.csr_array(adjacency.maximum(sp.eye_array(len(environments), dtype=np.float32)))
  names, environments = np.unique(environments, return_inverse=True)
  if len(names) != COPIES:
    raise InputError(f"The shift scenario needs {COPIES} environments, not {len(names)}.")
  order = np.argsort(environments, kind="stable")
  return dataclasses.replace(
    dataset,
    features=rows_summing_to_one(dataset.features)[order],
    adjacency=adjacency[order][:, order],
    labels=dataset.labels[order],
    environments=environments[order],
    public_split=None,
  )
