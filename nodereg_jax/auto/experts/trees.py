"""Boosted trees and random forests, for thresholds on a few of many columns.

scikit-learn grows them. They are kept as plain arrays, so that a saved model needs no pickle.
"""

import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import threadpoolctl

from nodereg_jax.auto import costs
from nodereg_jax.auto.experts.base import Expert, Output, Parameters, padded_chunks
from nodereg_jax.auto.features.edges import ALL, Nodes
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.holdout import labelled_sample
from nodereg_jax.parallel import in_threads
from nodereg_jax.training import Callbacks

_CHUNK_ROWS, _LEAST_NODES = 1024, 2**14


@dataclasses.dataclass(frozen=True)
class _Trees(Expert):
  """The parameters list all trees' nodes: `columns`, `thresholds`, `children` and `values`.

  Both children of a leaf are the leaf. `roots` says where each tree begins.
  """

  max_labels: ClassVar[int]

  def grow(self, x: np.ndarray, classes: np.ndarray, num_classes: int, seed: int) -> Parameters:
    raise NotImplementedError

  def logits(self, parameters: Parameters, leaves: np.ndarray) -> np.ndarray:
    """From the leaves that some rows reach, `[rows, trees]`."""
    raise NotImplementedError

  def fit(
    self, graph: GraphFeatures, label_sets: Sequence[np.ndarray], seed: int, callbacks: Callbacks
  ) -> list[Parameters]:
    self.inputs(graph, label_sets[0], slice(0))  # Builds the blocks before the threads need them.

    def fit_one(labels: np.ndarray) -> Parameters:
      nodes = labelled_sample(labels, self.max_labels)
      x = np.hstack(self.inputs(graph, labels, nodes))
      return self.grow(x, labels[nodes], graph.num_classes, seed)

    return in_threads(fit_one, label_sets)

  def predict(
    self,
    graph: GraphFeatures,
    parameters: Parameters,
    labels: np.ndarray,
    nodes: Nodes = ALL,
    embed: bool = False,
  ) -> Output:
    return Output(self.apply(parameters, self.inputs(graph, labels, nodes)))

  def apply(self, parameters: Parameters, inputs: Sequence[np.ndarray]) -> np.ndarray:
    """The logits of the inputs' rows."""
    size = max(1 << len(parameters["columns"]).bit_length(), _LEAST_NODES)
    parts = (parameters[name] for name in ("columns", "thresholds", "children"))
    # Padded, so that the folds' trees share a compilation.
    trees = jax.device_put([np.resize(part, (size, *part.shape[1:])) for part in parts])
    chunks = padded_chunks(inputs, _CHUNK_ROWS, sum(block.shape[1] for block in inputs))
    leaves = (np.asarray(_leaves(*trees, parameters["roots"], chunk)) for chunk in chunks)
    return np.concatenate([self.logits(parameters, own) for own in leaves])[: len(inputs[0])]


@dataclasses.dataclass(frozen=True)
class BoostedTrees(_Trees):
  """Gradient boosting. Each round has a tree for each class; with two, only for the second."""

  rounds: int = 50
  leaves: int = 12
  leaf_size: int = 5
  bins: int = 63

  max_labels = 30_000

  def grow(self, x: np.ndarray, classes: np.ndarray, num_classes: int, seed: int) -> Parameters:
    from sklearn.ensemble import HistGradientBoostingClassifier

    model = HistGradientBoostingClassifier(
      learning_rate=0.15,
      max_iter=self.rounds,
      max_leaf_nodes=self.leaves,
      min_samples_leaf=self.leaf_size,
      l2_regularization=1.0,
      max_bins=self.bins,
      early_stopping=False,
      random_state=seed,
    )
    # Rare classes count for more, but not fully; the offsets make up the rest of the balance.
    mass = np.sqrt(np.bincount(classes, minlength=num_classes))
    weights = len(classes) / mass.sum() / mass[classes]
    edges = [_bin_edges(column, weights, self.bins) for column in x.T]
    bins = np.stack([np.searchsorted(*pair) for pair in zip(edges, x.T, strict=True)], axis=1)
    # On a busy machine OpenMP's threads spin, waiting for each other, and take many times longer.
    with threadpoolctl.threadpool_limits(1, "openmp"):
      model.fit(bins, classes, sample_weight=weights)
    trees = [tree.nodes for iteration in model._predictors for tree in iteration]
    nodes = np.concatenate(trees)
    thresholds = nodes["num_threshold"].copy()
    for node in np.flatnonzero(nodes["is_leaf"] == 0):  # From between two bins to their edge.
      thresholds[node] = edges[nodes["feature_idx"][node]][int(thresholds[node])]
    children = [np.stack([tree["left"], tree["right"]], axis=1) for tree in trees]
    start = np.zeros(num_classes)
    start[-model.n_trees_per_iteration_ :] = model._baseline_prediction[0]
    return _joined(nodes["feature_idx"], thresholds, children, nodes["is_leaf"]) | {
      "values": nodes["value"].astype(np.float32),
      "offsets": (start - np.log(mass)).astype(np.float32),
    }

  def logits(self, parameters: Parameters, leaves: np.ndarray) -> np.ndarray:
    logits = np.tile(parameters["offsets"], (len(leaves), 1))
    outputs = 1 if logits.shape[1] == 2 else logits.shape[1]
    values = parameters["values"][leaves].reshape(len(leaves), -1, outputs)
    logits[:, -outputs:] += np.einsum("rtc->rc", values)
    return logits

  def cost(self, size: costs.Size) -> float:
    trees = self.rounds * (1 if size.classes == 2 else size.classes)
    rows = min(size.labels, self.max_labels)
    return trees * (2e-3 + rows * size.columns * 1e-8 + size.nodes * 3e-8)


@dataclasses.dataclass(frozen=True)
class RandomForest(_Trees):
  """A random forest in which every class weighs the same."""

  trees: int = 64
  leaf_size: int = 1

  max_labels = 4000

  def grow(self, x: np.ndarray, classes: np.ndarray, num_classes: int, seed: int) -> Parameters:
    from sklearn.ensemble import RandomForestClassifier

    model = RandomForestClassifier(
      self.trees, min_samples_leaf=self.leaf_size, class_weight="balanced", random_state=seed
    )
    trees = [estimator.tree_ for estimator in model.fit(x, classes).estimators_]
    columns, thresholds, votes = (
      np.concatenate([getattr(tree, name) for tree in trees])
      for name in ("feature", "threshold", "value")
    )
    children = [np.stack([tree.children_left, tree.children_right], axis=1) for tree in trees]
    values = np.zeros((len(votes), num_classes), np.float32)
    values[:, model.classes_] = votes[:, 0]
    return _joined(columns, thresholds, children, columns < 0) | {"values": values}

  def logits(self, parameters: Parameters, leaves: np.ndarray) -> np.ndarray:
    votes = sum((parameters["values"][own] for own in leaves.T), np.float32(0))
    return 2 * np.log(votes / leaves.shape[1] + 0.02)  # Averaged votes are too unsure.

  def cost(self, size: costs.Size) -> float:
    rows = min(size.labels, self.max_labels) * np.log2(size.labels) * size.columns**0.5
    return self.trees * (1e-3 + rows * 5e-8 + size.nodes * (6e-8 + size.classes * 1e-9))


def rounded_down(thresholds: np.ndarray) -> np.ndarray:
  """To float32, in the direction that keeps every comparison with a float32."""
  rounded = thresholds.astype(np.float32)
  return np.where(rounded > thresholds, np.nextafter(rounded, -np.inf), rounded)


def _joined(
  columns: np.ndarray, thresholds: np.ndarray, children: list[np.ndarray], is_leaf: np.ndarray
) -> Parameters:
  """Numbers the nodes through all trees. `children` has each tree's, numbered within it."""
  roots, is_leaf = np.cumsum([0, *map(len, children[:-1])]), is_leaf.astype(bool)
  joined = np.vstack([own + root for own, root in zip(children, roots, strict=True)])
  joined[is_leaf] = np.flatnonzero(is_leaf)[:, None]
  return {
    "columns": np.where(is_leaf, 0, columns).astype(np.int32),
    "thresholds": rounded_down(thresholds),
    "children": joined.astype(np.int32),
    "roots": roots.astype(np.int32),
  }


def _bin_edges(column: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
  """Weighted quantiles. scikit-learn finds the same one by one, which takes longer than the fit."""
  values, rows = np.unique(column.astype(np.float64), return_inverse=True)
  if len(values) <= most:
    return (values[:-1] + values[1:]) / 2
  shares, wanted = np.cumsum(np.bincount(rows, weights)) / weights.sum(), np.arange(1, most) / most
  low, high = (values[np.searchsorted(shares, wanted + slack)] for slack in (-1e-12, 1e-12))
  edges = (low + high) / 2
  return edges[np.unique(np.searchsorted(values, edges, "right"), return_index=True)[1]]


@jax.jit
def _leaves(
  columns: jax.Array, thresholds: jax.Array, children: jax.Array, roots: jax.Array, x: jax.Array
) -> jax.Array:
  """`[rows, trees]`."""
  rows = jnp.arange(len(x))[:, None]

  def take(array: jax.Array, *at: Any) -> jax.Array:
    return array.at[at].get(mode="promise_in_bounds", wrap_negative_indices=False)

  def descend(path: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
    at = path[1]
    goes_right = take(x, rows, take(columns, at)) > take(thresholds, at)
    return at, take(children, at, goes_right.astype(int))

  start = jnp.broadcast_to(roots, (len(x), len(roots)))
  return jax.lax.while_loop(lambda path: jnp.any(path[0] != path[1]), descend, (start - 1, start))[
    1
  ]
