"""The learner: features → experts → held-out predictions → blend → probabilities → decision."""

import dataclasses
from typing import NamedTuple

import numpy as np

from nodereg_jax.adjacency import has_edges
from nodereg_jax.auto.blend import FLOOR, Blend
from nodereg_jax.auto.blending import Blender
from nodereg_jax.auto.budget import Budget
from nodereg_jax.auto.calibration import ClassShares, estimate_shares
from nodereg_jax.auto.costs import Size
from nodereg_jax.auto.cross_validation import DIVERGED, HeldOut, cross_validate
from nodereg_jax.auto.decision import Decision, fit_decision
from nodereg_jax.auto.ensemble import Ensemble
from nodereg_jax.auto.experts import Expert, Parameters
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
from nodereg_jax.auto.few_edges import FewEdges
from nodereg_jax.auto.grouping import default_holdout
from nodereg_jax.auto.holdout import Holdout
from nodereg_jax.auto.model import Inputs, Model, Prediction, Scored
from nodereg_jax.auto.notes import on_small_environments
from nodereg_jax.auto.overrides import Overrides
from nodereg_jax.auto.portfolio import edge_free_experts
from nodereg_jax.auto.shift.correction import ShiftAnalysis, ShiftCorrection, analyze_shift
from nodereg_jax.auto.shift.environments import environment_names, number_environments
from nodereg_jax.auto.situations import Situation, connected_components, find_situations
from nodereg_jax.auto.training_graph import describe_training_graph
from nodereg_jax.auto.values.profile import ColumnProfile
from nodereg_jax.config import Fitting
from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.training import Callbacks

MIN_TARGETS = 100


@dataclasses.dataclass(frozen=True)
class Fitted:
  """A model, and what was found on the way to it.

  Attributes:
    model: Predicts on any graph.
    prediction: For the training graph.
    scored: What that came from.
    graph: The training graph's blocks. Its dataset's environments are numbered.
    held_out: The experts' predictions of labels that they did not see.
    held_out_situations: Those of its rows.
    holdout: How those rows were held out.
    weights: The main blend's, for each of `held_out.experts`.
    class_shares: Among the nodes to predict.
    shift: What differs between the environments, if there are any.
    score: The one that the decision serves.
    notes: How labels were held out, and what was given up to save time or memory.
  """

  model: Model
  prediction: Prediction
  scored: Scored
  graph: GraphFeatures
  held_out: HeldOut
  held_out_situations: np.ndarray
  holdout: Holdout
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
  labels = dataset.labels
  if holdout and holdout.is_validation_set:
    labels = np.where(holdout.folds >= 0, -1, dataset.labels)
  size = Size.of(dataclasses.replace(dataset, labels=labels), dataset.num_classes)
  budget = Budget(size, config)
  columns = _prepare_columns(dataclasses.replace(dataset, labels=labels), config)
  training, transforms = columns.dataset, FittingTransforms()
  spec = _feature_spec(training, size, budget.is_lean, directed)
  graph = GraphFeatures(training, spec, transforms, dataset.num_classes)
  undirected = graph.edges().undirected
  components, notes = connected_components(undirected), list[str]()
  if holdout is None:
    holdout, notes = default_holdout(graph, components, config.seed)

  def validate(experts: list[Expert], start: int, end: int) -> HeldOut:
    progress = callbacks.part(start, end, 100)
    return cross_validate(graph, experts, dataset.labels, holdout, size, config.seed, progress)

  held = validate(budget.experts(graph, overrides), 0, 80)
  if not any(expert.has_embeddings for expert in held.experts):  # Only label propagation is left.
    raise InputError(DIVERGED)
  # A named method is the only expert, so nothing else can serve the nodes without edges.
  has_situations = config.method == "auto" and size.entries > 0
  situations, held_situations = _situations(held, components, labels, has_situations)
  balanced = _balanced_blends(held, held_situations, holdout, has_situations)
  main_weights = balanced[Situation.CONNECTED].weights
  if has_situations and (added := edge_free_experts(graph, size, held.experts, main_weights)):
    held = held.joined(validate(added, 80, 85))
    balanced = _balanced_blends(held, held_situations, holdout, has_situations)

  shares = _class_shares(held, balanced[Situation.CONNECTED], labels, holdout)
  rows = np.ones(len(held.nodes), bool)
  blender = Blender(held, held_situations, shares.shares, rows, holdout)
  blends = [blender.calibrated(Situation(index), own) for index, own in enumerate(balanced)]
  ensemble = _ensemble(graph, held, blends, holdout, config.seed, callbacks.part(85, 100, 100))
  model = Model(
    origins=columns.origins,
    correction=columns.correction,
    profile=ColumnProfile.fit(training, np.array(spec.kinds)),
    spec=spec,
    statistics=transforms.statistics,
    ensemble=ensemble,
    decision=Decision.most_probable(dataset.num_classes),
    training_graph=describe_training_graph(
      training, undirected, graph.stored_positions, components
    ),
  )
  scored = model.score(
    Inputs(graph, labels, situations, on_small_environments(columns.correction, dataset))
  )
  score, targets = config.optimize or "macro_f1", _nodes_to_predict(dataset, held, holdout)
  decision = fit_decision(scored.probabilities[targets], score, shares_are_known=shares.is_random)
  model = dataclasses.replace(model, decision=decision)
  if len(blends) > Situation.ISOLATED:
    likeliest, has_class = scored.probabilities.argmax(axis=1), training.kind_of_node == 0
    few_edges = FewEdges.fit(undirected, labels, likeliest, has_class)
    model = dataclasses.replace(model, few_edges=few_edges)
  return Fitted(
    model=model,
    prediction=model.decide(scored),
    scored=scored,
    graph=graph,
    held_out=held,
    held_out_situations=held_situations,
    holdout=holdout,
    weights=balanced[Situation.CONNECTED].weights,
    class_shares=shares,
    shift=columns.shift,
    score=score,
    notes=notes + budget.notes,
  )


def _feature_spec(dataset: Dataset, size: Size, lean: bool, directed: bool | None) -> FeatureSpec:
  kinds = resolve_kinds(dataset.features, dataset.column_kinds)
  spec = FeatureSpec(tuple(kinds.tolist()), tuple(dataset.relations), lean=lean)
  spec = spec.smoothing_once() if size.is_large and size.is_dense else spec
  return choose_edges(dataset, spec, directed)


def _situations(
  held: HeldOut, components: np.ndarray, labels: np.ndarray, has_situations: bool
) -> tuple[np.ndarray, np.ndarray]:
  """Every node's, and each held-out row's given the labels of the other folds."""
  of_rows = np.full(len(held.nodes), Situation.CONNECTED, np.int8)
  if not has_situations:
    return np.full(len(labels), Situation.CONNECTED, np.int8), of_rows
  for fold in np.unique(held.folds):
    own, has_label = held.nodes[held.folds == fold], labels >= 0
    has_label[own] = False
    of_rows[held.folds == fold] = find_situations(components, has_label)[own]
  return find_situations(components, labels >= 0), of_rows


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


def _balanced_blends(
  held: HeldOut, situations: np.ndarray, holdout: Holdout, has_situations: bool
) -> list[Blend]:
  """For each situation in turn, as far as the model can serve it."""
  num_classes = held.log_probs.shape[2]
  blender = Blender(held, situations, np.ones(num_classes), np.ones(len(situations), bool), holdout)
  has_portable = Situation.UNREACHED.allows(held.experts).any()
  served = list(Situation)[: 3 if has_situations and has_portable else 1 + has_portable]
  return list(map(blender.balanced, served))


def _ensemble(
  graph: GraphFeatures,
  held: HeldOut,
  blends: list[Blend],
  holdout: Holdout,
  seed: int,
  callbacks: Callbacks,
) -> Ensemble:
  """The experts that count, trained on all the labels."""
  # The embeddings' expert is the one that counts most. With features, it should suit any graph.
  weights = blends[min(len(blends) - 1, bool(graph.available("own")))].weights
  embedder = int(np.argmax(np.where([e.has_embeddings for e in held.experts], weights, -1)))
  kept = np.union1d(np.flatnonzero(sum(blend.weights for blend in blends)), [embedder]).tolist()
  return Ensemble(
    experts=[held.experts[index] for index in kept],
    parameters=[_final_parameters(graph, held, index, holdout, seed, callbacks) for index in kept],
    blends=[Blend(blend.weights[kept], blend.offsets) for blend in blends],
    floor=FLOOR,
    embedding_expert=kept.index(embedder),
  )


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


def _nodes_to_predict(dataset: Dataset, held: HeldOut, holdout: Holdout) -> np.ndarray:
  """Those that the decision is made for. Where nearly all are labelled, all stand in."""
  if holdout.is_validation_set:
    return held.nodes
  unlabelled = np.flatnonzero((dataset.labels < 0) & (dataset.kind_of_node == 0))
  return unlabelled if len(unlabelled) >= MIN_TARGETS else np.flatnonzero(dataset.kind_of_node == 0)
