"""Host work on threads. NumPy, SciPy, scikit-learn and compiled JAX all release the GIL."""

import os
from collections.abc import Callable, Iterable
from concurrent import futures
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def cores() -> int:
  return os.cpu_count() or 1


def in_threads(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
  """`map`, on as many threads as there are cores."""
  with futures.ThreadPoolExecutor(cores()) as pool:
    return list(pool.map(function, items))
