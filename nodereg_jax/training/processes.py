"""What the processes of `jax.distributed` tell each other. Alone, a process tells itself.

Every process has to make the same calls in the same order.
"""

from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils


def is_first() -> bool:
  return jax.process_index() == 0


def from_all(message: bytes) -> list[bytes]:
  """Each process's message, in the processes' order."""
  if jax.process_count() == 1:
    return [message]
  size = np.array(divmod(len(message), 2**30), np.int32)
  sizes = [int(high) * 2**30 + int(low) for high, low in multihost_utils.process_allgather(size)]
  padded = np.frombuffer(message.ljust(1 << max(sizes).bit_length()), np.uint8)
  gathered = multihost_utils.process_allgather(padded)
  return [own[:size].tobytes() for own, size in zip(gathered, sizes, strict=True)]


def from_first(message: bytes) -> bytes:
  return from_all(message if is_first() else b"")[0]


def to_host(tree: Any) -> Any:
  """Whole NumPy arrays, also of those that span processes."""

  def gathered(x: Any) -> Any:
    is_spread = isinstance(x, jax.Array) and not x.is_fully_addressable
    return multihost_utils.process_allgather(x, tiled=True) if is_spread else x

  return jax.device_get(jax.tree.map(gathered, tree))
