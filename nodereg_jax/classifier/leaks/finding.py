"""Which features to leave out, and what to tell the user."""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import has_edges
from nodereg_jax.auto.features.columns import dense_columns
from nodereg_jax.auto.features.transforms import sample_rows
from nodereg_jax.classifier.leaks import evidence, traits
from nodereg_jax.classifier.leaks.restating import restating_columns
from nodereg_jax.classifier.leaks.traits import Sample, Traits
from nodereg_jax.data.dataset import Dataset, FeatureKind
from nodereg_jax.errors import InputError
from nodereg_jax.tables import Schema
from nodereg_jax.tables.leaks import RESTATES
from nodereg_jax.tables.table import listed, shown

_MIN_NODES, _MAX_NODES = 10, 5000
_OUTSIDE = 0.9
_NAMED_COLUMNS = 5


class Leaks(NamedTuple):
  """What was found.

  Attributes:
    kept: A mask of the features to learn from.
    dropped_columns: Those without any feature left.
    doubts: Why the score will not hold, for what could not be left out.
    warnings: What the user should know about the rest.
  """

  kept: np.ndarray
  dropped_columns: list[str]
  doubts: list[str]
  warnings: list[str]


def find_leaks(dataset: Dataset, test_nodes: np.ndarray, schema: Schema) -> Leaks:
  """`dataset` has no test labels. Test nodes stand for the unlabelled ones if those are few."""
  sample, kinds = _sample(dataset, test_nodes), dataset.column_kinds
  columns = dataset.features_by_column()
  # The reader warns of edge columns that restate the label.
  of_nodes = {
    name: own for name, own in columns.items() if kinds[own[0]] != FeatureKind.EDGE_SUMMARY
  }
  restating = restating_columns(sample.features[: sample.size], sample.classes, of_nodes, kinds)
  is_leak, is_word_leak = np.zeros((2, len(kinds)), bool)
  doubts = list[str]()
  if len(sample.nodes) - sample.size >= _MIN_NODES:
    is_leak, is_word_leak, doubts = _by_traits(dataset, sample, columns)
    if dataset.environments is None:  # Otherwise, that is for the correction for shift.
      dates = {name for name, own in schema.named_columns().items() if own.kind == "date"}
      apart, adjoining = _by_range(sample, of_nodes, kinds)
      for name in [*apart, *set(adjoining) & {*dates, *restating}]:
        is_leak[columns[name]] = True
      if selecting := [name for name in adjoining if not is_leak[columns[name]].any()]:
        doubts.append(f"their values of {listed(selecting)} lie beyond the labelled nodes'")

  kept, warnings = ~is_word_leak, []
  if leaking := [name for name, own in columns.items() if is_leak[own].any()]:
    warnings.append(
      f"{'Each of' if leaking[1:] else 'The column'} {listed(leaking)} was left out, since what it "
      "says of the labelled nodes cannot carry over to the others. If it decided which nodes were "
      "labelled, the score holds only for nodes like those."
    )
  for name, own in columns.items():
    if name in leaking:
      kept[own] = False
    elif is_word_leak[own].any():
      kept[own] &= kinds[own] != FeatureKind.EMBEDDING  # It has read those words too.
      words = [dataset.column_names[i].removeprefix(f"{name}: ") for i in own[is_word_leak[own]]]
      warnings.append(
        f"In the column {name!r}, {listed(words)} tell the labelled nodes from the others, and may "
        "restate the label. These values were left out."
      )
  whole = [name for name in restating if kept[columns[name]].all()]
  warnings += [RESTATES.format(repr(name)) for name in whole[:_NAMED_COLUMNS]]
  dropped = [name for name, own in columns.items() if not kept[own].any()]
  return Leaks(kept, dropped, doubts, warnings)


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


def _sample(dataset: Dataset, test_nodes: np.ndarray) -> Sample:
  is_target = (dataset.labels < 0) & (dataset.kind_of_node == 0)
  if is_target.sum() - len(test_nodes) >= _MIN_NODES:
    is_target[test_nodes] = False
  labelled = sample_rows(np.flatnonzero(dataset.labels >= 0))
  targets = np.random.default_rng(0).permutation(np.flatnonzero(is_target))[:_MAX_NODES]
  nodes = np.append(labelled, targets)
  return Sample(nodes, dataset.labels[labelled], dataset.features[nodes])


def _by_traits(
  dataset: Dataset, sample: Sample, columns: dict[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, list[str]]:
  """Masks of the features whose columns leak and of the words that do, and doubts about edges."""
  kinds = dataset.column_kinds
  is_word, is_summary = kinds == FeatureKind.BAG, kinds == FeatureKind.EDGE_SUMMARY
  is_level = is_word | (kinds == FeatureKind.CATEGORY)

  def is_unexplained(own: Traits, must_follow_a_class: np.ndarray) -> np.ndarray:
    found = evidence.is_absent(own, sample, must_follow_a_class)
    found[~found] = evidence.is_too_rare(Traits(own.has[:, ~found], own.sources[~found]), sample)
    # Labelled nodes often have more edges than the rest, and so other summaries of them.
    return np.isin(np.arange(len(kinds)), own.sources[found]) & ~is_summary

  values = traits.unusual_values(sample, kinds != FeatureKind.EMBEDDING)
  has_leaking_value = is_unexplained(values, (kinds == FeatureKind.CATEGORY)[values.sources])
  remaining = [own[~(has_leaking_value & is_word)[own]] for own in columns.values()]
  remaining = [own for own in remaining if len(own) and not is_summary[own[0]]]
  blanks = traits.blanks(sample, [*remaining, *np.flatnonzero(is_summary)[:, None]], is_level)
  has_leaking_blank = is_unexplained(blanks, np.zeros(len(blanks.sources), bool))

  # A trait that marks one class may just be rare among the other nodes. Other evidence can tell.
  # Not so for a range of an edge summary, which also depends on how many edges there are.
  values = Traits.joined([values, traits.class_ranges(sample, kinds == FeatureKind.NUMBER)])
  suspects = [own.decisive(sample) for own in (values, blanks, traits.links(dataset, sample))]
  doubts = list[str]()
  if any(len(classes) for _, classes in suspects) and evidence.has_like_degrees(dataset, sample):
    is_suspect = has_leaking_value | has_leaking_blank
    is_suspect[np.append(suspects[0][0].sources, suspects[1][0].sources)] = True
    clean = _without_suspects(dataset, is_suspect, suspects[2][0].sources)
    scores = evidence.other_evidence(clean, sample)
    found = [own.sources[evidence.is_contradicted(own, k, sample, scores)] for own, k in suspects]
    has_leaking_value[found[0]], has_leaking_blank[found[1]] = True, True
    doubts = [_doubt_about_edges(dataset, source) for source in found[2]]
  return has_leaking_blank | (has_leaking_value & ~is_word), has_leaking_value & is_word, doubts


def _without_suspects(dataset: Dataset, is_suspect: np.ndarray, links: np.ndarray) -> Dataset:
  """`links` are the sources of the suspect traits of edges."""
  is_word = dataset.column_kinds == FeatureKind.BAG
  for own in dataset.features_by_column().values():
    is_suspect[own] |= is_suspect[own].any() & ~is_word[own]
  adjacency, relations = dataset.adjacency, list(dataset.relations.values())
  for index in -1 - links[links < 0]:
    adjacency = adjacency - adjacency * (relations[index] != 0)
  mask = sp.diags_array(1.0 - np.isin(np.arange(adjacency.shape[0]), links))
  adjacency = sp.csr_array(mask @ adjacency @ mask) if len(links) else adjacency
  return dataclasses.replace(dataset.with_features(~is_suspect), adjacency=adjacency, relations={})


def _doubt_about_edges(dataset: Dataset, source: int) -> str:
  if source < 0:
    edges = f"of the type {shown([*dataset.relations][-1 - source])}"
  else:
    edges = f"to the node {shown(dataset.node_ids[source])}"
  return (
    f"the edges {edges} mark the labelled nodes of one class, but not the others of that class, "
    "so remove those edges"
  )


def _by_range(
  sample: Sample, columns: dict[str, np.ndarray], kinds: np.ndarray
) -> tuple[list[str], list[str]]:
  """Numbers whose ranges hardly overlap: those with a gap between them, and those without."""
  numbers = {name: own[0] for name, own in columns.items() if kinds[own[0]] == FeatureKind.NUMBER}
  if sample.size < _MIN_NODES or not 0 < len(numbers) <= traits.MAX_NUMBERS:
    return [], []
  old, new = np.split(dense_columns(sample.features, np.array([*numbers.values()])), [sample.size])
  low, high = np.fmin.reduce(old), np.fmax.reduce(old)
  distances = np.maximum(low - new, new - high)
  apart, adjoining = list[str](), list[str]()
  for name, own, width in zip(numbers, distances.T, high - low, strict=True):
    if np.mean(own > 0) >= _OUTSIDE:
      gap, spread = np.nanquantile(own, [0.01, 0.5]) if width else (1, 0)
      (apart if gap > spread / 2 else adjoining).append(name)
  return apart, adjoining
