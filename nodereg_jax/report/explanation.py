"""Explanations in the terminal."""

from typing import Any

_NAMED, _LEAST_IMPORTANCE = 4, 0.001


def describe_importance(importance: dict[str, Any]) -> str:
  """One line, or nothing if no column or relation matters."""
  found = [(own["importance"], repr(own["name"])) for own in importance["columns"]]
  found += [(own["importance"], f"{own['name']!r} edges") for own in importance["relations"]]
  found = sorted((own for own in found if own[0] >= _LEAST_IMPORTANCE), key=lambda own: -own[0])
  parts = [
    f"{name} ({100 * loss:.1f}{'' if index else ' points of accuracy'})"
    for index, (loss, name) in enumerate(found[:_NAMED])
  ]
  return f"Matters most: {', '.join(parts)}" if parts else ""
