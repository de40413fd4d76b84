"""The labels that are most likely wrong."""

from typing import Any

import numpy as np
import pandas as pd

from nodereg_jax.auto import Fitted
from nodereg_jax.auto.costs import Size
from nodereg_jax.classifier.identities import class_array, id_array, plain_records
from nodereg_jax.data import Dataset
from nodereg_jax.methods.neighbors import neighbor_consistency
from nodereg_jax.training import Labels

_CONSISTENCY_WEIGHT = 0.5  # Beside a log-probability. Alone, the score finds far fewer.
_SHOWN = 20


def held_out_consistency(fitted: Fitted, seed: int) -> np.ndarray:
  """How well each held-out label fits its neighbourhood, in the order of the nodes."""
  graph, nodes = fitted.graph, np.sort(fitted.held_out.nodes)
  if not (len(nodes) and graph.available("own") and graph.edges().adjacency.nnz):
    return np.zeros(len(nodes))
  return neighbor_consistency(
    graph.edges().undirected,
    graph.block("own"),
    Labels.of(nodes, graph.dataset.labels[nodes]),
    graph.num_classes,
    context="mean" if Size.of(graph.dataset, graph.num_classes).is_large else "pagerank",
    seed=seed,
  )


def rank_suspects(
  dataset: Dataset, fitted: Fitted, probabilities: np.ndarray, consistency: np.ndarray
) -> pd.DataFrame:
  """Every label that was held out, the most suspicious first.

  Args:
    dataset: The training data.
    fitted: What was learned from it.
    probabilities: For its held-out rows, from a blend that did not see their labels either.
    consistency: From `held_out_consistency`.
  """
  order = np.argsort(fitted.held_out.nodes)
  nodes, means = fitted.held_out.nodes[order], probabilities[order]
  classes, names = dataset.labels[nodes], class_array(dataset.classes)
  own = means[np.arange(len(nodes)), classes]
  frame = pd.DataFrame({
    "id": id_array(dataset, nodes),
    "label": names[classes],
    "prediction": names[means.argmax(axis=1)],
    "suspicion": -np.log(np.maximum(own, 1e-12)) - _CONSISTENCY_WEIGHT * consistency,
    "p_label": own,
    "p_prediction": means.max(axis=1),
    "consistency": consistency.astype(float),
  })  # fmt: skip
  if dataset.node_names is not None:
    frame["name"] = dataset.node_names[nodes]
  return frame.sort_values("suspicion", ascending=False, kind="stable", ignore_index=True)


def describe_suspects(suspects: pd.DataFrame) -> dict[str, Any]:
  """The first of the labels that their held-out prediction contradicts, as plain values."""
  disputed = suspects[suspects.label != suspects.prediction]
  return {
    "disputed": len(disputed),
    "first": plain_records(disputed[:_SHOWN]),
  }
