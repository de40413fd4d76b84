"""Size limits, checked before the memory is spent."""

import psutil

from nodereg_jax.errors import InputError

MAX_CLASSES = 500
_BYTES_PER_TEXT_BYTE = 12
_BYTES_PER_NODE, _BYTES_PER_NODE_AND_CLASS, _BYTES_PER_EDGE, _BYTES_PER_VALUE = 9000, 120, 200, 24


def text_bytes() -> int:
  """The size of the largest table that can be parsed now, uncompressed."""
  return _available() // _BYTES_PER_TEXT_BYTE


def check_text(source: object, size: int, room: int) -> None:
  if size > room:
    raise InputError(
      f"{source} unpacks to over {room / 2**20:,.0f} MB, more than the free memory can parse."
    )


def check_graph(nodes: int, edges: int, values: int, classes: int) -> None:
  """Refuses a graph whose estimated need, with `values` stored features, exceeds free memory."""
  needed = nodes * (_BYTES_PER_NODE + classes * _BYTES_PER_NODE_AND_CLASS)
  needed += edges * _BYTES_PER_EDGE + values * _BYTES_PER_VALUE
  if needed > _available():
    raise InputError(
      f"{nodes:,} nodes, {edges:,} edges and {classes} classes need about "
      f"{needed / 2**30:.1f} GB of memory, and {_available() / 2**30:.1f} GB are free."
    )


def _available() -> int:
  return psutil.virtual_memory().available
