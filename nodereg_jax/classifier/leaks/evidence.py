"""Whether the unlabelled nodes could have a trait as the labels' classes would have it."""

import dataclasses

import numpy as np
import scipy.special

from nodereg_jax.adjacency import edge_counts, product
from nodereg_jax.auto.features.columns import find_origins, resolve_kinds, to_float32
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.features.spec import FeatureSpec
from nodereg_jax.auto.features.transforms import FittingTransforms
from nodereg_jax.classifier.leaks.traits import Sample, Traits
from nodereg_jax.data import Dataset

_CHANCE, _RARE = 1e-3, 0.2
_WIDTH, _PENALTIES = 32, (3.0, 30.0, 300.0)
_MARGIN = 3.0  # In standard errors.
_LIKE_SHARE = 0.25
_LEAST_MISSED = 0.3  # Of a class.


def is_absent(traits: Traits, sample: Sample, must_follow_a_class: np.ndarray) -> np.ndarray:
  """Those that no unlabelled node has, and too many labelled ones for that to be an accident."""
  (counts, others), sizes = traits.counts(sample), sample.members.sum(axis=1, keepdims=True)
  totals = counts.sum(axis=0)
  by_chance = (sample.size / len(sample.nodes)) ** totals
  is_typical = counts >= np.maximum(sizes / 2, 3)
  elsewhere = (totals - counts + 1) / np.maximum(sample.size - sizes, 1)
  follows_a_class = np.any(is_typical | (counts / sizes >= np.maximum(3 * elsewhere, 0.2)), axis=0)
  is_common = (totals >= 0.1 * sample.size) & (follows_a_class | ~must_follow_a_class)
  return (others == 0) & (is_common | is_typical.any(axis=0)) & (len(totals) * by_chance < _CHANCE)


def is_too_rare(traits: Traits, sample: Sample) -> np.ndarray:
  """A trait that is common in a class bounds that class's share. The shares must add up to 1."""
  (counts, others), sizes = traits.counts(sample), sample.members.sum(axis=1)
  shares = (others + 1) / (len(sample.nodes) - sample.size)
  classes, own = np.nonzero((counts >= np.maximum(sizes / 4, 3)[:, None]) & (shares <= _RARE))
  hits, bounds = counts[classes, own], np.ones(counts.shape)
  least = scipy.special.betaincinv(hits, sizes[classes] - hits + 1, 0.01)
  bounds[classes, own] = shares[own] / least
  is_impossible = bounds.min(axis=1, initial=1).sum() < 0.5
  return is_impossible & (bounds < 0.5 / len(bounds)).any(axis=0)


def has_like_degrees(dataset: Dataset, sample: Sample) -> bool:
  """Whether the unlabelled nodes can be a mix of the classes, as `is_contradicted` assumes."""
  known, others = np.split(edge_counts(dataset.adjacency)[sample.nodes], [sample.size])
  low, high = np.quantile(others, [0.4, 0.6])
  # In a mix, some class would have 40% of its nodes beyond each.
  shares = sample.members @ np.column_stack([known <= low, known >= high])
  return bool(np.all(np.max(shares / sample.members.sum(axis=1)[:, None], axis=0) >= _LIKE_SHARE))


def is_contradicted(
  traits: Traits, classes: np.ndarray, sample: Sample, scores: np.ndarray
) -> np.ndarray:
  """For traits that mark one class each: whether the other evidence finds that class without it.

  A mean score is a mix of the classes' own means, which tells their shares (Lipton et al., 2018).

  Args:
    traits: Those that are `decisive`.
    classes: The row of `sample.members` that each marks.
    sample: The nodes.
    scores: As `other_evidence` gives them.
  """
  members, found = sample.members.astype(bool), []
  for has, own in zip(traits.has.T.toarray().astype(bool), classes, strict=True):
    known, lacks = scores[: sample.size, own], ~has[sample.size :]
    rivals = [rows for rows in np.delete(members, own, axis=0) if rows.sum() > 1]
    nearest = max(rivals, key=lambda rows: known[rows].mean(), default=~members[own])
    inside, outside, tested = known[members[own]], known[nearest], scores[sample.size :, own][lacks]
    if len(tested) < 2:
      found.append(False)
      continue
    excess, gap = tested.mean() - outside.mean(), inside.mean() - outside.mean()
    error = np.sqrt(known[~members[own]].var() * (1 / len(tested) + 1 / len(outside)))
    missed = lacks.mean() * excess / max(gap, 1e-9)  # The class's share that lacks the trait.
    is_large = missed > _LEAST_MISSED * (missed + 1 - lacks.mean())
    found.append(gap > 0 and excess > _MARGIN * error and is_large)
  return np.array(found, bool)


def other_evidence(dataset: Dataset, sample: Sample) -> np.ndarray:
  """`[nodes, classes]`: a ridge regression on features, and on the neighbours' features and labels.

  Each labelled node's scores are those with its label left out.
  """
  origins = find_origins(dataset.features, dataset.column_kinds)
  dataset = dataclasses.replace(dataset, features=to_float32(dataset.features, origins))
  kinds = tuple(resolve_kinds(dataset.features, dataset.column_kinds).tolist())
  spec = FeatureSpec(kinds, symmetrize=True, own_width=_WIDTH, smoothed_width=_WIDTH)
  graph = GraphFeatures(dataset, spec, FittingTransforms(), dataset.num_classes)
  columns = graph.inputs(["labels"], dataset.labels, sample.nodes)
  for name in graph.available("own"):
    own = graph.block(name)
    columns += [own[sample.nodes], product(graph.edges().mean[sample.nodes], own)]
  x = np.hstack(columns, dtype=np.float64)
  x -= x[: sample.size].mean(axis=0)
  targets = sample.members.T - sample.members.mean(axis=1)
  vectors, values, directions = np.linalg.svd(x[: sample.size], full_matrices=False)

  def scores_under(penalty: float) -> np.ndarray:
    shrunk = values / (values**2 + penalty)
    scores = x @ (directions.T @ (shrunk[:, None] * (vectors.T @ targets)))
    leverage = (vectors**2 @ (shrunk * values))[:, None] + 1 / sample.size
    scores[: sample.size] = (scores[: sample.size] - leverage * targets) / (1 - leverage)
    return scores

  error = lambda scores: np.sum((scores[: sample.size] - targets) ** 2)
  return min(map(scores_under, _PENALTIES), key=error)
