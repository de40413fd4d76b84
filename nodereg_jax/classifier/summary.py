"""What `fit` has to say about the input and the nodes, as plain values for the reports."""

from typing import Any

import numpy as np

from nodereg_jax.auto import Fitted
from nodereg_jax.auto.features.transforms import PCA
from nodereg_jax.auto.holdout import confined_classes, stratified_sample
from nodereg_jax.auto.situations import Situation
from nodereg_jax.classifier import scores
from nodereg_jax.classifier.predictions import Predictions, chosen_probabilities
from nodereg_jax.data import Dataset
from nodereg_jax.tables import Schema, description
from nodereg_jax.tables.table import listed

_PICTURED_NODES, _USUAL_COVERAGE = 2000, 0.9


def describe_input(schema: Schema, dataset: Dataset) -> dict[str, Any]:
  """How it was read."""
  return {
    "label_column": next((table.label for table in schema.nodes if table.label), None),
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
    "embedding_expert": model.ensemble.experts[model.ensemble.embedding_expert].name,
    "class_shares": fitted.class_shares.shares.tolist(),
    "labels_look_random": fitted.class_shares.is_random,
    "optimize": fitted.score,
  }


def describe_nodes(dataset: Dataset, fitted: Fitted) -> dict[str, Any]:
  """For the nodes of kind 0: sizes and norms per predicted class, and a picture."""
  nodes, ids = np.flatnonzero(dataset.kind_of_node == 0), dataset.node_ids
  predicted, embeddings = fitted.prediction.classes, fitted.prediction.embeddings
  logits, num_classes = fitted.scored.embedding_logits, len(dataset.classes)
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
        "name": "" if dataset.node_names is None else dataset.node_names[i],
        "x": x,
        "y": y,
        "class": int(predicted[i]),
        "labelled": bool(dataset.labels[i] >= 0),
      }
      for i, (x, y) in zip(shown, points.round(4).tolist(), strict=True)
    ],
    "unlabelled": _describe_unlabelled(dataset, fitted),
  }


def describe_sets(predictions: Predictions, coverage: float | None) -> dict[str, Any] | None:
  """The unlabelled nodes' prediction sets."""
  coverage, is_target = coverage or _USUAL_COVERAGE, ~predictions.was_trained_on
  if predictions.held_out is None or not is_target.any():
    return None
  is_own = predictions.held_out.set_thresholds(coverage)[1]
  sizes = predictions.sets(coverage)[is_target].sum(axis=1)
  return {
    "coverage": coverage,
    "holds_per_class": (is_own & predictions.is_like_held_out).tolist(),
    "mean_size": float(sizes.mean()),
    "single_share": float(np.mean(sizes == 1)),
  }


def _describe_unlabelled(dataset: Dataset, fitted: Fitted) -> dict[str, Any]:
  """Those that the predictions are for: how many each class gets, and each situation has."""
  is_target = (dataset.labels < 0) & (dataset.kind_of_node == 0)
  probabilities, predicted = (part[is_target] for part in fitted.prediction[:2])
  confidence = chosen_probabilities(probabilities, predicted)
  situations = fitted.scored.inputs.situations[is_target]
  return {
    "nodes": int(is_target.sum()),
    "predicted_counts": np.bincount(predicted, minlength=len(dataset.classes)).tolist(),
    "mean_confidence": float(confidence.mean()) if len(confidence) else None,
    "situations": {
      situation.name.lower(): {
        "nodes": int(np.sum(situations == situation)),
        "mean_confidence": float(confidence[situations == situation].mean()),
      }
      for situation in Situation
      if situation in situations
    },
  }
