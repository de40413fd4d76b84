"""The learner: features → experts → held-out predictions → blend → probabilities → decision."""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy.special

from nodereg_jax.adjacency import has_edges
from nodereg_jax.auto import holdout as holdouts
from nodereg_jax.auto.blend import FLOOR, Blend, fit_blend
from nodereg_jax.auto.budget import Budget
from nodereg_jax.auto.calibration import ClassShares, calibrate, estimate_shares
from nodereg_jax.auto.costs import Size
from nodereg_jax.auto.cross_validation import DIVERGED, HeldOut, cross_validate
from nodereg_jax.auto.decision import fit_decision
from nodereg_jax.auto.experts import Parameters
from nodereg_jax.auto.experts.base import Diverged
from nodereg_jax.auto.features.columns import (
  find_origins,
  mark_partial_bags,
  resolve_kinds,
  to_float32,
)
from nodereg_jax.auto.features.edge_choice import choose_edges
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.features.spec import FeatureSpec
from nodereg_jax.auto.features.transforms import FittingTransforms
from nodereg_jax.auto.holdout import Holdout
from nodereg_jax.auto.model import Model, Prediction, apply_experts
from nodereg_jax.auto.overrides import Overrides
from nodereg_jax.auto.shift.correction import ShiftAnalysis, ShiftCorrection, analyze_shift
from nodereg_jax.auto.shift.environments import environment_names, number_environments
from nodereg_jax.auto.training_graph import describe_training_graph
from nodereg_jax.config import Fitting
from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.training import Callbacks

_MIN_TARGETS = 100


@dataclasses.dataclass(frozen=True)
class Fitted:
  """A model, and what was found on the way to it.

  Attributes:
    model: Predicts on any graph.
    prediction: For the training graph.
    embedding_logits: Those of the expert that gives the embeddings.
    graph: The training graph's blocks. Its dataset's environments are numbered.
    held_out: The experts' predictions of labels that they did not see.
    weights: The blend's, for each of `held_out.experts`.
    class_shares: Among the nodes to predict.
    shift: What differs between the environments, if there are any.
    score: The one that the decision serves.
    notes: What was given up to save time or memory.
  """

  model: Model
  prediction: Prediction
  embedding_logits: np.ndarray
  graph: GraphFeatures
  held_out: HeldOut
  weights: np.ndarray
  class_shares: ClassShares
  shift: ShiftAnalysis | None
  score: str
  notes: list[str]


class _Columns(NamedTuple):
  """A dataset with float32 features and numbered environments, and how it came to be so."""

  dataset: Dataset
  origins: np.ndarray
  shift: ShiftAnalysis | None
  correction: ShiftCorrection | None


def fit(
  dataset: Dataset,
  config: Fitting,
  holdout: Holdout | None = None,
  *,
  directed: bool | None = None,
  callbacks: Callbacks | None = None,
) -> Fitted:
  """Learns from a graph's labels.

  Args:
    dataset: With only the labels that may be used. Each class must have one.
    config: A named `method` takes the portfolio's place.
    holdout: Default: stratified folds, or whole environments if the dataset has them.
    directed: Whether to keep a node's senders and receivers apart. Default: if that helps.
    callbacks: For progress and snapshots.
  """
  overrides, callbacks = Overrides.of(config), callbacks or Callbacks()
  if not has_edges(dataset.adjacency) and not dataset.features.shape[1]:
    raise InputError("There are neither features nor edges to learn from.")
  training_labels = dataset.labels
  if holdout and holdout.is_validation_set:
    training_labels = np.where(holdout.folds >= 0, -1, dataset.labels)
  training = dataclasses.replace(dataset, labels=training_labels)
  size = Size.of(training, dataset.num_classes)
  budget, columns = Budget(size, config), _prepare_columns(training, config)
  holdout = holdout or _default_holdout(columns.dataset, config.seed)

  kinds = resolve_kinds(columns.dataset.features, columns.dataset.column_kinds)
  spec = FeatureSpec(tuple(kinds.tolist()), tuple(dataset.relations), lean=budget.is_lean)
  spec = spec.smoothing_once() if size.is_large and size.is_dense else spec
  spec, transforms = choose_edges(columns.dataset, spec, directed), FittingTransforms()
  graph = GraphFeatures(columns.dataset, spec, transforms, dataset.num_classes)
  candidates, seed = budget.experts(graph, overrides), config.seed
  held = cross_validate(
    graph, candidates, dataset.labels, holdout, size, seed, callbacks.part(0, 85, 100)
  )

  if not any(expert.has_embeddings for expert in held.experts):  # Only label propagation is left.
    raise InputError(DIVERGED)
  blends = _blends(held)
  embedder = _embedding_expert(held, blends, is_portable=bool(graph.available("own")))
  kept = np.union1d(np.flatnonzero(sum(blend.weights for blend in blends)), [embedder]).tolist()
  experts = [held.experts[index] for index in kept]
  parameters = [
    _final_parameters(graph, held, index, holdout, seed, callbacks.part(85, 100, 100))
    for index in kept
  ]
  shares = _class_shares(held, blends[0], training_labels, holdout)
  final = [_calibrated(blend, held, shares.shares, kept) for blend in blends]
  everywhere = [(final[0], np.ones(len(training_labels), bool))]
  logits, embedded = apply_experts(
    graph, experts, parameters, training_labels, everywhere, kept.index(embedder), FLOOR
  )

  probabilities, score = scipy.special.softmax(logits, axis=1), config.optimize or "macro_f1"
  targets = _nodes_to_predict(dataset, held, holdout)
  decision = fit_decision(probabilities[targets], score, shares_are_known=shares.is_random)
  model = Model(
    origins=columns.origins,
    correction=columns.correction,
    spec=spec,
    statistics=transforms.statistics,
    experts=experts,
    parameters=parameters,
    floor=FLOOR,
    blend=final[0],
    portable_blend=final[1] if final[1:] else None,
    decision=decision,
    embedding_expert=kept.index(embedder),
    training_graph=describe_training_graph(training, graph.stored_positions),
  )
  assert embedded.embeddings is not None
  notes = model.shift_notes(dataset)
  return Fitted(
    model=model,
    prediction=Prediction(probabilities, decision(probabilities), embedded.embeddings, notes),
    embedding_logits=embedded.logits,
    graph=graph,
    held_out=held,
    weights=blends[0].weights,
    class_shares=shares,
    shift=columns.shift,
    score=score,
    notes=budget.notes,
  )


def held_out_predictions(fitted: Fitted) -> tuple[np.ndarray, np.ndarray]:
  """Probabilities and classes for `held_out`'s rows, each fold's from a blend of the others'."""
  held, shares = fitted.held_out, fitted.class_shares.shares
  probabilities, classes = np.zeros(held.log_probs.shape[1:]), np.zeros(len(held.nodes), int)
  everyone = np.ones(len(held.experts), bool)
  for fold in np.unique(held.folds):
    own, rest = held.folds == fold, held.folds != fold
    log_probs = held.log_probs[:, rest]
    blend, _ = fit_blend(log_probs, held.classes[rest], held.priors, everyone)
    calibration = calibrate(blend(log_probs), held.classes[rest], shares)
    probabilities[own] = calibration(blend(held.log_probs[:, own]))
    population = held.unlabelled if held.unlabelled.shape[1] >= _MIN_TARGETS else held.log_probs
    decision = fit_decision(
      calibration(blend(population)), fitted.score, shares_are_known=fitted.class_shares.is_random
    )
    classes[own] = decision(probabilities[own])
  return probabilities, classes


def _class_shares(held: HeldOut, blend: Blend, labels: np.ndarray, holdout: Holdout) -> ClassShares:
  if holdout.is_validation_set:
    counts = np.bincount(held.classes, minlength=len(blend.offsets)) + 1
    return ClassShares(counts / counts.sum(), True)
  counts = np.bincount(labels[labels >= 0])
  return estimate_shares(counts, blend(held.log_probs), blend(held.unlabelled))


def _prepare_columns(dataset: Dataset, config: Fitting) -> _Columns:
  origins, kinds = find_origins(dataset.features, dataset.column_kinds), dataset.column_kinds
  features = to_float32(dataset.features, origins)
  if dataset.kind_of_node.any():
    kinds = mark_partial_bags(features, kinds)
  shift, correction, numbers = None, None, None
  if (names := environment_names(dataset)) is not None:
    numbers = number_environments(names, dataset.labels)
    shift = analyze_shift(
      features, kinds, dataset.adjacency, names, dataset.labels, may_center=config.target_statistics
    )
    if config.method == "auto":
      correction = shift.correction
      features, kinds = correction.transform(features, names), kinds[correction.kept]
      dataset = dataset.with_features(correction.kept)
  prepared = dataclasses.replace(
    dataset, features=features, feature_kinds=kinds, environments=numbers
  )
  return _Columns(prepared, origins, shift, correction)


def _default_holdout(dataset: Dataset, seed: int) -> Holdout:
  if dataset.environments is None:
    return holdouts.stratified_folds(dataset.labels, seed)
  return holdouts.by_environment(dataset.environments, dataset.labels, seed)


def _blends(held: HeldOut) -> list[Blend]:
  """Of all the experts, and then of the portable ones if there are any."""
  masks = [np.ones(len(held.experts), bool), np.array([e.is_portable for e in held.experts])]
  return [fit_blend(held.log_probs, held.classes, held.priors, m)[0] for m in masks if m.any()]


def _embedding_expert(held: HeldOut, blends: list[Blend], *, is_portable: bool) -> int:
  """The one that counts most. Where there are features, it should work on any graph."""
  weights = blends[-1 if is_portable else 0].weights
  return int(np.argmax(np.where([e.has_embeddings for e in held.experts], weights, -1)))


def _final_parameters(
  graph: GraphFeatures, held: HeldOut, index: int, holdout: Holdout, seed: int, callbacks: Callbacks
) -> list[Parameters]:
  expert, of_folds = held.experts[index], held.parameters[index]
  if of_folds and (holdout.is_validation_set or expert.averages_folds):
    return of_folds
  try:
    return expert.fit(graph, [graph.dataset.labels], seed, callbacks)
  except Diverged as error:
    raise InputError(DIVERGED) from error


def _calibrated(blend: Blend, held: HeldOut, shares: np.ndarray, kept: list[int]) -> Blend:
  """With the temperature and the class shares folded in, over the experts that are kept."""
  scale, log_shares = calibrate(blend(held.log_probs), held.classes, shares)
  return Blend(scale * blend.weights[kept], scale * blend.offsets + log_shares)


def _nodes_to_predict(dataset: Dataset, held: HeldOut, holdout: Holdout) -> np.ndarray:
  """Those that the decision is made for. Where nearly all are labelled, all stand in."""
  if holdout.is_validation_set:
    return held.nodes
  unlabelled = np.flatnonzero((dataset.labels < 0) & (dataset.kind_of_node == 0))
  return (
    unlabelled if len(unlabelled) >= _MIN_TARGETS else np.flatnonzero(dataset.kind_of_node == 0)
  )
