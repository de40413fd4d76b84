"""`explain`: predict a graph, and describe what moved one of its nodes."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import pandas as pd
import scipy.special

from nodereg_jax import auto
from nodereg_jax.auto.features.columns import to_dense
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.classifier.explanation.attribution import Effects, measure_effects
from nodereg_jax.classifier.explanation.result import Explanation
from nodereg_jax.classifier.explanation.values import Values
from nodereg_jax.classifier.identities import find_class, id_array, id_columns
from nodereg_jax.classifier.model import Classifier
from nodereg_jax.config import Reading
from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.parallel import blas_threads_for
from nodereg_jax.tables.by_id import find_nodes
from nodereg_jax.tables.table import listed, shown
from nodereg_jax.training import Progress

_ROUNDING, _MOST = 1e-5, 0.75


def explain(
  model: Classifier,
  nodes: Any = None,
  edges: Any = None,
  *,
  node: Any,
  positive: Any = None,
  environments: Any = None,
  text_progress: Progress | None = None,
  id: str | None = None,
  source: str | None = None,
  target: str | None = None,
  weight: str | None = None,
  edge_type: str | None = None,
  environment: str | None = None,
  header: bool | None = None,
  dates: Literal["day_first", "month_first"] | None = None,
  decimal: Literal["point", "comma"] | None = None,
  allow_unlisted: bool | None = None,
  text_model: str | None = None,
) -> Explanation:
  """The columns and neighbours that moved one node's prediction.

  Args:
    model: From `fit` or `load`.
    nodes: As for `Classifier.predict`.
    edges: As for `Classifier.predict`.
    node: Its id, or with arrays its position.
    positive: The class to explain. Default: the predicted one.
    environments: This and the rest are as for `Classifier.predict`.

  Raises:
    InputError: If there is no such node or class, or `predict` would refuse the graph.
  """
  reading = Reading.among(locals())
  asked = None if positive is None else find_class(model.classes, positive)
  inputs = model.read(nodes, edges, environments, text_progress, **reading)
  dataset, learned = inputs.dataset, model.learned
  index = _find_node(dataset, node)
  with blas_threads_for(len(dataset.labels)):
    prepared = learned.prepare(dataset)
    scored = learned.score(prepared)
    prediction = learned.decide(scored)
    predicted = int(prediction.classes[index])
    explained = predicted if asked is None else asked
    effects = measure_effects(learned.ensemble, scored, index, explained)

  graph, labels = scored.inputs.graph, scored.inputs.labels
  for column in _imputed_columns(prepared.graph.dataset, graph.dataset, index):
    effects.own.pop(column, None)  # The model never saw the node's value.
  neighbors = graph.edges().undirected[[index]].indices
  probabilities = prediction.probabilities[index]
  columns = _column_table(effects, Values(dataset, model.schema), graph, index, neighbors)
  columns = columns[abs(columns["effect"]) > _ROUNDING]
  around = _neighbor_table(effects, model, graph, prediction, labels, index)
  label = model.classes[labels[index]] if labels[index] >= 0 else None
  return Explanation(
    id=id_array(dataset, np.array([index])).tolist()[0],
    name="" if dataset.node_names is None else str(dataset.node_names[index]),
    prediction=model.classes[predicted],
    confidence=float(probabilities[predicted]),
    explained=model.classes[explained],
    probability=float(probabilities[explained]),
    was_trained_on=label is not None,
    degree=len(neighbors),
    columns=_ranked(columns, probabilities, explained),
    neighbors=_ranked(around, probabilities, explained),
    notes=(*_notes(label, len(neighbors), effects), *inputs.warnings, *prediction.notes),
  )


def _find_node(dataset: Dataset, wanted: Any) -> int:
  """Among the kind that has labels, since another kind may use the same ids."""
  rows, query = dataset.listed_nodes, np.fromiter([wanted], object, 1)
  if (found := find_nodes(query, dataset.node_ids[rows])[0]) >= 0:
    return int(rows[found])
  others = pd.unique(dataset.node_ids[dataset.kind_of_node > 0])
  if len(others) and find_nodes(query, others)[0] >= 0:
    raise InputError(f"The node {shown(wanted)} is of a kind that the model does not classify.")
  examples = listed(dataset.node_ids[rows[:3]].tolist())
  raise InputError(f"There is no node {shown(wanted)}. The first ids are {examples}.")


def _imputed_columns(given: Dataset, filled: Dataset, node: int) -> list[str]:
  before, after = (to_dense(own.features[[node]])[0] for own in (given, filled))
  differs = ~np.isclose(before, after, rtol=0, atol=0, equal_nan=True)
  return [name for name, own in given.features_by_column().items() if differs[own].any()]


def _column_table(
  effects: Effects, values: Values, graph: GraphFeatures, node: int, neighbors: np.ndarray
) -> pd.DataFrame:
  names, rows = graph.dataset.column_names, []
  around = {int(feature): effects.leaning[feature] for feature in np.flatnonzero(effects.leaning)}
  sides = [
    ("node", effects.own, np.array([node]), effects.words),
    ("neighbors", effects.around, neighbors, around),
  ]
  for side, by_column, nodes, words in sides:
    for column, effect in by_column.items():
      agreeing = {names[feature]: np.sign(effect) * own for feature, own in words.items()}
      rows.append((column, side, values.describe(column, nodes, agreeing), effect))
  return pd.DataFrame(rows, columns=["column", "of", "value", "effect"]).astype({"effect": float})


def _neighbor_table(
  effects: Effects,
  model: Classifier,
  graph: GraphFeatures,
  prediction: auto.Prediction,
  labels: np.ndarray,
  node: int,
) -> pd.DataFrame:
  neighbors, names = np.array(list(effects.neighbors), int), [*model.classes, None]
  named = lambda classes: pd.Series([names[own] for own in classes[neighbors]], dtype=object)
  return pd.DataFrame(
    {
      **id_columns(graph.dataset, neighbors),
      "label": named(labels),
      "prediction": named(np.where(graph.dataset.kind_of_node == 0, prediction.classes, -1)),
      "relation": [_relation(graph, node, other) for other in neighbors],
      "effect": np.array(list(effects.neighbors.values()), float),
    }
  )


def _relation(graph: GraphFeatures, node: int, other: int) -> str:
  """The types of the edges between two nodes, with their direction if the model goes by it."""
  found = []
  for name in graph.relations or [None]:
    adjacency = graph.edges(name).adjacency
    is_out, is_in = bool(adjacency[node, other]), bool(adjacency[other, node])
    if is_out or is_in:
      direction = "both ways" if is_out and is_in else "out" if is_out else "in"
      found.append(" ".join(filter(None, [name, direction * graph.spec.directed])))
  return ", ".join(found)


def _ranked(table: pd.DataFrame, probabilities: np.ndarray, explained: int) -> pd.DataFrame:
  rest = np.delete(probabilities, explained).sum()
  odds = np.log(max(probabilities[explained], 1e-300)) - np.log(max(rest, 1e-300))
  table = table.assign(probability_without=scipy.special.expit(odds - table["effect"]))
  return table.sort_values("effect", key=abs, ascending=False, kind="stable", ignore_index=True)


def _notes(label: Any, degree: int, effects: Effects) -> Iterator[str]:
  if label is not None:
    yield (
      f"The model was trained on this node's label, {shown(label)}, so it may be surer than "
      "the columns and neighbours alone would make it."
    )
  if not degree:
    yield "This node has no edges, so no neighbour can move it."
  elif (measured := len(effects.neighbors)) < degree:
    yield f"Of this node's {degree:,} neighbours, the {measured} likeliest to matter were measured."
  if effects.seen < _MOST * degree:
    yield f"The effects come from a sample of {effects.seen:,} of its neighbours, and are rough."
