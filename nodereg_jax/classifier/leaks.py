"""Columns that would earn a good score on the labelled nodes, and say nothing about the others.

The labelled nodes may be of other classes than the rest, so a good column can differ between them
too. A column is left out only if no mix of the classes explains what the unlabelled nodes have.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import scipy.special

from nodereg_jax.adjacency import has_edges
from nodereg_jax.auto.features.columns import dense_columns
from nodereg_jax.auto.features.transforms import Matrix, sample_rows
from nodereg_jax.classifier.restating import restating_columns
from nodereg_jax.data.dataset import Dataset, FeatureKind
from nodereg_jax.errors import InputError
from nodereg_jax.tables import Schema
from nodereg_jax.tables.leaks import RESTATES
from nodereg_jax.tables.table import listed

_MIN_NODES, _CHANCE = 10, 1e-3
_RARE = 0.2  # Among the unlabelled nodes.
_BLANK_RATIO = 0.1
_OUTSIDE = 0.9
_MAX_NUMBERS = 1000
_NAMED_COLUMNS = 5
_REASONS = {
  "values": "the unlabelled nodes lack its values",
  "blank": "it is blank for labelled nodes that the others are not like",
  "range": "its values among the unlabelled nodes lie outside those among the labelled ones",
}


class Leaks(NamedTuple):
  """What was found.

  Attributes:
    kept: A mask of the features to learn from.
    dropped_columns: Those without any feature left.
    selecting_columns: Kept ones by which the labelled nodes seem to have been chosen.
    warnings: What the user should know about all that.
  """

  kept: np.ndarray
  dropped_columns: list[str]
  selecting_columns: list[str]
  warnings: list[str]


@dataclasses.dataclass(frozen=True)
class _Samples:
  """The features of some labelled nodes, with their classes, and of some unlabelled ones."""

  labelled: Matrix
  classes: np.ndarray
  unlabelled: Matrix

  @property
  def members(self) -> np.ndarray:
    """`[classes, labelled nodes]`."""
    return (np.unique(self.classes)[:, None] == self.classes).astype(np.float32)


def find_leaks(dataset: Dataset, test_nodes: np.ndarray, schema: Schema) -> Leaks:
  """`dataset` has no test labels. Test nodes stand for the unlabelled ones if those are few."""
  is_test = np.isin(np.arange(len(dataset.labels)), test_nodes)
  date_columns = {name for name, own in schema.named_columns().items() if own.kind == "date"}
  is_target = (dataset.labels < 0) & (dataset.kind_of_node == 0)
  if np.sum(is_target & ~is_test) >= _MIN_NODES:
    is_target &= ~is_test
  labelled, targets = (sample_rows(np.flatnonzero(own)) for own in (dataset.labels >= 0, is_target))
  samples = _Samples(
    dataset.features[labelled], dataset.labels[labelled], dataset.features[targets]
  )
  kinds = dataset.column_kinds
  # The reader has checked the columns of the edges.
  columns = {
    name: own
    for name, own in dataset.features_by_column().items()
    if kinds[own[0]] != FeatureKind.EDGE_SUMMARY
  }
  restating = restating_columns(samples.labelled, samples.classes, columns, kinds)
  reasons, words, selecting = dict[str, str](), np.zeros(len(kinds), bool), list[str]()
  if len(targets) >= _MIN_NODES and columns:
    is_lacking = _lacking_values(samples, kinds != FeatureKind.EDGE_SUMMARY)
    is_word = kinds == FeatureKind.BAG
    words = is_lacking & is_word
    reasons = {
      name: "values" for name, own in columns.items() if (is_lacking & ~is_word)[own].any()
    }
    reasons |= _by_blanks(samples, columns, kinds, ~words)
    if dataset.environments is None:  # Otherwise, that is for the correction for shift.
      apart, adjoining = _by_range(samples, columns, kinds)
      is_dropped = lambda name: name in date_columns or name in restating
      reasons = dict.fromkeys([*apart, *filter(is_dropped, adjoining)], "range") | reasons
      selecting = [name for name in adjoining if name not in reasons]

  kept, warnings = ~words, _dropped_warnings(reasons)
  for name, own in columns.items():
    if name in reasons:
      kept[own] = False
    elif words[own].any():
      kept[own] &= kinds[own] != FeatureKind.EMBEDDING  # It has read those words too.
      shown = [dataset.column_names[i].removeprefix(f"{name}: ") for i in own[words[own]]]
      warnings.append(
        f"In the column {name!r}, the unlabelled nodes lack {listed(shown)}, which may restate "
        "the label. These values were left out."
      )
  whole = [name for name in restating if kept[columns[name]].all()]
  warnings += [RESTATES.format(repr(name)) for name in whole[:_NAMED_COLUMNS]]
  dropped = [name for name, own in columns.items() if not kept[own].any()]
  return Leaks(kept, dropped, selecting, warnings)


def without_leaks(
  dataset: Dataset, schema: Schema, leaks: Leaks
) -> tuple[Dataset, Schema, np.ndarray | None]:
  """What is left, a schema that reads no dropped column, and a mask of its features."""
  if leaks.kept.all():
    return dataset, schema, None
  if not leaks.kept.any() and not has_edges(dataset.adjacency):
    raise InputError(" ".join([*leaks.warnings, "Nothing is left to learn from."]))
  is_read, by_column = np.ones(len(leaks.kept), bool), dataset.features_by_column()
  unread = set(leaks.dropped_columns) & set(schema.named_columns())
  for name in unread:
    is_read[by_column[name]] = False
  schema = schema.ignoring(unread, "it cannot carry over to the unlabelled nodes")
  return dataset.with_features(leaks.kept), schema, leaks.kept[is_read]


def _dropped_warnings(reasons: dict[str, str]) -> list[str]:
  warnings = []
  for key, reason in _REASONS.items():
    if names := [name for name, own in reasons.items() if own == key]:
      which = f"The column {listed(names)} was" if not names[1:] else f"Each of {listed(names)} was"
      warnings.append(f"{which} left out: {reason}, so what it says cannot carry over to them.")
  return warnings


def _lacking_values(samples: _Samples, is_checked: np.ndarray) -> np.ndarray:
  """The features in which nearly all unlabelled nodes have one value, and the labelled do not."""
  rare_shares = _counts(_is_set(samples.unlabelled)) / samples.unlabelled.shape[0]
  counts = samples.members @ _is_set(samples.labelled)
  if (is_filled := is_checked & (rare_shares > 1 - _RARE)).sum() <= _MAX_NUMBERS:
    # A default need not be zero.
    new, old = (np.nan_to_num(dense_columns(x, is_filled)) for x in _both(samples))
    usual = np.median(new, axis=0)
    rare_shares[is_filled] = np.mean(new != usual, axis=0)
    counts[:, is_filled] = samples.members @ (old != usual)
  return is_checked & _is_unexplained(counts, rare_shares, samples)


def _is_unexplained(counts: np.ndarray, shares: np.ndarray, samples: _Samples) -> np.ndarray:
  """For traits that `counts` of each class's labels have, and `shares` of the unlabelled nodes."""
  sizes, others = samples.members.sum(axis=1, keepdims=True), samples.unlabelled.shape[0]
  is_typical = (counts >= np.maximum(sizes / 2, 3)) & (shares <= _RARE)
  # No unlabelled node has it. Among so many labelled ones, that is no accident.
  by_chance = (sizes.sum() / (sizes.sum() + others)) ** counts.sum(axis=0)
  is_common = is_typical.any(axis=0) | (counts.sum(axis=0) >= 0.1 * sizes.sum())
  is_absent = (shares == 0) & is_common & (len(shares) * by_chance < _CHANCE)
  # A trait that is typical of a class bounds that class's share. The shares must add up to 1.
  classes, traits = np.nonzero(is_typical)
  hits, bounds = counts[classes, traits], np.ones(counts.shape)
  least = scipy.special.betaincinv(hits, sizes[classes, 0] - hits + 1, 0.01)
  bounds[classes, traits] = (shares[traits] + 1 / others) / least
  if bounds.min(axis=1, initial=1).sum() >= 0.5:
    return is_absent
  return is_absent | (bounds < 0.5 / len(bounds)).any(axis=0)


def _by_blanks(
  samples: _Samples, columns: dict[str, np.ndarray], kinds: np.ndarray, kept: np.ndarray
) -> dict[str, str]:
  """Columns that have a value, or none, far more often among the labelled nodes."""
  column_of = np.zeros(len(kinds), int)
  firsts = np.array([own[0] for own in columns.values()])
  is_level = np.isin(kinds, (FeatureKind.BAG, FeatureKind.CATEGORY))
  has_levels = is_level[firsts] & np.array([len(own) > 1 for own in columns.values()])
  for index, own in enumerate(columns.values()):
    column_of[own] = index if has_levels[index] else -1
  column_of[kinds == FeatureKind.EDGE_SUMMARY] = -1

  def has_value(x: Matrix, levels: np.ndarray) -> np.ndarray:
    is_missing = (x != x)[:, firsts]
    present = ~(is_missing if isinstance(is_missing, np.ndarray) else is_missing.toarray())
    own = np.flatnonzero(levels & (column_of >= 0))
    to_column = sp.csr_array((np.ones(len(own)), (own, column_of[own])), (len(kinds), len(firsts)))
    found = sp.csr_array(_is_set(x)) @ to_column[:, has_levels]
    present[:, has_levels] = found.toarray() > 0
    return present

  if not has_levels.any() and not any((x != x).sum() for x in _both(samples)):
    return {}
  new, old = (has_value(x, kept) for x in _both(samples))
  uses = _counts(_is_set(samples.labelled))
  # A level of one label stands for those that no label has.
  new_known = has_value(samples.unlabelled, kept & (uses > 0))
  old_known = has_value(samples.labelled, kept & (uses > 1))
  is_lacking = _is_far_rarer(new, old, samples) | _is_far_rarer(new_known, old_known, samples)
  is_blank = _is_far_rarer(~new, ~old, samples)
  found = zip(columns, is_lacking, is_blank, strict=True)
  return {name: "values" if lacks else "blank" for name, lacks, blank in found if lacks or blank}


def _is_far_rarer(unlabelled: np.ndarray, labelled: np.ndarray, samples: _Samples) -> np.ndarray:
  """For traits `[nodes, traits]`: those that most of some class have, and few unlabelled nodes."""
  hits, others = labelled.sum(axis=0), unlabelled.sum(axis=0)
  is_typical = samples.members @ labelled >= np.maximum(samples.members.sum(axis=1) / 2, 3)[:, None]
  share_labelled = len(labelled) / (len(labelled) + len(unlabelled))
  by_chance = scipy.special.bdtr(others, hits + others, 1 - share_labelled)
  is_rarer = others / len(unlabelled) < _BLANK_RATIO * hits / len(labelled)
  return is_typical.any(axis=0) & is_rarer & (len(hits) * by_chance < _CHANCE)


def _by_range(
  samples: _Samples, columns: dict[str, np.ndarray], kinds: np.ndarray
) -> tuple[list[str], list[str]]:
  """Numbers whose ranges hardly overlap: those with a gap between them, and those without."""
  numbers = {name: own[0] for name, own in columns.items() if kinds[own[0]] == FeatureKind.NUMBER}
  if len(samples.classes) < _MIN_NODES or not 0 < len(numbers) <= _MAX_NUMBERS:
    return [], []
  new, old = (dense_columns(x, np.array([*numbers.values()])) for x in _both(samples))
  low, high = np.fmin.reduce(old), np.fmax.reduce(old)
  distances = np.maximum(low - new, new - high)
  apart, adjoining = list[str](), list[str]()
  for name, own, width in zip(numbers, distances.T, high - low, strict=True):
    if np.mean(own > 0) >= _OUTSIDE:
      gap, spread = np.nanquantile(own, [0.01, 0.5]) if width else (1, 0)
      (apart if gap > spread / 2 else adjoining).append(name)
  return apart, adjoining


def _both(samples: _Samples) -> tuple[Matrix, Matrix]:
  return samples.unlabelled, samples.labelled


def _is_set(x: Matrix) -> Matrix:
  """Neither zero nor missing."""
  return (abs(x) > 0).astype(np.float32)


def _counts(x: Matrix) -> np.ndarray:
  return np.asarray(x.sum(axis=0), float)
