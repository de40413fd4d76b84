"""A trained classifier, and its predictions."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import scipy.special

from nodereg_jax.classifier.anchors import Anchors, is_anchored, recall
from nodereg_jax.classifier.costs import Size, host_bytes
from nodereg_jax.classifier.environments import environment_names
from nodereg_jax.config import Reading
from nodereg_jax.data import Dataset, limits
from nodereg_jax.errors import InputError
from nodereg_jax.methods.auto import (
  Basis,
  Blend,
  Expert,
  Views,
  apply_expert,
  make_views,
  to_evidence,
  to_float32,
)
from nodereg_jax.methods.auto.defence import MIN_NODES, Defence
from nodereg_jax.tables import Schema, read_graph
from nodereg_jax.tables.table import listed
from nodereg_jax.training import Named, Progress


@dataclasses.dataclass(frozen=True)
class Predictions:
  """One row per node of the kind that has labels, in the order in which they were given.

  Attributes:
    ids: As they were given, or positions.
    classes: The names of the columns of `probabilities`.
    probabilities: `[nodes, classes]`.
    embeddings: `[nodes, width]`: the hidden layer of the network that counts most.
    notes: What the user should know about them.
  """

  ids: np.ndarray
  classes: list[Any]
  probabilities: np.ndarray
  embeddings: np.ndarray
  notes: tuple[str, ...] = ()

  @property
  def labels(self) -> np.ndarray:
    return class_array(self.classes)[self.probabilities.argmax(axis=1)]

  @property
  def confidence(self) -> np.ndarray:
    return self.probabilities.max(axis=1)

  def to_frame(self) -> pd.DataFrame:
    """Columns `id`, `prediction`, `confidence`, and `p_<class>` for each class."""
    first = {"id": self.ids, "prediction": self.labels, "confidence": self.confidence}
    rest = {f"p_{name}": p for name, p in zip(self.classes, self.probabilities.T, strict=True)}
    return pd.DataFrame(first | rest)


@dataclasses.dataclass(frozen=True)
class Classifier:
  """Everything that `predict` needs.

  Attributes:
    classes: Their names.
    reading: How the training data was read.
    schema: What its tables and columns were taken for.
    origins: What is subtracted from each feature before it is rounded to float32.
    relations: The names of the types of edge.
    basis: The fitted feature transforms.
    experts: Those with a weight in either blend.
    variables: Each expert's.
    blend: For the training graph and what grows from it.
    portable_blend: For other nodes; None if the model has nothing to go by there.
    embedding_expert: The index of the expert whose hidden layer is the embedding.
    anchors: The training graph's labels and positions.
    defence: What is done to the columns against shift, if it was trained across environments.
  """

  classes: list[Any]
  reading: Reading
  schema: Schema
  origins: np.ndarray
  relations: list[str]
  basis: dict[str, np.ndarray]
  experts: list[Expert]
  variables: list[Named]
  blend: Blend
  portable_blend: Blend | None
  embedding_expert: int
  anchors: Anchors
  defence: Defence | None = None

  def predict(
    self,
    nodes: Any = None,
    edges: Any = None,
    *,
    environments: Any = None,
    text_progress: Progress | None = None,
    **reading: Any,
  ) -> Predictions:
    """Classifies the training graph, that graph with new nodes, or a different graph.

    Args:
      nodes: As for `fit`: tables if the model was trained on tables, and else arrays. A `Dataset`
        suits any model.
      edges: As for `fit`.
      environments: As for `fit`. They, or their column, are needed if the model centres columns.
      text_progress: As for `fit`.
      **reading: `id`, `source`, `target`, `weight`, `edge_type`, `header`, `dates`, `decimal`,
        `allow_unlisted`, `text_model` or `environment`, if unlike in training.
    """
    # The schema holds what these came to, and the new tables may show otherwise.
    unset: dict[str, Any] = dict.fromkeys(["id", "header", "decimal", "edge_type", "text_model"])
    how = dataclasses.replace(self.reading, **unset | reading)
    how = how if self._centers else dataclasses.replace(how, environment=None)
    inputs = read_graph(
      nodes, edges, None, how, environments=environments, schema=self.schema, progress=text_progress
    )
    return self._classify(inputs.dataset, inputs.warnings)

  @property
  def _centers(self) -> bool:
    return self.defence is not None and bool(self.defence.centered.any())

  def _check(self, dataset: Dataset) -> None:
    if self._centers and dataset.environments is None:
      raise InputError(
        "This model centres features in each environment, so it needs environments=."
      )
    if (width := dataset.features.shape[1]) != len(self.origins):
      raise InputError(f"The model needs {len(self.origins)} features, not {width}.")
    if missing := [name for name in self.relations if name not in dataset.relations]:
      raise InputError(f"The model needs to know which edges are of the types {listed(missing)}.")
    size = Size.of(dataset, len(self.classes))
    needed = host_bytes(size, lean=bool(self.basis.get("lean")))
    limits.check_memory(size.nodes, size.entries, needed, limits.available_bytes())

  def _classify(self, dataset: Dataset, warnings: Sequence[str]) -> Predictions:
    self._check(dataset)
    recalled = recall(self.anchors, dataset)
    features = to_float32(dataset.features, self.origins)
    if self.defence:
      features = self.defence.apply(features, environment_names(dataset))
    views = make_views(
      features,
      self.basis["kinds"],
      dataset.adjacency,
      Basis(self.basis),
      relations={name: dataset.relations[name] for name in self.relations},
      known_positions=(recalled.positions, recalled.is_known),
    )
    anchored = is_anchored(views.undirected, recalled.is_known) | recalled.is_known
    if self.portable_blend is None and not anchored.any():
      raise InputError(
        "This model knows nodes by their place in the training graph; this is another graph."
      )
    evidence, _, embeddings = consult(
      self.experts,
      self.variables,
      views,
      recalled.classes,
      len(self.classes),
      self.embedding_expert,
    )
    return self.decide(dataset, evidence, embeddings, anchored, warnings)

  def decide(
    self,
    dataset: Dataset,
    evidence: np.ndarray,
    embeddings: np.ndarray,
    anchored: np.ndarray,
    warnings: Sequence[str],
  ) -> Predictions:
    """Blends the experts' evidence, for the user's rows in their order."""
    logits, notes, rows = self.blend(evidence), list(warnings), dataset.listed_nodes
    if self.portable_blend is not None and not anchored[rows].all():
      logits[~anchored] = self.portable_blend(evidence[:, ~anchored])
      if any(
        w and not e.is_portable for e, w in zip(self.experts, self.blend.weights, strict=True)
      ):
        notes.append(
          f"{np.sum(~anchored[rows]):,} of {len(rows):,} nodes have no path to the training "
          "graph, so they are classified by their features and local structure alone."
        )
    if self.defence and self._centers and (environments := environment_names(dataset)) is not None:
      names, sizes = np.unique(environments[rows], return_counts=True)
      if small := np.setdiff1d(names[sizes < MIN_NODES], self.defence.names).tolist():
        notes.append(
          f"These environments have under {MIN_NODES} nodes, too few to correct for their "
          f"shift, so trust their predictions less: {listed(small)}."
        )
    ids, probabilities = id_array(dataset, rows), scipy.special.softmax(logits[rows], axis=1)
    return Predictions(ids, self.classes, probabilities, embeddings[rows], tuple(notes))


def id_array(dataset: Dataset, nodes: np.ndarray) -> np.ndarray:
  """Numbers get NumPy's own type, so that they join with the user's column."""
  ids = dataset.node_ids[nodes]
  is_numeric = pd.api.types.infer_dtype(ids) in ("integer", "floating")
  return pd.Series(ids).infer_objects().to_numpy() if is_numeric else ids


def class_array(classes: Sequence[Any]) -> np.ndarray:
  """Of NumPy's own type where that changes no class, and otherwise of objects."""
  if {type(name) for name in classes} in ({bool}, {int}, {float}, {str}):
    native = np.array(classes)
    if list(map(repr, native.tolist())) == list(map(repr, classes)):
      return native
  return np.fromiter(classes, object, len(classes))


def consult(
  experts: list[Expert],
  variables: list[Named],
  views: Views,
  known: np.ndarray,
  num_classes: int,
  embedder: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
  """Every expert's evidence on every node, and one expert's logits and hidden layer."""
  evidence = np.empty((len(experts), len(known), num_classes), np.float32)
  for index, (expert, own) in enumerate(zip(experts, variables, strict=True)):
    outputs = apply_expert(views, expert, own, known, num_classes)
    evidence[index] = to_evidence(outputs[0])
    if index == embedder:
      kept = outputs
  return evidence, *kept
