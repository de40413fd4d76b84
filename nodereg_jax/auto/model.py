"""What `auto` has learned. It applies stored values, and fits nothing."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy.special

from nodereg_jax.auto.blend import Blend, floored_log_probs
from nodereg_jax.auto.costs import Size, host_bytes
from nodereg_jax.auto.decision import Decision
from nodereg_jax.auto.experts import Expert, Output, Parameters
from nodereg_jax.auto.features.columns import to_float32
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.features.spec import FeatureSpec
from nodereg_jax.auto.features.transforms import Transforms
from nodereg_jax.auto.shift.correction import MIN_NODES, ShiftCorrection
from nodereg_jax.auto.shift.environments import environment_names
from nodereg_jax.auto.training_graph import TrainingGraph, find_known_nodes, reaches_known
from nodereg_jax.data import Dataset, limits
from nodereg_jax.errors import InputError
from nodereg_jax.tables.table import listed


class Prediction(NamedTuple):
  """For every node of a graph.

  Attributes:
    probabilities: `[nodes, classes]`, calibrated under the true class shares.
    classes: `[nodes]`: the decision.
    embeddings: `[nodes, width]`.
    notes: What the user should know about them.
  """

  probabilities: np.ndarray
  classes: np.ndarray
  embeddings: np.ndarray
  notes: list[str]


@dataclasses.dataclass(frozen=True)
class Model:
  """Columns → blocks of features → experts → blend → probabilities → decision.

  Attributes:
    origins: What is subtracted from each feature before it is rounded to float32.
    correction: What is done to the columns against shift, if it was trained across environments.
    spec: How the blocks are made.
    statistics: Those of the fitted feature transforms.
    experts: Those with a weight in either blend.
    parameters: For each expert, one set or several, whose logits are averaged.
    floor: Of the experts' probabilities.
    blend: Gives calibrated logits, for the training graph and what grows from it.
    portable_blend: For other nodes; None if the model has nothing to go by there.
    decision: From probabilities to classes.
    embedding_expert: The index of the expert that gives the embeddings.
    training_graph: Its labels and positions.
  """

  origins: np.ndarray
  correction: ShiftCorrection | None
  spec: FeatureSpec
  statistics: dict[str, np.ndarray]
  experts: list[Expert]
  parameters: list[list[Parameters]]
  floor: float
  blend: Blend
  portable_blend: Blend | None
  decision: Decision
  embedding_expert: int
  training_graph: TrainingGraph

  @property
  def needs_environments(self) -> bool:
    return self.correction is not None and bool(self.correction.centered.any())

  def predict(self, dataset: Dataset) -> Prediction:
    """Classifies the training graph, that graph with new nodes, or a different graph."""
    self._check(dataset)
    known, features = find_known_nodes(self.training_graph, dataset), dataset.features
    features = to_float32(features, self.origins)
    if self.correction:
      features = self.correction.transform(features, environment_names(dataset))
    prepared = dataclasses.replace(dataset, features=features)
    transforms, num_classes = Transforms(self.statistics), len(self.blend.offsets)
    graph = GraphFeatures(prepared, self.spec, transforms, num_classes, known)
    is_connected = reaches_known(graph.edges().undirected, known.is_known)
    if self.portable_blend is None and not is_connected.any():
      raise InputError(
        "This model knows nodes by their place in the training graph; this is another graph."
      )
    blends = [(self.blend, np.ones(len(is_connected), bool))]
    if self.portable_blend is not None:
      blends = [(self.blend, is_connected), (self.portable_blend, ~is_connected)]
    logits, output = apply_experts(
      graph, self.experts, self.parameters, known.classes, blends, self.embedding_expert, self.floor
    )
    assert output.embeddings is not None
    probabilities = scipy.special.softmax(logits, axis=1)
    notes = [
      *self._connection_notes(is_connected[dataset.listed_nodes]),
      *self.shift_notes(dataset),
    ]
    return Prediction(probabilities, self.decision(probabilities), output.embeddings, notes)

  def shift_notes(self, dataset: Dataset) -> list[str]:
    environments = environment_names(dataset)
    if not (self.correction and self.needs_environments) or environments is None:
      return []
    names, sizes = np.unique(environments[dataset.listed_nodes], return_counts=True)
    if not (small := np.setdiff1d(names[sizes < MIN_NODES], self.correction.names).tolist()):
      return []
    return [
      f"These environments have under {MIN_NODES} nodes, too few to correct for their "
      f"shift, so trust their predictions less: {listed(small)}."
    ]

  def _connection_notes(self, is_connected: np.ndarray) -> list[str]:
    used = [expert for expert, w in zip(self.experts, self.blend.weights, strict=True) if w]
    if self.portable_blend is None or is_connected.all() or all(e.is_portable for e in used):
      return []
    return [
      f"{np.sum(~is_connected):,} of {len(is_connected):,} nodes have no path to the training "
      "graph, so they are classified by their features and local structure alone."
    ]

  def _check(self, dataset: Dataset) -> None:
    if self.needs_environments and dataset.environments is None:
      raise InputError(
        "This model centres features in each environment, so it needs environments=."
      )
    if (width := dataset.features.shape[1]) != len(self.origins):
      raise InputError(f"The model needs {len(self.origins)} features, not {width}.")
    if missing := [name for name in self.spec.relations if name not in dataset.relations]:
      raise InputError(f"The model needs to know which edges are of the types {listed(missing)}.")
    size = Size.of(dataset, len(self.blend.offsets))
    needed = host_bytes(size, self.spec.lean)
    limits.check_memory(size.nodes, size.entries, needed, limits.available_bytes())


def apply_experts(
  graph: GraphFeatures,
  experts: Sequence[Expert],
  parameters: Sequence[Sequence[Parameters]],
  labels: np.ndarray,
  blends: Sequence[tuple[Blend, np.ndarray]],
  embedding_expert: int,
  floor: float,
) -> tuple[np.ndarray, Output]:
  """The blended logits, and the embedding expert's output. Each blend has a mask of its nodes."""
  blends = [(blend, mask) for blend, mask in blends if mask.any()]
  logits = np.zeros((len(labels), graph.num_classes))
  for blend, mask in blends:
    logits[mask] = blend.offsets
  for index, (expert, members) in enumerate(zip(experts, parameters, strict=True)):
    weights = sum((blend.weights[index] * mask for blend, mask in blends), np.zeros(len(labels)))
    if weights.any() or index == embedding_expert:
      output = expert.predict(graph, members[0], labels, embed=index == embedding_expert)
      others = (expert.predict(graph, member, labels).logits for member in members[1:])
      logits += weights[:, None] * floored_log_probs(
        sum(others, output.logits) / len(members), floor
      )
      if index == embedding_expert:
        embedded = output
  return logits, embedded
