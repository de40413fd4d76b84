"""What `fit` has to say about the input and the nodes, as plain values for the reports."""

from typing import Any

import numpy as np
import scipy.special

from nodereg_jax.classifier.validation import confined_classes
from nodereg_jax.data import Dataset
from nodereg_jax.methods.auto import Basis, Views
from nodereg_jax.methods.auto.experts import stratified_sample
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


def describe_graph(dataset: Dataset, *, directed: bool) -> dict[str, Any]:
  entries, loops = dataset.adjacency.nnz, np.count_nonzero(dataset.adjacency.diagonal())
  return {
    "nodes": len(dataset.labels),
    "edges": int(entries if directed else (entries + loops) // 2),
    "directed": directed,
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


def describe_nodes(
  dataset: Dataset, views: Views, blended: np.ndarray, logits: np.ndarray, embeddings: np.ndarray
) -> dict[str, Any]:
  """For the nodes of kind 0: sizes and norms per predicted class, a picture, and what to label."""
  nodes, ids = np.flatnonzero(dataset.kind_of_node == 0), dataset.node_ids
  predicted, num_classes = blended.argmax(axis=1), blended.shape[1]
  sizes = np.bincount(predicted[nodes], minlength=num_classes)
  norms = np.bincount(predicted[nodes], np.linalg.norm(logits, axis=1)[nodes], num_classes)
  shown = nodes[stratified_sample(predicted[nodes], _PICTURED_NODES)]
  points = np.zeros((len(shown), 2))
  plane = Basis().projected("picture", embeddings[shown], 2)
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
    "label_next": _label_next(dataset, views, scipy.special.softmax(blended, axis=1)),
  }


def _label_next(dataset: Dataset, views: Views, probabilities: np.ndarray) -> list[dict[str, Any]]:
  """Uncertain, well-connected nodes; each pick lowers the worth of its neighbours and its class."""
  degrees, ids, classes = np.diff(views.undirected.indptr), dataset.node_ids, dataset.classes
  predicted = probabilities.argmax(axis=1)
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
      "confidence": float(probabilities[node].max()),
      "runner_up": classes[second if first == predicted[node] else first],
      "neighbors": int(degrees[node]),
    })  # fmt: skip
    worth[predicted == predicted[node]] *= 0.85
    worth[views.undirected[[node]].indices] *= 0.3
    worth[node] = 0
  return picks
