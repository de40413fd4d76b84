"""Gradient-boosted trees, for thresholds on a few of many columns, where networks lag.

scikit-learn grows them. They are kept as plain arrays, so that a saved model needs no pickle.
"""

from typing import Any

import numpy as np
import threadpoolctl

from nodereg_jax.training import Named

_FIELDS = {
  "feature_idx": np.int32,
  "num_threshold": np.float64,
  "value": np.float32,
  "is_leaf": bool,
}
_CELLS_PER_CHUNK = 2**20


def fit_trees(x: np.ndarray, classes: np.ndarray, seed: int, **options: Any) -> Named:
  """Trees whose logits take the classes, all of which must occur, to be equally likely."""
  from sklearn.ensemble import HistGradientBoostingClassifier

  mass = np.sqrt(np.bincount(classes))
  model = HistGradientBoostingClassifier(early_stopping=False, random_state=seed % 2**32, **options)
  # On a busy machine OpenMP's threads spin, waiting for each other, and take many times longer.
  with threadpoolctl.threadpool_limits(1, "openmp"):
    model.fit(x, classes, sample_weight=len(classes) / mass.sum() / mass[classes])
  trees = [tree.nodes for iteration in model._predictors for tree in iteration]
  roots = np.cumsum([0, *map(len, trees[:-1])])
  forest = {
    name: np.concatenate([t[name] for t in trees]).astype(kind) for name, kind in _FIELDS.items()
  }
  children = [
    np.stack([t["left"], t["right"]], 1) + root for t, root in zip(trees, roots, strict=True)
  ]
  forest |= {"roots": roots.astype(np.int32), "children": np.vstack(children).astype(np.int32)}
  forest["offsets"] = np.zeros(len(mass), np.float32)
  expected = np.log(np.maximum(model.predict_proba(x[:1])[0], 1e-300)) - np.log(mass)
  return forest | {"offsets": (expected - apply_trees(forest, x[:1])[0]).astype(np.float32)}


def apply_trees(forest: Named, x: np.ndarray) -> np.ndarray:
  """Logits `[rows, classes]`. With two classes, all trees speak for the second."""
  num_classes, roots = len(forest["offsets"]), forest["roots"]
  outputs = 1 if num_classes == 2 else num_classes
  logits = np.tile(forest["offsets"], (len(x), 1))
  size = max(_CELLS_PER_CHUNK // len(roots), 1)
  for start in range(0, len(x), size):
    chunk = x[start : start + size]
    nodes = np.tile(roots, len(chunk))
    moving = np.flatnonzero(~forest["is_leaf"][nodes])
    while moving.size:
      at = nodes[moving]
      goes_right = (
        chunk[moving // len(roots), forest["feature_idx"][at]] > forest["num_threshold"][at]
      )
      nodes[moving] = forest["children"][at, goes_right.astype(int)]
      moving = moving[~forest["is_leaf"][nodes[moving]]]
    logits[start : start + size, -outputs:] += (
      forest["value"][nodes].reshape(len(chunk), -1, outputs).sum(axis=1)
    )
  return logits
