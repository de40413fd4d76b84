"""Estimates of time and memory from sizes alone, fitted to runs on two CPU cores."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import jax
import numpy as np

from nodereg_jax.adjacency import has_edges
from nodereg_jax.auto.features.spec import FeatureSpec
from nodereg_jax.auto.holdout import fold_count
from nodereg_jax.config import Settings
from nodereg_jax.data import Dataset
from nodereg_jax.data.dataset import FeatureKind

FLOP, GATHERED, STREAMED = 2e-11, 1.5e-9, 2e-9  # Seconds per operation or float.
COMPILE_SECONDS = 3.0
MAX_RELATION_CONTEXT = 1024  # Columns of labels around a node, over all relations.
_ACCELERATOR_GAIN = 50


class Size(NamedTuple):
  """A graph's sizes. `entries` counts each direction of an edge, and `values` stored features.

  `relations` holds the entries of each type of edge, by its name, if there are several types.
  Summaries of a node's edges are not its own features.
  """

  nodes: int
  entries: int
  columns: int
  values: int
  classes: int
  labels: int
  relations: Mapping[str, int] = {}
  has_own_features: bool = True

  @classmethod
  def of(cls, dataset: Dataset, classes: int) -> Self:
    features, labels = dataset.features, int(np.sum(dataset.labels >= 0))
    nodes, columns = features.shape[0], int(np.clip(features.shape[1], 32, 256))
    sides = 2 if _is_listed_one_way(dataset) else 1
    relations = {name: sides * edges.nnz for name, edges in dataset.relations.items()}
    relations = relations if len(relations) > 1 else {}
    has_own = bool(features.size and np.any(dataset.column_kinds != FeatureKind.EDGE_SUMMARY))
    entries = sides * dataset.adjacency.nnz * has_edges(dataset.adjacency)
    return cls(nodes, entries, columns, features.size, classes, labels, relations, has_own)

  def along(self, relation: str | None) -> Self:
    """With one type of edge alone. However few those are, every node has a loop."""
    return self._replace(entries=self.relations[relation] + self.nodes) if relation else self

  @property
  def is_large(self) -> bool:
    """Whether experts that gain little are too dear."""
    return self.entries > 2_000_000

  @property
  def is_dense(self) -> bool:
    """Whether a step or two reach most nodes."""
    return self.entries > 100 * self.nodes

  @property
  def separate_relations(self) -> int:
    """Those with positions or smoothed features of their own."""
    return len(self.relations) if len(self.relations) <= FeatureSpec.max_separate_relations else 0

  @property
  def trainings(self) -> int:
    """Of an expert that stays: every fold, and once on all the labels."""
    return fold_count(self.labels) + 1


def host_bytes(size: Size, lean: bool) -> int:
  """Beyond the input, without any network that trains on the whole graph."""
  node, per_class, entry, value = (1000, 30, 32, 8) if lean else (9000, 120, 200, 24)
  values = max(size.values, size.nodes * size.columns * lean)  # Bags become dense components.
  plain = size.nodes * (node + size.classes * per_class) + size.entries * entry + values * value
  if not size.relations:
    return plain
  node = len(size.relations) * (24 + 12 * size.classes)
  if not lean:
    context = min(5 * size.classes * len(size.relations), MAX_RELATION_CONTEXT)
    node += 12 * (context + FeatureSpec.relation_width * size.has_own_features)
    node += 1000 * size.separate_relations
  return plain + size.nodes * node + 40 * sum(size.relations.values())


def full_batch_bytes(size: Size, settings: Settings) -> int:
  """On the device."""
  entry = 100 + 50 * settings.heads * (settings.backbone == "gat")
  width = 3 * size.columns + 5 * settings.hidden * (settings.layers - 1) + 8 * size.classes
  return size.entries * entry + 4 * size.nodes * width


def fixed_seconds(size: Size, lean: bool) -> float:
  """Features, the blend, the suspects and the report."""
  node, entry = (20e-6, 0.4e-6) if lean else (40e-6, 1.5e-6)
  node += 0 if lean else 15e-6 * size.separate_relations + 2e-6 * len(size.relations)
  entries = size.entries + sum(size.relations.values()) / 2
  return 3 + size.nodes * (node + size.classes * 0.5e-6) + entries * entry + size.values * 1e-7


def product_seconds(size: Size, width: int) -> float:
  """One product of the adjacency matrix, on the host."""
  return (size.entries + 2 * size.nodes) * (width + 4) * GATHERED / 2


def mlp_training_nodes(nodes: int, classes: int) -> int:
  """The nodes that a self-training MLP trains on. An epoch's cost grows with nodes × classes."""
  most = int(np.clip(1_250_000 // classes, 12_000, 25_000))
  return nodes if nodes <= most else most * 2 // 3


def epoch_seconds(size: Size, settings: Settings) -> float:
  if settings.batch_size:
    reads = 1 if settings.backbone == "mlp" else 1 + settings.fanout
    inner = size.labels * reads ** (settings.layers - 1)
    projected = inner * reads if settings.backbone == "gat" else inner
    gathered = inner * reads * size.columns * (GATHERED + STREAMED)
    seconds = gathered + pass_seconds(size._replace(nodes=projected, entries=0), settings)
  elif settings.backbone == "mlp":
    nodes = mlp_training_nodes(size.nodes, size.classes)
    entries = int(size.entries * (nodes / size.nodes) ** 2)
    seconds = pass_seconds(size._replace(nodes=nodes, entries=entries), settings)
  else:
    seconds = pass_seconds(size, settings) / (jax.device_count() if settings.shard_graph else 1)
  return seconds if jax.default_backend() == "cpu" else seconds / _ACCELERATOR_GAIN


def pass_seconds(size: Size, settings: Settings) -> float:
  """One training step on every node."""
  hidden_layers = settings.layers - 1 + settings.linear_head
  widths = np.array([size.columns, *[settings.hidden] * hidden_layers, size.classes])
  dense = 5 * widths[:-1] @ widths[1:] * (2 if settings.backbone == "sage" else 1) * FLOP
  gathered = {"mlp": size.classes, "gat": 3 * widths[1:].sum()}.get(
    settings.backbone, widths[1:].sum()
  )
  streamed = widths.sum() + (settings.normalization != "none") * 3 * widths[1:-1].sum()
  return float(size.nodes * (dense + streamed * STREAMED) + size.entries * gathered * GATHERED)


def _is_listed_one_way(dataset: Dataset) -> bool:
  """Whether most of a sample of the edges lack their reverse."""
  adjacency = dataset.adjacency
  drawn = np.arange(0, adjacency.nnz, adjacency.nnz // 500 + 1)
  senders = np.searchsorted(adjacency.indptr, drawn, "right") - 1
  return bool(len(drawn) and np.mean(adjacency[adjacency.indices[drawn], senders] == 0) > 0.5)
