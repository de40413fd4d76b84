"""A graph's blocks of features, each computed when an expert first asks for it."""

import copy
import dataclasses
import functools
from collections.abc import Callable, Sequence

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import product
from nodereg_jax.auto.features import blocks, structure
from nodereg_jax.auto.features.columns import dense_columns
from nodereg_jax.auto.features.edges import ALL, Edges, Nodes
from nodereg_jax.auto.features.spec import FeatureSpec
from nodereg_jax.auto.features.transforms import (
  BlockScaling,
  Matrix,
  QuantileRamps,
  RobustScaling,
  Transforms,
)
from nodereg_jax.auto.training_graph import KnownNodes
from nodereg_jax.data.dataset import Dataset, FeatureKind

LABEL_BLOCKS = ("labels", "relation_labels")
EDGE_FREE_BLOCKS = {"own", "bins", "numbers", "columns", "alone"}
SMOOTHED_BLOCKS = {"nearby", "similar", "propagated"}
_STRUCTURAL_BLOCKS = {"roles", "role_bins", "positions"}  # These read no features.
_MAX_COLUMNS = 1000
_Builders = dict[tuple[str, str | None], Callable[[], np.ndarray]]  # By block and relation.


class GraphFeatures:
  """The blocks, each `[nodes, width]`. One that does not apply to the graph is absent.

  | Block | Holds |
  |---|---|
  | `own`, `bins` | A node's features, and ramps across the quantiles of its numbers |
  | `numbers` | Those alone, where there are many categories or an embedding too |
  | `columns` | The numbers and categories one by one, where `own` has their components |
  | `neighbors`, `neighbor_bins` | The neighbours' means, and for few columns their sums |
  | Each of `spec.diffusions` | The features, smoothed |
  | `roles`, `role_bins` | Degrees and clustering |
  | `positions` | A spectral embedding, where there are few columns |
  | `summaries`, `summary_bins` | Statistics of a node's edges |
  | `relations` | Degrees and the neighbours' means in each relation |
  | `labels`, `relation_labels` | The classes around a node, over all edges or in each relation |

  Attributes:
    dataset: With float32 features, after any correction for shift.
    spec: How the blocks are made.
    num_classes: Those of the model.
    relations: Each type's edges, if there are several types.
  """

  def __init__(
    self,
    dataset: Dataset,
    spec: FeatureSpec,
    transforms: Transforms,
    num_classes: int,
    known: KnownNodes | None = None,
  ) -> None:
    """When predicting, `known` holds the training nodes' positions."""
    self.dataset, self.spec, self.num_classes = dataset, spec, num_classes
    self._transforms, self._known = transforms, known
    self._edges = Edges(dataset.adjacency, spec, transforms)
    self.relations = {
      name: Edges(dataset.relations[name], spec, transforms, f"relations.{index}.weight")
      for index, name in enumerate(spec.relations if len(spec.relations) > 1 else ())
    }
    self._built: dict[tuple[str, str | None], np.ndarray] = {}

  def with_features(self, features: Matrix) -> "GraphFeatures":
    """The same graph with other values, under the transforms as they have been fitted."""
    other = copy.copy(self)
    other.dataset = dataclasses.replace(self.dataset, features=features)
    other._transforms = Transforms(self._transforms.statistics)
    other._built = self._structural_blocks(ALL)
    for name in ("_parts", "_summaries"):
      vars(other).pop(name, None)
    return other

  def subgraph(self, nodes: np.ndarray) -> "GraphFeatures":
    """Its nodes keep the roles and positions that have been built in the whole graph."""
    return self.rebuilt(self.dataset.subgraph(nodes), nodes)

  def rebuilt(self, dataset: Dataset, originals: np.ndarray) -> "GraphFeatures":
    """Another graph, whose nodes take the roles and positions of their `originals` in this one."""
    transforms = Transforms(self._transforms.statistics)
    other = GraphFeatures(dataset, self.spec, transforms, self.num_classes)
    other._built = self._structural_blocks(originals)
    return other

  def without_edges(self, nodes: np.ndarray) -> "GraphFeatures":
    """Some nodes, each on its own."""
    none = sp.csr_array((len(nodes), len(nodes)), dtype=np.float32)
    relations = dict.fromkeys(self.dataset.relations, none)
    dataset = dataclasses.replace(self.dataset.subgraph(nodes), adjacency=none, relations=relations)
    return GraphFeatures(
      dataset, self.spec, Transforms(self._transforms.statistics), self.num_classes
    )

  def edges(self, relation: str | None = None) -> Edges:
    return self._edges if relation is None else self.relations[relation]

  def available(self, *names: str, relation: str | None = None) -> tuple[str, ...]:
    """Those of the blocks that apply to this graph."""
    builders = self._builders()
    return tuple(name for name in names if (name, relation) in builders)

  def block(self, name: str, relation: str | None = None) -> np.ndarray:
    if (name, relation) not in self._built:
      self._built[name, relation] = self._builders()[name, relation]()
    return self._built[name, relation]

  def inputs(
    self, names: Sequence[str], labels: np.ndarray, nodes: Nodes = ALL, relation: str | None = None
  ) -> list[np.ndarray]:
    """Some nodes' rows of some blocks. Those in `LABEL_BLOCKS` are made from `labels`."""
    found = []
    for name in names:
      if name in LABEL_BLOCKS:
        sources = [self.edges(relation)] if name == "labels" else self.relations.values()
        found += [edges.label_context(self.one_hot(labels), nodes) for edges in sources]
      else:
        found.append(self.block(name, relation)[nodes])
    return found

  def one_hot(self, labels: np.ndarray) -> np.ndarray:
    """An unlabelled node gets zeros."""
    return (labels[:, None] == np.arange(self.num_classes)).astype(np.float32)

  def columns(self, *kinds: FeatureKind) -> int:
    return int(np.isin(self.spec.kinds, kinds).sum())

  @property
  def words(self) -> sp.csr_array:
    """The bag's weighted columns. There must be one."""
    return self._parts["bags"].words

  @property
  def is_narrow(self) -> bool:
    """Whether there are too few columns to locate a node, so that the structure has to."""
    own = len(self.spec.kinds) - self.columns(FeatureKind.EDGE_SUMMARY)
    return own <= self.spec.narrow_width and not self.spec.lean

  @property
  def stored_positions(self) -> np.ndarray:
    """Before scaling, in the whole graph and each separate relation. Empty if none was used."""
    is_used = any(name == "positions" for name, _ in self._built)
    return np.hstack(self._positions) if is_used else np.zeros((len(self.dataset.labels), 0))

  def _structural_blocks(self, nodes: Nodes) -> dict[tuple[str, str | None], np.ndarray]:
    return {key: x[nodes] for key, x in self._built.items() if key[0] in _STRUCTURAL_BLOCKS}

  def _builders(self) -> _Builders:
    """Made anew for each call, since closures kept on `self` would delay freeing the blocks."""
    builders: _Builders = {(name, None): own for name, own in self._overall_builders().items()}
    for index, relation in enumerate(self._separate_relations):
      if self.is_narrow:
        builders["positions", relation] = functools.partial(self._scaled_positions, index + 1)
      else:
        builders["nearby", relation] = functools.partial(self._smoothed, "nearby", index)
    return builders

  def _overall_builders(self) -> dict[str, Callable[[], np.ndarray]]:
    spec, transforms = self.spec, self._transforms
    summaries, numbers = self.columns(FeatureKind.EDGE_SUMMARY), self.columns(FeatureKind.NUMBER)
    has_own, has_few_numbers = len(spec.kinds) > summaries, 0 < numbers <= spec.narrow_width
    builders: dict[str, Callable[[], np.ndarray]] = {}
    if has_own:
      builders["own"] = lambda: blocks.side_by_side([p.scaled for p in self._parts.values()])
    if not (spec.lean and has_own):
      builders["roles"] = lambda: self._roles(with_ramps=not has_own)
    if summaries:
      builders["summaries"] = lambda: self._scaled("summaries", self._summaries)
    if spec.lean:
      return builders

    if has_own:
      builders |= {name: functools.partial(self._smoothed, name) for name in spec.diffusions}
      builders["neighbors"] = lambda: blocks.neighbor_block(
        self._parts, self._edges, transforms, with_sums=has_few_numbers
      )
      builders["role_bins"] = lambda: self._ramps("role_bins", self.block("roles"))
    if has_few_numbers:
      builders["bins"] = lambda: self._ramps("bins", self._parts["numbers"].scaled)
      builders["neighbor_bins"] = lambda: self._scaled(
        "neighbor_bins", product(self._edges.mean, self.block("bins"))
      )
    if numbers and self.columns(FeatureKind.CATEGORY, FeatureKind.EMBEDDING, FeatureKind.BAG):
      builders["numbers"] = lambda: self._parts["numbers"].scaled
    if spec.smoothed_width < numbers <= _MAX_COLUMNS:
      builders["columns"] = self._columns
    if 0 < summaries <= 2 * spec.narrow_width:
      builders["summary_bins"] = lambda: self._ramps("summary_bins", self._summaries)
    if self.is_narrow:
      builders["positions"] = lambda: self._scaled_positions(0)
    if self.relations:
      builders["relations"] = lambda: blocks.relation_block(
        self._parts, list(self.relations.values()), spec, transforms
      )
    return builders

  @property
  def _separate_relations(self) -> list[str]:
    is_affordable = len(self.relations) <= self.spec.max_separate_relations and not self.spec.lean
    return list(self.relations) if is_affordable else []

  @functools.cached_property
  def _parts(self) -> dict[str, blocks.Part]:
    return blocks.own_parts(self.dataset.features, self.spec, self._transforms)

  @functools.cached_property
  def _summaries(self) -> np.ndarray:
    chosen = np.array(self.spec.kinds) == FeatureKind.EDGE_SUMMARY
    x = dense_columns(self.dataset.features, chosen)
    return self._transforms.apply(RobustScaling, "summaries", x)

  @functools.cached_property
  def _positions(self) -> list[np.ndarray]:
    graphs = [self.edges(name).undirected for name in (None, *self._separate_relations)]
    if self._known is None:
      return [structure.positions(graph) for graph in graphs]
    pairs = zip(graphs, np.hsplit(self._known.positions, len(graphs)), strict=True)
    return [structure.extended_positions(graph, own, self._known.is_known) for graph, own in pairs]

  def _columns(self) -> np.ndarray:
    chosen = np.isin(self.spec.kinds, (FeatureKind.NUMBER, FeatureKind.CATEGORY))
    x = dense_columns(self.dataset.features, chosen)
    return self._transforms.apply(RobustScaling, "columns", x)

  def _scaled_positions(self, index: int) -> np.ndarray:
    name = f"relations.{index - 1}.positions" if index else "positions"
    return self._scaled(name, self._positions[index])

  def _smoothed(self, name: str, relation_index: int | None = None) -> np.ndarray:
    diffusion, edges = self.spec.diffusions[name], self._edges
    if relation_index is not None:
      name = f"relations.{relation_index}.{name}"
      edges = self.relations[self.spec.relations[relation_index]]
    return blocks.smoothed_block(name, diffusion, self._parts, edges, self.spec, self._transforms)

  def _roles(self, *, with_ramps: bool) -> np.ndarray:
    x = structure.roles(self._edges.adjacency, self._edges.undirected, thorough=self.is_narrow)
    x = self._transforms.apply(RobustScaling, "roles", x)
    if with_ramps:
      x = np.hstack([x, self._transforms.apply(QuantileRamps, "roles", x)])
    return self._scaled("roles", x)

  def _ramps(self, name: str, x: np.ndarray) -> np.ndarray:
    return self._scaled(name, self._transforms.apply(QuantileRamps, name, x))

  def _scaled(self, name: str, x: np.ndarray) -> np.ndarray:
    return self._transforms.apply(BlockScaling, name, x)
