"""Explanations in the terminal."""

from typing import Any

import pandas as pd

from nodereg_jax.classifier.explanation.result import Explanation, neighbor_class, odds_factor
from nodereg_jax.report.terminal import console, table
from nodereg_jax.tables.table import shown

_NAMED, _LEAST_IMPORTANCE = 4, 0.001
_SHOWN, _LEAST_SHARE = 8, 0.02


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


def print_explanation(explanation: Explanation) -> None:
  out, both = console(), (explanation.columns, explanation.neighbors)
  out.print(explanation.headline)
  least = _LEAST_SHARE * max(abs(own["effect"]).to_numpy().max(initial=0) for own in both)
  columns, neighbors = (_leading(own, least) for own in both)
  if not columns and not neighbors:
    out.print("No single column or neighbour moves it.")
    return
  if columns:
    rows = table("Column", "Of", "Value", "Odds", "Without it")
    for own in columns:
      side = "this node" if own["of"] == "node" else "neighbours"
      rows.add_row(own["column"], side, own["value"], *_effect(own))
    out.print(rows)
  if neighbors:
    optional = [key for key in ("name", "relation") if any(own.get(key) for own in neighbors)]
    rows = table("Neighbour", *map(str.title, optional), "Class", "Odds", "Without it")
    for own in neighbors:
      rows.add_row(str(own["id"]), *map(own.get, optional), neighbor_class(own), *_effect(own))
    out.print(rows)
  out.print(
    f"Odds: what each does to the odds of {shown(explanation.explained)}; ×2 doubles them and ÷2 "
    "halves them.\nWithout it: that class's probability with typical values in the column's "
    "place, or without the edge."
  )


def _leading(causes: pd.DataFrame, least: float) -> list[dict[str, Any]]:
  return causes[abs(causes["effect"]) > least].head(_SHOWN).to_dict("records")


def _effect(cause: dict[str, Any]) -> tuple[str, str]:
  return odds_factor(cause["effect"]), f"{cause['probability_without']:.1%}"
