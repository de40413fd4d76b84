"""What `fit` has to say about the input and the nodes, as plain values for the reports."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from nodereg_jax.auto import Fitted, Prediction
from nodereg_jax.auto.features.transforms import PCA
from nodereg_jax.auto.holdout import confined_classes, stratified_sample
from nodereg_jax.classifier import scores
from nodereg_jax.data import Dataset
from nodereg_jax.tables import Schema, description
from nodereg_jax.tables.table import listed

_PICTURED_NODES, _SUGGESTIONS = 2000, 20


def describe_input(schema: Schema, dataset: Dataset) -> dict[str, Any]:
  """How it was read."""
  return {
    "node_kinds": description.describe_kinds(schema, dataset.kind_of_node),
    "columns": description.describe_columns(schema),
    "edge_columns": description.describe_edges(schema),
  }


def describe_graph(dataset: Dataset, fitted: Fitted) -> dict[str, Any]:
  spec, entries = fitted.model.spec, fitted.graph.edges().adjacency.nnz
  loops = np.count_nonzero(dataset.adjacency.diagonal())
  return {
    "nodes": len(dataset.labels),
    "edges": int(loops + (entries if spec.directed else entries // 2)),
    "directed": spec.directed,
    "weights": spec.weights,
    "classes": dataset.classes,
    "label_counts": np.bincount(dataset.labels[dataset.labels >= 0]).tolist(),
  }


def warnings_about(dataset: Dataset, environments: np.ndarray | None) -> list[str]:
  warnings, classes = [], dataset.classes
  counts = np.bincount(dataset.labels[dataset.labels >= 0])
  if lone := [name for name, count in zip(classes, counts, strict=True) if count == 1]:
    warnings.append(f"A class with one label is learned, but cannot be scored: {listed(lone)}.")
  confined: Any = [] if environments is None else confined_classes(environments, dataset.labels)
  if names := [classes[label] for label in confined if counts[label] > 1]:
    warnings.append(
      "These classes have labels in too few environments to hold one out, so their scores come "
      f"from within their environments: {listed(names)}."
    )
  return warnings


def describe_learning(fitted: Fitted) -> dict[str, Any]:
  """The experts, each with its share of the blend, and what was made of the class shares."""
  held, model = fitted.held_out, fitted.model
  shares = fitted.weights / fitted.weights.sum()
  tried = [*zip(held.experts, held.log_probs, shares, strict=True)]
  tried += [(expert, log_probs, 0.0) for expert, log_probs in held.dropped]

  def balanced_accuracy(log_probs: np.ndarray) -> float | None:
    classes = held.classes[: len(log_probs)]  # A dropped expert has only the first fold.
    matrix = scores.confusion(classes, log_probs.argmax(axis=1), log_probs.shape[1])
    return scores.summarize(matrix)["balanced_accuracy"] if len(classes) else None

  return {
    "folds": len(np.unique(held.folds)),
    "experts": [
      {
        "name": expert.name,
        "description": expert.description,
        "share": float(share),
        "balanced_accuracy": balanced_accuracy(log_probs),
      }
      for expert, log_probs, share in tried
    ],
    "embedding_expert": model.experts[model.embedding_expert].name,
    "class_shares": fitted.class_shares.shares.tolist(),
    "labels_look_random": fitted.class_shares.is_random,
    "optimize": fitted.score,
  }


def describe_nodes(dataset: Dataset, fitted: Fitted) -> dict[str, Any]:
  """For the nodes of kind 0: sizes and norms per predicted class, a picture, and what to label."""
  nodes, ids = np.flatnonzero(dataset.kind_of_node == 0), dataset.node_ids
  _, predicted, embeddings, _ = fitted.prediction
  logits, num_classes = fitted.embedding_logits, len(dataset.classes)
  sizes = np.bincount(predicted[nodes], minlength=num_classes)
  norms = np.bincount(predicted[nodes], np.linalg.norm(logits, axis=1)[nodes], num_classes)
  shown = nodes[stratified_sample(predicted[nodes], _PICTURED_NODES)]
  points = np.zeros((len(shown), 2))
  plane = PCA.fit(embeddings[shown], 2).transform(embeddings[shown])
  points[:, : plane.shape[1]] = plane
  return {
    "predicted_counts": sizes.tolist(),
    "mean_norms": (norms / np.maximum(sizes, 1)).tolist(),
    "picture": [
      {
        "id": str(ids[i]),
        "x": x,
        "y": y,
        "class": int(predicted[i]),
        "labelled": bool(dataset.labels[i] >= 0),
      }
      for i, (x, y) in zip(shown, points.round(4).tolist(), strict=True)
    ],
    "label_next": _label_next(dataset, fitted.graph.edges().undirected, fitted.prediction),
  }


def _label_next(
  dataset: Dataset, undirected: sp.csr_array, prediction: Prediction
) -> list[dict[str, Any]]:
  """Uncertain, well-connected nodes; each pick lowers the worth of its neighbours and its class."""
  degrees, ids, classes = np.diff(undirected.indptr), dataset.node_ids, dataset.classes
  probabilities, predicted = prediction.probabilities, prediction.classes
  is_open = (dataset.labels < 0) & (dataset.kind_of_node == 0)
  if dataset.public_split:
    is_open[dataset.public_split.test] = False
  worth = (1 - probabilities.max(axis=1) + 1e-9) * np.log(2 + degrees) * is_open
  picks: list[dict[str, Any]] = []
  while len(picks) < _SUGGESTIONS and worth.max() > 0:
    node = int(worth.argmax())
    second, first = np.argsort(probabilities[node], kind="stable")[-2:]
    picks.append({
      "id": str(ids[node]),
      "prediction": classes[predicted[node]],
      "confidence": float(probabilities[node, predicted[node]]),
      "runner_up": classes[second if first == predicted[node] else first],
      "neighbors": int(degrees[node]),
    })  # fmt: skip
    worth[predicted == predicted[node]] *= 0.85
    worth[undirected[[node]].indices] *= 0.3
    worth[node] = 0
  return picks
