"""Columns that decide the label on their own."""

import numpy as np
import scipy.sparse as sp

from nodereg_jax.auto.features.columns import dense_columns
from nodereg_jax.auto.features.transforms import Matrix
from nodereg_jax.auto.holdout import stratified_sample
from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.tables.leaks import decides

_MAX_LABELS, _MAX_NUMBERS = 2000, 1000
_MIN_CHANGES, _MIN_CLASS_SIZE = 12, 5
_SLACK = 0.03


def restating_columns(
  features: Matrix, classes: np.ndarray, columns: dict[str, np.ndarray], kinds: np.ndarray
) -> list[str]:
  """`features` are the labelled nodes', and `columns` holds each column's indices among them."""
  rows = np.random.default_rng(0).permutation(stratified_sample(classes, _MAX_LABELS))
  features, classes = features[rows], classes[rows]
  is_telling = _marks_a_class(features, classes) & (kinds != FeatureKind.EMBEDDING)
  if (is_number := kinds == FeatureKind.NUMBER).sum() <= _MAX_NUMBERS:
    is_telling[is_number] |= _orders_the_classes(dense_columns(features, is_number), classes)

  def is_restating(own: np.ndarray) -> bool:
    if is_telling[own].any():
      return True
    levels = own[np.isin(kinds[own], (FeatureKind.CATEGORY, FeatureKind.BAG))]
    if len(levels) < 2:
      return False
    nodes, codes = sp.csr_array(features[:, levels] > 0).nonzero()
    is_categorical = len(np.unique(nodes)) == len(nodes)
    codes = np.unique(codes, return_inverse=True)[1]
    return is_categorical and decides(codes, classes[nodes], classes, len(columns))

  return [name for name, own in columns.items() if is_restating(own)]


def _marks_a_class(features: Matrix, classes: np.ndarray) -> np.ndarray:
  """Words or flags that one class's nodes have, and no others, if that tells all classes apart."""
  members = (np.unique(classes)[:, None] == classes).astype(np.float32)
  sizes = members.sum(axis=1, keepdims=True)
  hits = members @ (abs(features) > 0).astype(np.float32)
  strays = hits.sum(axis=0) - hits
  is_mark = (hits >= (1 - _SLACK) * sizes) & (
    strays <= _SLACK * np.minimum(sizes, len(classes) - sizes)
  )
  is_mark &= (sizes >= _MIN_CLASS_SIZE) & (len(classes) >= 2 * _MIN_CHANGES)
  return is_mark.any(axis=0) & (is_mark.any(axis=1).sum() >= len(sizes) - 1)


def _orders_the_classes(x: np.ndarray, classes: np.ndarray) -> np.ndarray:
  """Numbers along which the class changes hardly more often than it has to."""
  sizes = np.bincount(classes)
  by_chance = len(classes) - sizes @ sizes / len(classes)
  ordered = classes[np.argsort(x, axis=0, kind="stable")]
  excess = np.sum(ordered[1:] != ordered[:-1], axis=0) - (np.count_nonzero(sizes) - 1)
  return (excess <= _SLACK * by_chance) & (by_chance >= _MIN_CHANGES + np.count_nonzero(sizes))
