"""Estimates of `fit`'s time and memory from sizes alone, fitted to runs on two CPU cores."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import jax
import numpy as np

from nodereg_jax.classifier.validation import fold_counts
from nodereg_jax.config import Settings
from nodereg_jax.data import Dataset
from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.methods.auto import Expert
from nodereg_jax.methods.auto.blocks import RELATION_WIDTH
from nodereg_jax.methods.auto.experts import self_training_size
from nodereg_jax.methods.auto.views import MAX_RELATION_CONTEXT, MAX_SELF_TRAINED_RELATIONS

_FLOP, _GATHERED, _STREAMED = 2e-11, 1.5e-9, 2e-9  # Seconds per operation or float.
_COMPILE_SECONDS, _ACCELERATOR_GAIN = 3.0, 50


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
    relations = {name: edges.nnz for name, edges in dataset.relations.items()}
    relations = relations if len(relations) > 1 else {}
    has_own = bool(features.size and np.any(dataset.column_kinds != FeatureKind.EDGE_SUMMARY))
    entries = dataset.adjacency.nnz
    return cls(nodes, entries, columns, features.size, classes, labels, relations, has_own)

  @property
  def relation_context(self) -> int:
    """At most this many columns hold the labels around a node in each relation."""
    return min(5 * self.classes * len(self.relations), MAX_RELATION_CONTEXT)

  @property
  def self_trained_relations(self) -> int:
    """Those with positions or smoothed features of their own."""
    return len(self.relations) if len(self.relations) <= MAX_SELF_TRAINED_RELATIONS else 0

  @property
  def trainings(self) -> int:
    """Of each expert: every fold, and once on all the labels."""
    return int(np.prod(fold_counts(self.labels))) + 1


def host_bytes(size: Size, lean: bool) -> int:
  """Beyond the input, without any network that trains on the whole graph."""
  node, per_class, entry, value = (1000, 30, 32, 8) if lean else (9000, 120, 200, 24)
  values = max(size.values, size.nodes * size.columns * lean)  # Bags become dense components.
  plain = size.nodes * (node + size.classes * per_class) + size.entries * entry + values * value
  if not size.relations:
    return plain
  # Each relation has its matrices and an expert's evidence; blocks are copied to be side by side.
  node = len(size.relations) * (24 + 12 * size.classes)
  if not lean:
    node += 12 * (size.relation_context + RELATION_WIDTH * size.has_own_features)
    node += 1000 * size.self_trained_relations
  return plain + size.nodes * node + 40 * sum(size.relations.values())


def full_batch_bytes(size: Size, settings: Settings) -> int:
  """On the device."""
  entry = 100 + 50 * settings.heads * (settings.backbone == "gat")
  width = 3 * size.columns + 5 * settings.hidden * (settings.layers - 1) + 8 * size.classes
  return size.entries * entry + 4 * size.nodes * width


def fixed_seconds(size: Size, lean: bool) -> float:
  """Features, the blend, the suspects and the report."""
  node, entry = (20e-6, 0.4e-6) if lean else (60e-6, 3e-6)
  node += 0 if lean else 15e-6 * size.self_trained_relations + 2e-6 * len(size.relations)
  entries = size.entries + sum(size.relations.values()) / 2
  return 3 + size.nodes * (node + size.classes * 0.5e-6) + entries * entry + size.values * 1e-7


def expert_seconds(size: Size, expert: Expert) -> float:
  """All its trainings, and applying each."""
  if expert.relation is not None:  # However few its edges, every node has a loop.
    size = size._replace(entries=size.relations[expert.relation] + size.nodes)
  if expert.kind == "spread":
    return size.trainings * size.entries * size.classes * expert.options["steps"] * _GATHERED
  if expert.kind == "trees":
    return size.trainings * (0.3 + min(size.labels, 30_000) * size.classes * 2e-5)
  settings = expert.build()[1]
  if expert.kind == "rows":
    entries = size.entries * ("labels" in expert.blocks)
    if "relation_labels" in expert.blocks:
      entries += sum(size.relations.values()) + size.nodes * len(size.relations)
    context = entries * (size.classes + 40) * _GATHERED
    # All networks on rows are padded to one width.
    columns = 4 * size.columns + size.relation_context + RELATION_WIDTH * bool(size.relations)
    wide = size._replace(columns=columns, entries=0)
    each = context + settings.epochs * _pass_seconds(wide._replace(nodes=256), settings)
    return _COMPILE_SECONDS + size.trainings * (each + _pass_seconds(wide, settings))
  fixed = size.entries * 1e-7 + _pass_seconds(size, settings)
  return _COMPILE_SECONDS + size.trainings * (
    fixed + settings.epochs * epoch_seconds(size, settings)
  )


def epoch_seconds(size: Size, settings: Settings) -> float:
  if settings.batch_size:
    reads = 1 if settings.backbone == "mlp" else 1 + settings.fanout
    inner = size.labels * reads ** (settings.layers - 1)
    projected = inner * reads if settings.backbone == "gat" else inner
    gathered = inner * reads * size.columns * (_GATHERED + _STREAMED)
    seconds = gathered + _pass_seconds(size._replace(nodes=projected, entries=0), settings)
  elif settings.backbone == "mlp":
    nodes = self_training_size(size.nodes, size.classes)
    entries = min(int(size.entries * (nodes / size.nodes) ** 2), 64 * nodes)
    seconds = _pass_seconds(size._replace(nodes=nodes, entries=entries), settings)
  else:
    seconds = _pass_seconds(size, settings) / (jax.device_count() if settings.shard_graph else 1)
  return seconds if jax.default_backend() == "cpu" else seconds / _ACCELERATOR_GAIN


def _pass_seconds(size: Size, settings: Settings) -> float:
  """One training step on every node."""
  widths = np.array([size.columns, *[settings.hidden] * (settings.layers - 1), size.classes])
  dense = 5 * widths[:-1] @ widths[1:] * (2 if settings.backbone == "sage" else 1) * _FLOP
  gathered = {"mlp": size.classes, "gat": 3 * widths[1:].sum()}.get(
    settings.backbone, widths[1:].sum()
  )
  return float(
    size.nodes * (dense + widths.sum() * _STREAMED) + size.entries * gathered * _GATHERED
  )
