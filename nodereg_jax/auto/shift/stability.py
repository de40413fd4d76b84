"""Which columns differ between environments, in their level or in what they say about the class.

Environments are numbered from 0, and a class of -1 means unlabelled.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
import scipy.special

from nodereg_jax.auto.features.columns import to_dense
from nodereg_jax.auto.features.transforms import Matrix

_CHANCE = 0.01  # Of flagging any column of a table that has no shift.
_MIN_MOVEMENT, _MIN_INSTABILITY = 0.002, 0.2


class Stability(NamedTuple):
  """For each column, shares of variance between 0 and 1; 0 where chance explains them.

  Attributes:
    movement: Of all its variance, what lies between the environments' means.
    instability: Of its variance between the classes, what is not common to the environments.
    drift: As `movement`, among the labelled nodes of one class, so class shares cannot cause it.
  """

  movement: np.ndarray
  instability: np.ndarray
  drift: np.ndarray

  @property
  def drifted(self) -> np.ndarray:
    return self.drift > _MIN_MOVEMENT

  @property
  def moved(self) -> np.ndarray:
    return self.movement > _MIN_MOVEMENT

  @property
  def unstable(self) -> np.ndarray:
    return self.instability > _MIN_INSTABILITY


def measure(x: Matrix, environments: np.ndarray, classes: np.ndarray) -> Stability:
  """An analysis of variance of each column. `x` has no NaN."""
  x, level = x.astype(np.float64), _CHANCE / max(x.shape[1], 1)
  total = _squares(x) - _fitted_squares(x, 0 * environments)
  between = _fitted_squares(x, environments) - _fitted_squares(x, 0 * environments)
  freedom = len(np.unique(environments)) - 1
  moved = _excess(between, freedom, total - between, len(environments) - freedom - 1, level)

  x, environments, classes = (part[classes >= 0] for part in (x, environments, classes))
  cells = np.unique(environments * (classes.max() + 1) + classes, return_inverse=True)[1]
  design = sp.hstack([_indicators(environments), _indicators(classes)], format="csr")
  gram, sums = (design.T @ design).toarray(), to_dense(design.T @ x)
  additive, rank = np.sum(sums * (np.linalg.pinv(gram) @ sums), axis=0), np.linalg.matrix_rank(gram)
  apart, count = _fitted_squares(x, cells), cells.max() + 1
  varying = _excess(apart - additive, count - rank, _squares(x) - apart, len(cells) - count, level)
  by_class, squares = _fitted_squares(x, classes), _squares(x)
  freedom = rank - len(np.unique(classes))
  drifted = _excess(additive - by_class, freedom, squares - additive, len(cells) - rank, level)
  return Stability(
    _share(moved, total),
    _share(varying, apart - _fitted_squares(x, environments)),
    _share(drifted, squares - by_class),
  )


def group_means(x: Matrix, groups: np.ndarray) -> np.ndarray:
  """`[groups, columns]`; 0 for a group without rows."""
  return to_dense(_indicators(groups).T @ x) / np.maximum(np.bincount(groups), 1)[:, None]


def present_means(x: np.ndarray, groups: np.ndarray) -> np.ndarray:
  """`group_means` over the values that are not NaN."""
  return group_means(np.nan_to_num(x), groups) / np.maximum(
    group_means(~np.isnan(x), groups), 1e-12
  )


def _fitted_squares(x: Matrix, groups: np.ndarray) -> np.ndarray:
  return np.bincount(groups) @ group_means(x, groups) ** 2


def _excess(
  squares: np.ndarray, freedom: int, residual: np.ndarray, residual_freedom: int, level: float
) -> np.ndarray:
  """A sum of squares less what chance gives, where an F test finds it significant."""
  if min(freedom, residual_freedom) < 1:
    return np.zeros(len(squares))
  expected = freedom * np.maximum(residual, 1e-9 * (residual + squares)) / residual_freedom
  ratio = np.divide(squares, expected, out=np.zeros(len(squares)), where=expected > 1e-20)
  is_significant = scipy.special.fdtrc(freedom, residual_freedom, np.maximum(ratio, 0)) < level
  return np.where(is_significant, squares - expected, 0)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
  return np.clip(np.divide(part, whole, out=np.zeros(len(part)), where=whole > 1e-12), 0, 1)


def _squares(x: Matrix) -> np.ndarray:
  return (x * x).sum(axis=0)


def _indicators(groups: np.ndarray) -> sp.csr_array:
  return sp.csr_array((np.ones(len(groups)), (np.arange(len(groups)), groups)))
