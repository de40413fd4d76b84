"""The error that bad input raises."""

from collections.abc import Collection


class InputError(ValueError):
  """A problem that the caller can fix. The command line prints its message alone."""


def check_name(kind: str, name: str, valid: Collection[str]) -> None:
  """Refuses a name outside `valid`, and lists the valid ones."""
  if name not in valid:
    raise InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(valid)}.")
