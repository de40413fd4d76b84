"""Gradient-boosted trees, for thresholds on a few of many columns, where networks lag.

scikit-learn grows them. They are kept as plain arrays, so that a saved model needs no pickle.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import threadpoolctl

from nodereg_jax.training import Named

_FIELDS = {
  "feature_idx": np.int32,
  "num_threshold": np.float64,
  "value": np.float32,
  "is_leaf": bool,
}
_CELLS_PER_CHUNK, _LEAST_NODES = 2**18, 2**14


def fit_trees(x: np.ndarray, classes: np.ndarray, seed: int, **options: Any) -> Named:
  """Trees whose logits take the classes, all of which must occur, to be equally likely."""
  from sklearn.ensemble import HistGradientBoostingClassifier

  mass = np.sqrt(np.bincount(classes))
  model = HistGradientBoostingClassifier(early_stopping=False, random_state=seed % 2**32, **options)
  weights = len(classes) / mass.sum() / mass[classes]
  edges = [_bin_edges(column, weights, model.max_bins) for column in x.T]
  bins = np.stack([np.searchsorted(*pair) for pair in zip(edges, x.T, strict=True)], axis=1)
  # On a busy machine OpenMP's threads spin, waiting for each other, and take many times longer.
  with threadpoolctl.threadpool_limits(1, "openmp"):
    model.fit(bins, classes, sample_weight=weights)
    expected = np.log(np.maximum(model.predict_proba(bins[:1])[0], 1e-300)) - np.log(mass)
  trees = [tree.nodes for iteration in model._predictors for tree in iteration]
  roots = np.cumsum([0, *map(len, trees[:-1])])
  forest = {
    name: np.concatenate([t[name] for t in trees]).astype(kind) for name, kind in _FIELDS.items()
  }
  for node in np.flatnonzero(~forest["is_leaf"]):  # From halfway between two bins to their edge.
    column, between = forest["feature_idx"][node], forest["num_threshold"][node]
    forest["num_threshold"][node] = edges[column][int(between)]
  children = [
    np.stack([t["left"], t["right"]], 1) + root for t, root in zip(trees, roots, strict=True)
  ]
  forest |= {"roots": roots.astype(np.int32), "children": np.vstack(children).astype(np.int32)}
  forest["offsets"] = np.zeros(len(mass), np.float32)
  return forest | {"offsets": (expected - apply_trees(forest, x[:1])[0]).astype(np.float32)}


def _bin_edges(column: np.ndarray, weights: np.ndarray, most: int) -> np.ndarray:
  """Weighted quantiles. scikit-learn finds the same one by one, which takes longer than the fit."""
  values, rows = np.unique(column.astype(np.float64), return_inverse=True)
  if len(values) <= most:
    return (values[:-1] + values[1:]) / 2
  shares, wanted = np.cumsum(np.bincount(rows, weights)) / weights.sum(), np.arange(1, most) / most
  low, high = (values[np.searchsorted(shares, wanted + slack)] for slack in (-1e-12, 1e-12))
  edges = (low + high) / 2
  return edges[np.unique(np.searchsorted(values, edges, "right"), return_index=True)[1]]


def apply_trees(forest: Named, x: np.ndarray) -> np.ndarray:
  """Logits `[rows, classes]`. With two classes, all trees speak for the second."""
  num_classes, roots = len(forest["offsets"]), forest["roots"]
  outputs = 1 if num_classes == 2 else num_classes
  nodes, size = _on_device(forest), max(_CELLS_PER_CHUNK // len(roots), 1)
  logits = np.tile(forest["offsets"], (len(x), 1))
  for start in range(0, len(x), size):
    chunk = x[start : start + size]
    values = _leaf_values(nodes, roots, np.pad(chunk, ((0, size - len(chunk)), (0, 0))))
    values = np.asarray(values)[: len(chunk)].reshape(len(chunk), -1, outputs)
    logits[start : start + size, -outputs:] += np.einsum("rtc->rc", values)
  return logits


class _Nodes(NamedTuple):
  """Those of all trees. Both children of a leaf are the leaf."""

  columns: jax.Array
  thresholds: jax.Array
  children: jax.Array
  values: jax.Array


def _on_device(forest: Named) -> _Nodes:
  """Padded, so that the folds' forests share a compilation."""
  exact, count = forest["num_threshold"], len(forest["value"])
  rounded = exact.astype(np.float32)  # Downwards, which keeps every comparison with a float32.
  rounded = np.where(rounded > exact, np.nextafter(rounded, -np.inf), rounded)
  children = np.where(forest["is_leaf"][:, None], np.arange(count)[:, None], forest["children"])
  size = max(1 << count.bit_length(), _LEAST_NODES)
  parts = forest["feature_idx"], rounded, children, forest["value"]
  return _Nodes(*jax.device_put([np.resize(part, (size, *part.shape[1:])) for part in parts]))


@jax.jit
def _leaf_values(nodes: _Nodes, roots: jax.Array, x: jax.Array) -> jax.Array:
  """`[rows, trees]`."""
  rows = jnp.arange(len(x))[:, None]
  take = lambda array, *at: array.at[at].get(mode="promise_in_bounds", wrap_negative_indices=False)

  def descend(path: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
    at = path[1]
    goes_right = take(x, rows, take(nodes.columns, at)) > take(nodes.thresholds, at)
    return at, take(nodes.children, at, goes_right.astype(int))

  start = jnp.broadcast_to(roots, (len(x), len(roots)))
  _, leaves = jax.lax.while_loop(lambda p: jnp.any(p[0] != p[1]), descend, (start - 1, start))
  return take(nodes.values, leaves)
