"""Estimates of `fit`'s time and memory from sizes alone, fitted to runs on two CPU cores."""

from typing import NamedTuple, Self

import jax
import numpy as np

from nodereg_jax.classifier.validation import fold_counts
from nodereg_jax.config import Settings
from nodereg_jax.data import Dataset
from nodereg_jax.methods.auto import Expert
from nodereg_jax.methods.auto.experts import self_training_size

_FLOP, _GATHERED, _STREAMED = 2e-11, 1.5e-9, 2e-9  # Seconds per operation or float.
_COMPILE_SECONDS, _ACCELERATOR_GAIN = 3.0, 50


class Size(NamedTuple):
  """A graph's sizes. `entries` counts each direction of an edge, and `values` stored features."""

  nodes: int
  entries: int
  columns: int
  values: int
  classes: int
  labels: int

  @classmethod
  def of(cls, dataset: Dataset, classes: int) -> Self:
    features, labels = dataset.features, int(np.sum(dataset.labels >= 0))
    nodes, columns = features.shape[0], int(np.clip(features.shape[1], 32, 256))
    return cls(nodes, dataset.adjacency.nnz, columns, features.size, classes, labels)

  @property
  def trainings(self) -> int:
    """Of each expert: every fold, and once on all the labels."""
    return int(np.prod(fold_counts(self.labels))) + 1


def host_bytes(size: Size, lean: bool) -> int:
  """Beyond the input, without any network that trains on the whole graph."""
  node, per_class, entry, value = (1000, 30, 32, 8) if lean else (9000, 120, 200, 24)
  values = max(size.values, size.nodes * size.columns * lean)  # Bags become dense components.
  return size.nodes * (node + size.classes * per_class) + size.entries * entry + values * value


def full_batch_bytes(size: Size, settings: Settings) -> int:
  """On the device."""
  entry = 100 + 50 * settings.heads * (settings.backbone == "gat")
  width = 3 * size.columns + 5 * settings.hidden * (settings.layers - 1) + 8 * size.classes
  return size.entries * entry + 4 * size.nodes * width


def fixed_seconds(size: Size, lean: bool) -> float:
  """Features, the blend, the suspects and the report."""
  node, entry = (20e-6, 0.4e-6) if lean else (60e-6, 3e-6)
  return 3 + size.nodes * (node + size.classes * 0.5e-6) + size.entries * entry + size.values * 1e-7


def expert_seconds(size: Size, expert: Expert) -> float:
  """All its trainings, and applying each."""
  if expert.kind == "spread":
    return size.trainings * size.entries * size.classes * expert.options["steps"] * _GATHERED
  if expert.kind == "trees":
    return size.trainings * (0.3 + min(size.labels, 30_000) * size.classes * 2e-5)
  settings = expert.build()[1]
  if expert.kind == "rows":
    context = size.entries * (size.classes + 40) * _GATHERED * ("labels" in expert.blocks)
    wide = size._replace(columns=4 * size.columns, entries=0)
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
