"""What `fit` has to say about the input and the nodes, as plain values for the reports."""

import collections
from typing import Any

import numpy as np
import scipy.special

from nodereg_jax.classifier.inputs import Inputs
from nodereg_jax.classifier.validation import confined_classes
from nodereg_jax.config import Reading
from nodereg_jax.data.tables.table import listed
from nodereg_jax.methods.auto import Basis, Views
from nodereg_jax.methods.auto.experts import stratified_sample

_PICTURED_NODES, _SUGGESTIONS = 2000, 20


def describe_inputs(inputs: Inputs, reading: Reading) -> dict[str, Any]:
  entries, loops = inputs.adjacency.nnz, np.count_nonzero(inputs.adjacency.diagonal())
  return {
    "nodes": len(inputs.ids),
    "edges": int(entries if reading.directed else (entries + loops) // 2),
    "directed": reading.directed,
    "classes": inputs.names,
    "label_counts": np.bincount(inputs.classes[inputs.classes >= 0]).tolist(),
    "columns": _column_groups(inputs),
    "edge_columns": inputs.edge_reading,
  }


def warnings_about(inputs: Inputs, environments: np.ndarray | None) -> list[str]:
  warnings = list(inputs.warnings)
  counts = np.bincount(inputs.classes[inputs.classes >= 0])
  if lone := [name for name, count in zip(inputs.names, counts, strict=True) if count == 1]:
    warnings.append(f"A class with one label is learned, but cannot be scored: {listed(lone)}.")
  confined: Any = [] if environments is None else confined_classes(environments, inputs.classes)
  if names := [inputs.names[label] for label in confined if counts[label] > 1]:
    warnings.append(
      "These classes have labels in too few environments to hold one out, so their scores come "
      f"from within their environments: {listed(names)}."
    )
  spellings = collections.Counter(str(name).casefold() for name in inputs.names)
  if alike := [name for name in inputs.names if spellings[str(name).casefold()] > 1]:
    warnings.append(
      f"These labels differ only in letter case, and count as different: {listed(alike)}."
    )
  return warnings


def describe_nodes(
  inputs: Inputs, views: Views, blended: np.ndarray, logits: np.ndarray, embeddings: np.ndarray
) -> dict[str, Any]:
  """Sizes and norms per predicted class, a 2-D picture, and the nodes to label next."""
  predicted, num_classes = blended.argmax(axis=1), blended.shape[1]
  sizes = np.bincount(predicted, minlength=num_classes)
  norms = np.bincount(predicted, np.linalg.norm(logits, axis=1), num_classes) / np.maximum(sizes, 1)
  shown = stratified_sample(predicted, _PICTURED_NODES)
  points = np.zeros((len(shown), 2))
  plane = Basis().projected("picture", embeddings[shown], 2)
  points[:, : plane.shape[1]] = plane
  return {
    "predicted_counts": sizes.tolist(),
    "mean_norms": norms.tolist(),
    "picture": [
      {
        "id": str(inputs.ids[i]),
        "x": x,
        "y": y,
        "class": int(predicted[i]),
        "labelled": bool(inputs.classes[i] >= 0),
      }
      for i, (x, y) in zip(shown, points.round(4).tolist(), strict=True)
    ],
    "label_next": _label_next(inputs, views, scipy.special.softmax(blended, axis=1)),
  }


def _label_next(inputs: Inputs, views: Views, probabilities: np.ndarray) -> list[dict[str, Any]]:
  """Uncertain, well-connected nodes; each pick lowers the worth of its neighbours and its class."""
  degrees = np.diff(views.undirected.indptr)
  predicted = probabilities.argmax(axis=1)
  worth = (1 - probabilities.max(axis=1) + 1e-9) * np.log(2 + degrees) * (inputs.classes < 0)
  picks: list[dict[str, Any]] = []
  while len(picks) < _SUGGESTIONS and worth.max() > 0:
    node = int(worth.argmax())
    second, first = np.argsort(probabilities[node], kind="stable")[-2:]
    picks.append({
      "id": str(inputs.ids[node]),
      "prediction": inputs.names[predicted[node]],
      "confidence": float(probabilities[node].max()),
      "runner_up": inputs.names[second if first == predicted[node] else first],
      "neighbors": int(degrees[node]),
    })  # fmt: skip
    worth[predicted == predicted[node]] *= 0.85
    worth[views.undirected[[node]].indices] *= 0.3
    worth[node] = 0
  return picks


def _column_groups(inputs: Inputs) -> list[dict[str, Any]]:
  """Column names, gathered by how they were read."""
  if inputs.schema is None:
    return []
  groups = collections.defaultdict(list, {"id": [inputs.schema.id], "label": [inputs.schema.label]})
  for column in sorted(inputs.schema.columns, key=lambda column: (len(column.name), column.name)):
    unit = "words" if column.kind == "text" else "categories"
    details = [f"{len(column.levels):,} {unit}" if column.levels else "", column.remark]
    groups[", ".join(filter(None, [column.kind, *details]))].append(column.name)
  return [{"read_as": reading, "names": names} for reading, names in groups.items()]
