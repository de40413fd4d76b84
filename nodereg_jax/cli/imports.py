"""Importing JAX, pandas and SciPy is most of a short command's time."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def without_collection() -> Iterator[None]:
  """Spares the garbage collector what is imported within: now, later and at exit."""
  gc.disable()
  try:
    yield
  finally:
    gc.freeze()
    gc.enable()
