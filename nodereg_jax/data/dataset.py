"""A labelled graph on the host."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.errors import InputError


class Split(NamedTuple):
  """Node indices."""

  train: np.ndarray
  val: np.ndarray
  test: np.ndarray


@dataclasses.dataclass(frozen=True)
class Dataset:
  """A benchmark graph as published.

  Attributes:
    name: As `load_dataset` takes it.
    features: `[nodes, width]`, dense or sparse.
    adjacency: `[u, v]` is 1 for an edge from u to v. Self-loops of the raw files are kept.
    labels: Each node's class, from 0.
    public_split: The split that its publishers give, if any.
    environments: Each node's year or region, if any.
    generated: Whether it is synthetic.
  """

  name: str
  features: np.ndarray | sp.csr_array
  adjacency: sp.csr_array
  labels: np.ndarray
  public_split: Split | None = None
  environments: np.ndarray | None = None
  generated: bool = False

  @property
  def num_classes(self) -> int:
    return int(self.labels.max()) + 1

  def facts(self) -> dict[str, Any]:
    """Its sizes, as plain values."""
    nodes, features = self.features.shape
    return {
      "generated": self.generated,
      "nodes": nodes,
      "edges": self.adjacency.nnz,
      "features": features,
    }


def binary_matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sp.csr_array:
  """1 at each of the positions, however often it is listed."""
  return sp.csr_array((np.ones(len(rows), bool), (rows, columns)), shape).astype(np.float32)


def rows_summing_to_one(features: np.ndarray | sp.csr_array) -> np.ndarray | sp.csr_array:
  """Scales counts. Signed features, such as arXiv's embeddings, stay as they are."""
  if features.min() < 0:
    return features
  sums = features.sum(axis=1)
  return sp.diags_array(1 / np.where(sums > 0, sums, 1)) @ features


def check_counts(source: object, **counts: tuple[object, object]) -> None:
  """Compares (found, published) pairs, for files without a known checksum."""
  for name, (found, published) in counts.items():
    if found != published:
      raise InputError(
        f"{source} has {found} {name.replace('_', ' ')}, but {published} are published. "
        "The files are damaged or of another version; fetch them again."
      )
