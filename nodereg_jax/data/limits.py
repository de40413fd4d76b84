"""Size limits, checked before the memory is spent."""

import psutil

from nodereg_jax.errors import InputError

MAX_CLASSES = 500
_BYTES_PER_TEXT_BYTE = 12


def text_bytes() -> int:
  """The size of the largest table that can be parsed now, uncompressed."""
  return available_bytes() // _BYTES_PER_TEXT_BYTE


def check_text(source: object, size: int, room: int) -> None:
  if size > room:
    raise InputError(
      f"{source} unpacks to over {room / 2**20:,.0f} MB, more than the free memory can parse."
    )


def check_memory(nodes: int, edges: int, needed: int, free: int, advice: str = "") -> None:
  if needed > free:
    raise InputError(
      f"{nodes:,} nodes and {edges:,} edges need about {needed / 2**30:.1f} GB of memory, "
      f"and {free / 2**30:.1f} GB are free.{advice}"
    )


def available_bytes() -> int:
  return psutil.virtual_memory().available


def installed_bytes() -> int:
  """Unlike the free memory, this is the same in every run on a machine."""
  return psutil.virtual_memory().total
