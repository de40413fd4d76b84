"""Host work on threads. NumPy, SciPy, scikit-learn and compiled JAX all release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent import futures
from typing import TypeVar

import threadpoolctl

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_MIN_NODES_FOR_BLAS_THREADS = 100_000


def cores() -> int:
  return os.cpu_count() or 1


def in_threads(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
  """`map`, on as many threads as there are cores."""
  with futures.ThreadPoolExecutor(cores()) as pool:
    return list(pool.map(function, items))


def blas_threads_for(nodes: int) -> threadpoolctl.threadpool_limits:
  """A context in which a small graph's many small products run on one thread.

  BLAS's threads spin while they wait for each other, which is very slow on a busy machine.
  """
  return threadpoolctl.threadpool_limits(1 if nodes < _MIN_NODES_FOR_BLAS_THREADS else None, "blas")
