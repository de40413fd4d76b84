"""A labelled graph on the host."""

import collections
import dataclasses
import enum
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.errors import InputError


class Split(NamedTuple):
  """Node indices."""

  train: np.ndarray
  val: np.ndarray
  test: np.ndarray


class FeatureKind(enum.IntEnum):
  """What a column of features holds. Models store these numbers."""

  NUMBER = 0  # On any scale, NaN where missing.
  BAG = 1  # A word, or one of a column's many categories.
  CATEGORY = 2  # 1 for one of a column's few categories.
  EMBEDDING = 3  # A coordinate of a long vector.
  EDGE_SUMMARY = 4  # A statistic of the node's edges, NaN where it has none.


@dataclasses.dataclass(frozen=True)
class Dataset:
  """A graph with labels: a benchmark as published, or a user's own.

  Attributes:
    name: As `load_dataset` takes it.
    features: `[nodes, width]`, dense or sparse.
    adjacency: `[u, v]` is the weight of the edge from u to v. Self-loops are kept.
    labels: Each node's class, from 0, or -1 if it has none.
    public_split: The split that comes with it, if any.
    environments: Each node's year or region, if any.
    generated: Whether it is synthetic.
    feature_kinds: Each feature's `FeatureKind`. Default: all are numbers.
    feature_names: Each feature's name, if they have any.
    feature_columns: For each feature, the user's column that it comes from. Default: its own name.
    relations: If the edges are of several types, each type's own adjacency matrix, by its name.
    node_kinds: If there are several kinds of node, each node's. Kind 0 is the one with labels.
    ids: What the user calls each node. Default: its position.
    node_names: Each node's name or "", if a table has names beside its ids.
    class_names: What the user calls each class. Default: its number.
    rows: The nodes of kind 0, in the user's order. Default: all nodes.
  """

  name: str
  features: np.ndarray | sp.csr_array
  adjacency: sp.csr_array
  labels: np.ndarray
  public_split: Split | None = None
  environments: np.ndarray | None = None
  generated: bool = False
  _: dataclasses.KW_ONLY
  feature_kinds: np.ndarray | None = None
  feature_names: Sequence[str] | None = None
  feature_columns: Sequence[str] | None = None
  relations: Mapping[str, sp.csr_array] = dataclasses.field(default_factory=dict)
  node_kinds: np.ndarray | None = None
  ids: np.ndarray | None = None
  node_names: np.ndarray | None = None
  class_names: Sequence[Any] | None = None
  rows: np.ndarray | None = None

  @property
  def num_classes(self) -> int:
    return int(self.labels.max()) + 1

  # The optional fields, with their defaults filled in.

  @property
  def column_kinds(self) -> np.ndarray:
    if self.feature_kinds is None:
      return np.full(self.features.shape[1], FeatureKind.NUMBER, np.int8)
    return np.asarray(self.feature_kinds, np.int8)

  @property
  def column_names(self) -> Sequence[str]:
    if self.feature_names is None:
      return [f"feature {index}" for index in range(self.features.shape[1])]
    return self.feature_names

  def features_by_column(self) -> dict[str, np.ndarray]:
    """For each of the user's columns, the indices of its features: a date has seven."""
    indices = collections.defaultdict(list)
    for index, column in enumerate(self.feature_columns or self.column_names):
      indices[column].append(index)
    return {column: np.array(own) for column, own in indices.items()}

  @property
  def kind_of_node(self) -> np.ndarray:
    return np.zeros(len(self.labels), np.int8) if self.node_kinds is None else self.node_kinds

  @property
  def node_ids(self) -> np.ndarray:
    return np.arange(len(self.labels)) if self.ids is None else self.ids

  @property
  def classes(self) -> list[Any]:
    """Their names, as Python's own values and not NumPy's."""
    names = range(self.num_classes) if self.class_names is None else self.class_names
    return [name.item() if isinstance(name, np.generic) else name for name in names]

  @property
  def listed_nodes(self) -> np.ndarray:
    return np.flatnonzero(self.kind_of_node == 0) if self.rows is None else self.rows

  def with_features(self, kept: np.ndarray) -> "Dataset":
    """With only the features under a mask."""
    if kept.all():
      return self
    names, columns = (
      list(itertools.compress(own, kept))
      for own in (self.column_names, self.feature_columns or self.column_names)
    )
    return dataclasses.replace(
      self,
      features=self.features[:, kept],
      feature_kinds=self.column_kinds[kept],
      feature_names=names,
      feature_columns=columns,
    )

  def subgraph(self, nodes: np.ndarray | slice) -> "Dataset":
    """Some nodes and the edges among them, without a split."""
    per_node = ("features", "labels", "environments", "node_kinds", "ids", "node_names")
    cut = {name: value[nodes] for name in per_node if (value := getattr(self, name)) is not None}
    relations = {name: edges[nodes][:, nodes] for name, edges in self.relations.items()}
    edges = {"adjacency": self.adjacency[nodes][:, nodes], "relations": relations}
    return dataclasses.replace(self, **cut, **edges, public_split=None, rows=None)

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
