"""`fit`: cross-validate the portfolio, blend it, and train what counts on all the labels."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.special

from nodereg_jax.classifier import decision, scores
from nodereg_jax.classifier.anchors import remember
from nodereg_jax.classifier.budget import Budget
from nodereg_jax.classifier.costs import Size
from nodereg_jax.classifier.environments import (
  describe_environments,
  describe_shift,
  environment_names,
  number_environments,
)
from nodereg_jax.classifier.model import Classifier, Predictions, consult
from nodereg_jax.classifier.split import hide_test_labels
from nodereg_jax.classifier.summary import (
  describe_graph,
  describe_input,
  describe_nodes,
  warnings_about,
)
from nodereg_jax.classifier.suspects import describe_suspects, rank_suspects
from nodereg_jax.classifier.validation import HeldOut, cross_validate
from nodereg_jax.config import Fitting, Reading
from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.methods import auto
from nodereg_jax.methods.auto import Blend, Expert, defence
from nodereg_jax.methods.auto.columns import mark_partial_bags
from nodereg_jax.tables import read_graph
from nodereg_jax.training import Checkpoints, Progress, Watch


@dataclasses.dataclass(frozen=True)
class Fit:
  """The result of `fit`.

  Attributes:
    model: Classifies further graphs, and can be saved.
    predictions: For the training graph.
    summary: Plain values: how the input was read, held-out scores, what was selected.
    suspects: The labels, those most likely to be wrong first.
  """

  model: Classifier
  predictions: Predictions
  summary: dict[str, Any]
  suspects: pd.DataFrame


def fit(
  nodes: Any = None,
  edges: Any = None,
  labels: Any = None,
  *,
  environments: Any = None,
  config: Fitting | None = None,
  progress: Progress | None = None,
  text_progress: Progress | None = None,
  checkpoints: Checkpoints | None = None,
  **reading: Any,
) -> Fit:
  """Learns to classify a graph's nodes from the labels that some of them have.

  Args:
    nodes: A table (a path or DataFrame) with an id, a label and any feature columns, or a list or
      dict of tables. Or features as an array or a SciPy matrix. Or a whole graph: a file, a
      NetworkX graph, a `jraph.GraphsTuple`, a PyG `Data` or `HeteroData`, or a `Dataset`.
    edges: One or several tables of ids. With features as an array, an adjacency matrix or node
      positions shaped `[edges, 2]` or `[2, edges]`.
    labels: With tables, a table, Series or dict by id, if no node table holds them. With arrays,
      one per node, and None, NaN, "" or -1 for unlabelled. A PyG graph supplies its own.
    environments: Unless there is a node table: each node's year, region or the like.
    config: The seed, and anything that should not be searched.
    progress: Called with the work done and in all.
    text_progress: Likewise, while a text model embeds the texts.
    checkpoints: Where training keeps snapshots, from which the same call resumes.
    **reading: Fields of `config.Reading`, such as `label="topic"` or `directed=True`.

  Raises:
    InputError: Naming the file, row and value at fault.
  """
  start, config, how = time.perf_counter(), config or Fitting(), Reading(**reading)
  choices, watch = auto.Choices.of(config), Watch(progress, checkpoints)
  inputs = read_graph(nodes, edges, labels, how, environments=environments, progress=text_progress)
  dataset, test = hide_test_labels(inputs.dataset)
  classes, num_classes = dataset.labels, len(dataset.classes)
  counts = np.bincount(classes[classes >= 0])
  if not dataset.adjacency.nnz and not dataset.features.shape[1]:
    raise InputError("There are neither features nor edges to learn from.")
  budget = Budget(Size.of(dataset, num_classes), config)
  basis = auto.Basis({"lean": np.array(budget.is_lean)})
  origins = auto.find_origins(dataset.features, dataset.column_kinds)
  views, finding, guard = _views(dataset, origins, basis, config)
  tried = budget.experts(views, counts, choices)

  held = cross_validate(views, tried, classes, config.seed, watch.part(0, 85, 100))
  allowed = [held.usable, held.usable & [expert.is_portable for expert in tried]]
  if not held.usable.any():
    raise InputError("Training diverged. Try a lower --learning_rate.")
  blends = [_blend(held, tried, mask) for mask in allowed if mask.any()]
  # Where there are features, the embedding comes from a network that works on any graph.
  index = -1 if "own" in views.blocks else 0
  is_eligible = allowed[index] & [expert.is_network for expert in tried]
  best = int(np.argmax(np.where(is_eligible, blends[index].weights, -1)))
  kept = np.union1d(np.flatnonzero(sum(blend.weights for blend in blends)), [best])
  experts, embedder = [tried[i] for i in kept], kept.tolist().index(best)
  jobs = [auto.Job(expert, classes, config.seed) for expert in experts]
  trained = auto.train_experts(views, num_classes, jobs, watch.part(85, 100, 100))
  variables = [own for own in trained if own is not None]
  if len(variables) < len(trained):
    raise InputError("Training diverged. Try a lower --learning_rate.")
  evidence, logits, embeddings = consult(experts, variables, views, classes, num_classes, embedder)

  narrowed = lambda blend: Blend(blend.weights[kept], blend.offsets)
  unlabelled = narrowed(blends[0])(evidence[:, (classes < 0) & (dataset.kind_of_node == 0)])
  shares, is_random = decision.class_shares(
    blends[0](held.evidence), held.repeats, unlabelled, counts
  )
  final = [
    narrowed(decision.calibrate(b, held.evidence, held.classes, shares, held.repeats))
    for b in blends
  ]
  model = Classifier(
    classes=dataset.classes,
    reading=dataclasses.replace(how, environment=inputs.environment_column),
    schema=inputs.schema,
    origins=origins,
    relations=list(dataset.relations),
    basis=basis.fitted,
    experts=experts,
    variables=variables,
    blend=final[0],
    portable_blend=final[1] if final[1:] else None,
    embedding_expert=embedder,
    anchors=remember(dataset, views.positions),
    defence=guard,
  )
  everywhere = np.ones(len(classes), bool)
  predictions = model.decide(dataset, evidence, embeddings, everywhere, inputs.warnings)
  probabilities = _held_out_probabilities(held, tried, shares)
  suspects = rank_suspects(dataset, views, held, probabilities, config.seed)
  blended = model.blend(evidence)
  final_probabilities = scipy.special.softmax(blended, axis=1)
  confidence = final_probabilities.max(axis=1)
  warnings = [*inputs.warnings, *test.warnings, *warnings_about(dataset, views.environments)]
  summary = {
    **describe_graph(dataset, directed=how.directed or len(views.directions) > 1),
    **describe_input(inputs.schema, dataset),
    "warnings": warnings + budget.notes,
    "suspects": describe_suspects(suspects),
    "held_out": scores.assess(probabilities, held.classes, held.repeats)
    if len(held.classes)
    else None,
    "test": test.assess(final_probabilities),
    "environments": finding and describe_environments(dataset, held, probabilities, confidence),
    "shift": finding and describe_shift(dataset, finding, guard),
    "folds": held.folds,
    "repeats": held.repeats,
    "experts": _describe_experts(held, tried, blends[0]),
    "embedding_expert": experts[embedder].name,
    "class_shares": shares.tolist(),
    "labels_look_random": is_random,
    **describe_nodes(dataset, views, blended, logits, embeddings),
    "seconds": time.perf_counter() - start,
  }
  return Fit(model, predictions, summary, suspects)


def _views(
  dataset: Dataset, origins: np.ndarray, basis: auto.Basis, config: Fitting
) -> tuple[auto.Views, defence.Finding | None, defence.Defence | None]:
  """The blocks; and given environments, what differs among them and the defence that applied."""
  features, kinds = auto.to_float32(dataset.features, origins), dataset.column_kinds
  if dataset.kind_of_node.any():
    kinds = mark_partial_bags(features, kinds)
  finding, guard, groups = None, None, None
  if (environments := environment_names(dataset)) is not None:
    groups = number_environments(environments, dataset.labels)
    finding = defence.choose(
      features,
      kinds,
      dataset.adjacency,
      environments,
      dataset.labels,
      may_center=config.target_statistics,
    )
    if config.method == "auto":
      guard = finding.defence
      features, kinds = guard.apply(features, environments), kinds[guard.kept]
  views = auto.make_views(features, kinds, dataset.adjacency, basis, relations=dataset.relations)
  return dataclasses.replace(views, environments=groups), finding, guard


def _blend(
  held: HeldOut, experts: Sequence[Expert], allowed: np.ndarray, rows: Any = slice(None)
) -> Blend:
  priors = np.array([expert.prior for expert in experts])
  return auto.fit_blend(held.evidence[:, rows], held.classes[rows], priors, allowed, held.repeats)


def _held_out_probabilities(
  held: HeldOut, experts: Sequence[Expert], shares: np.ndarray
) -> np.ndarray:
  """Predicts each group of labels with a blend and a calibration fitted to the other groups."""
  probabilities = np.zeros(held.evidence.shape[1:])
  for group in np.unique(held.groups):
    rest = held.groups != group
    blend = _blend(held, experts, held.usable, rest)
    blend = decision.calibrate(
      blend, held.evidence[:, rest], held.classes[rest], shares, held.repeats
    )
    probabilities[~rest] = scipy.special.softmax(blend(held.evidence[:, ~rest]), axis=1)
  return probabilities


def _describe_experts(
  held: HeldOut, experts: Sequence[Expert], blend: Blend
) -> list[dict[str, Any]]:
  described = []
  for expert, evidence, usable, weight in zip(
    experts, held.evidence, held.usable, blend.weights, strict=True
  ):
    matrix = scores.confusion(held.classes, evidence.argmax(axis=1), evidence.shape[1])
    score = scores.summarize(matrix)["balanced_accuracy"] if usable and len(evidence) else None
    share = float(weight / blend.weights.sum())
    described.append(
      {
        "name": expert.name,
        "description": expert.description,
        "share": share,
        "balanced_accuracy": score,
      }
    )
  return described
