"""What `auto` has learned. It applies stored values, and fits nothing."""

import dataclasses
from typing import NamedTuple

import numpy as np
import scipy.special

from nodereg_jax.auto import notes as describe
from nodereg_jax.auto.costs import Size, host_bytes
from nodereg_jax.auto.decision import Decision
from nodereg_jax.auto.ensemble import Ensemble
from nodereg_jax.auto.features.columns import to_float32
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.features.spec import FeatureSpec
from nodereg_jax.auto.features.transforms import Transforms
from nodereg_jax.auto.few_edges import FewEdges
from nodereg_jax.auto.local import LocalModel
from nodereg_jax.auto.shift.correction import ShiftCorrection
from nodereg_jax.auto.shift.environments import environment_names
from nodereg_jax.auto.situations import Situation, connected_components, find_situations
from nodereg_jax.auto.training_graph import (
  KnownNodes,
  TrainingGraph,
  find_training_nodes,
  share_of_edges_present,
)
from nodereg_jax.auto.values.changes import find_changes
from nodereg_jax.auto.values.imputation import Imputer
from nodereg_jax.auto.values.profile import ColumnProfile
from nodereg_jax.data import Dataset, limits
from nodereg_jax.errors import InputError
from nodereg_jax.tables.table import listed

_LOCAL_NODES, _LOCAL_NODES_PER_TARGET = 5000, 20
_MOST_EDGES = 0.9


class Prediction(NamedTuple):
  """For every node of a graph.

  Attributes:
    probabilities: `[nodes, classes]`, calibrated under the true class shares.
    classes: `[nodes]`: the decision.
    embeddings: `[nodes, width]`.
    was_trained_on: `[nodes]`: whether the model knows the node's label.
    is_unusual: `[nodes]`: whether it is in another situation than a well-connected training node.
    notes: What the user should know about them.
  """

  probabilities: np.ndarray
  classes: np.ndarray
  embeddings: np.ndarray
  was_trained_on: np.ndarray
  is_unusual: np.ndarray
  notes: list[str]


class Inputs(NamedTuple):
  """A graph as the experts see it.

  Attributes:
    graph: Its blocks of features.
    labels: The training labels that apply to it, and otherwise -1.
    situations: Each node's `Situation`.
    notes: What the user should know about it.
    lacking_edges: The nodes with fewer edges than the model is calibrated for.
    is_part: Whether it is only part of the training graph.
  """

  graph: GraphFeatures
  labels: np.ndarray
  situations: np.ndarray
  notes: list[str]
  lacking_edges: np.ndarray = np.zeros(0, int)
  is_part: bool = False


class Scored(NamedTuple):
  """The ensemble's opinion of every node, with the inputs that gave `logits`.

  Attributes:
    inputs: With stand-ins for any unfamiliar values.
    logits: The ensemble's.
    probabilities: From those, but averaged over stand-ins where a node has any.
    imputed: The nodes that have any.
    embedding_logits: The embedding expert's own.
    embeddings: `[nodes, width]`.
  """

  inputs: Inputs
  logits: np.ndarray
  probabilities: np.ndarray
  imputed: np.ndarray
  embedding_logits: np.ndarray
  embeddings: np.ndarray


class _Recognized(NamedTuple):
  """A graph in the training units. `found` places in it the training nodes whose labels apply."""

  graph: GraphFeatures
  found: np.ndarray
  is_part: bool
  is_another_day: bool
  notes: list[str]


@dataclasses.dataclass(frozen=True)
class Model:
  """Columns → blocks of features → experts → blend → probabilities → decision.

  Attributes:
    origins: What is subtracted from each feature before it is rounded to float32.
    correction: What is done to the columns against shift, if it was trained across environments.
    profile: The columns' usual values after that. A model of format 3 has none.
    spec: How the blocks are made.
    statistics: Those of the fitted feature transforms.
    ensemble: Gives calibrated logits.
    decision: From probabilities to classes.
    training_graph: Its labels and positions.
    few_edges: For new nodes with few of them, if the model can do without edges.
  """

  origins: np.ndarray
  correction: ShiftCorrection | None
  profile: ColumnProfile | None
  spec: FeatureSpec
  statistics: dict[str, np.ndarray]
  ensemble: Ensemble
  decision: Decision
  training_graph: TrainingGraph
  few_edges: FewEdges | None = None

  @property
  def needs_environments(self) -> bool:
    return self.correction is not None and bool(self.correction.centered.any())

  def predict(self, dataset: Dataset) -> Prediction:
    """Classifies the training graph, that graph with new nodes, or a different graph."""
    return self.decide(self.score(self.prepare(dataset)))

  def prepare(self, dataset: Dataset) -> Inputs:
    self._check(dataset)
    training, size = self.training_graph, len(dataset.labels)
    last_notes = describe.on_small_environments(self.correction, dataset)
    recognized = self._recognized(self._with_corrected_features(dataset))
    graph, found, is_part, is_another_day, notes = recognized
    known = KnownNodes.of(training, found, size)
    undirected, reaches_label = graph.edges().undirected, np.zeros(size, bool)
    reaches_label[found[(found >= 0) & training.reaches_label]] = True
    if len(self.ensemble.blends) == 1 and not reaches_label.any():
      raise InputError(
        "This model knows nodes by their place in the training graph, and finds too few of its "
        "edges here. Pass the training edges with the new ones, or run fit on this graph."
      )
    situations = find_situations(connected_components(undirected), reaches_label)
    if training.edges.size and not is_another_day:
      notes += self._situation_notes(situations, known.is_known, dataset)
    if len(self.ensemble.blends) <= Situation.ISOLATED:
      situations[reaches_label] = Situation.CONNECTED

    degrees, is_new = np.diff(undirected.indptr), ~known.is_known & (dataset.kind_of_node == 0)
    usual = self.few_edges.usual_degree if self.few_edges else 0
    lacking_edges = np.flatnonzero(is_new & (degrees > 0) & (degrees < usual))
    notes += describe.on_few_edges(len(lacking_edges), int(is_new.sum()))
    return Inputs(graph, known.classes, situations, notes + last_notes, lacking_edges, is_part)

  def score(self, inputs: Inputs) -> Scored:
    given = inputs.graph.dataset
    cells = self.profile.unfamiliar(given) if self.profile else []
    if self.profile and cells:
      imputer = Imputer(self.profile, self.training_graph.classes, cells)
      filled = imputer.filled(given.features)
      notes = describe.on_unfamiliar(cells, self.profile, len(given.listed_nodes))
      inputs = inputs._replace(graph=inputs.graph.with_features(filled), notes=inputs.notes + notes)
    logits, embedded = self.ensemble.logits_and_embeddings(*inputs[:3])
    probabilities = scipy.special.softmax(logits, axis=1)
    nodes = imputer.nodes if cells else np.zeros(0, int)
    if cells:
      most = max(_LOCAL_NODES, _LOCAL_NODES_PER_TARGET * len(nodes))
      local = LocalModel(self.ensemble, *inputs[:3], nodes, logits[nodes], most)
      probabilities[nodes] = imputer.probabilities(local, given.features, logits.shape[1])
    if len(inputs.lacking_edges):
      probabilities[inputs.lacking_edges] = self._with_few_edges(inputs, probabilities)
    assert embedded.embeddings is not None
    return Scored(inputs, logits, probabilities, nodes, embedded.logits, embedded.embeddings)

  def decide(self, scored: Scored) -> Prediction:
    classes, inputs = self.decision(scored.probabilities), scored.inputs
    is_unusual = (inputs.situations != Situation.CONNECTED) & bool(self.training_graph.edges.size)
    is_unusual |= inputs.is_part
    is_unusual[np.append(scored.imputed, inputs.lacking_edges)] = True
    return Prediction(
      scored.probabilities, classes, scored.embeddings, inputs.labels >= 0, is_unusual, inputs.notes
    )

  def _recognized(self, dataset: Dataset) -> _Recognized:
    training, transforms = self.training_graph, Transforms(self.statistics)

    def features_of(dataset: Dataset, found: np.ndarray) -> GraphFeatures:
      known = KnownNodes.of(training, found, len(dataset.labels))
      return GraphFeatures(dataset, self.spec, transforms, len(self.decision.weights), known)

    found = find_training_nodes(training, dataset)
    graph = features_of(dataset, found)
    share = share_of_edges_present(training, found, graph.edges().undirected)
    is_part = share < _MOST_EDGES
    notes = describe.on_part_of_graph(found, share) if is_part else []
    if self.profile is None:
      return _Recognized(graph, found, is_part, False, notes)
    changes = find_changes(self.profile, training.classes, found, dataset, is_part)
    if changes.stale or changes.conversions:
      found = np.full_like(found, -1) if changes.stale else found
      features = changes.in_former_units(dataset.features)
      graph = features_of(dataclasses.replace(dataset, features=features), found)
    notes += describe.on_changes(changes, self.profile)
    return _Recognized(graph, found, is_part, bool(changes.stale), notes)

  def _with_few_edges(self, inputs: Inputs, probabilities: np.ndarray) -> np.ndarray:
    """Those of `inputs.lacking_edges`, moved towards what they would be without any edges."""
    assert self.few_edges is not None
    graph, nodes = inputs.graph, inputs.lacking_edges
    no_labels, isolated = np.full(len(nodes), -1), np.full(len(nodes), Situation.ISOLATED)
    alone = self.ensemble.logits(graph.without_edges(nodes), no_labels, isolated)
    trust = self.few_edges.trust(np.diff(graph.edges().undirected.indptr)[nodes, None])
    return trust * probabilities[nodes] + (1 - trust) * scipy.special.softmax(alone, axis=1)

  def _with_corrected_features(self, dataset: Dataset) -> Dataset:
    features = to_float32(dataset.features, self.origins)
    if self.correction:
      features = self.correction.transform(features, environment_names(dataset))
      dataset = dataset.with_features(self.correction.kept)
    return dataclasses.replace(dataset, features=features)

  def _situation_notes(
    self, situations: np.ndarray, is_known: np.ndarray, dataset: Dataset
  ) -> list[str]:
    """Of the new nodes. `fit` has spoken of the others."""
    nodes = dataset.listed_nodes
    situations = np.where(is_known, Situation.CONNECTED, situations)[nodes]
    weights = self.ensemble.blends[Situation.CONNECTED].weights
    if Situation.UNREACHED.allows(self.ensemble.experts)[weights > 0].all():
      situations[situations == Situation.UNREACHED] = Situation.CONNECTED  # It is all the same.
    return describe.on_situations(situations, len(self.ensemble.blends) > Situation.ISOLATED)

  def _check(self, dataset: Dataset) -> None:
    if self.needs_environments and dataset.environments is None:
      raise InputError(
        "This model centres features in each environment, so it needs environments=."
      )
    if (width := dataset.features.shape[1]) != len(self.origins):
      raise InputError(f"The model needs {len(self.origins)} features, not {width}.")
    if missing := [name for name in self.spec.relations if name not in dataset.relations]:
      raise InputError(f"The model needs to know which edges are of the types {listed(missing)}.")
    size = Size.of(dataset, len(self.decision.weights))
    needed = host_bytes(size, self.spec.lean)
    limits.check_memory(size.nodes, size.entries, needed, limits.available_bytes())
