"""One node's explanation."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from nodereg_jax.classifier import display
from nodereg_jax.tables.table import shown

_SHOWN = 5


@dataclasses.dataclass(frozen=True, repr=False)
class Explanation(display.Displayed):
  """What moved a node's prediction, the largest effect first.

  In both tables, `effect` is what a cause adds to the log-odds of the explained class, and
  `probability_without` is that class's probability without it. Effects need not add up, since
  each cause is taken away alone.

  Attributes:
    id: The node's, as it was read.
    name: The node's, or "".
    prediction: As `predict` gives it.
    confidence: The probability of that class.
    explained: The class that the effects are on.
    probability: Of that class.
    was_trained_on: Whether the model learned from this node's label.
    degree: Its number of neighbours.
    columns: Each `column`, `of` the "node" itself or of its "neighbors", with its `value` as text.
      Without it means with other nodes' values in its place.
    neighbors: Each one's `id`, `name` if any, training `label` or else None, `prediction`, and
      `relation` to the node. Without it means without their edges.
    notes: What the user should know about it.
  """

  id: Any
  name: str
  prediction: Any
  confidence: float
  explained: Any
  probability: float
  was_trained_on: bool
  degree: int
  columns: pd.DataFrame
  neighbors: pd.DataFrame
  notes: tuple[str, ...] = ()

  @property
  def headline(self) -> str:
    name = f" ({self.name})" if self.name else ""
    predicted = f"{shown(self.prediction)}, with confidence {self.confidence:.1%}"
    text = f"Node {shown(self.id)}{name} is predicted to be {predicted}."
    if self.explained != self.prediction:
      text += f" The probability of {shown(self.explained)} is {self.probability:.1%}."
    return text

  def describe(self) -> dict[str, Any]:
    """As plain values, for JSON."""
    fields = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
    tables = {name: fields[name].to_dict("records") for name in ("columns", "neighbors")}
    return fields | tables | {"notes": list(self.notes)}

  def view(self) -> display.View:
    causes = [
      (
        own["column"] + ("" if own["of"] == "node" else " of neighbours"),
        own["value"],
        own["effect"],
      )
      for own in self.columns.to_dict("records")
    ]
    causes += [
      (f"neighbour {own.get('name') or own['id']}", neighbor_class(own), own["effect"])
      for own in self.neighbors.to_dict("records")
    ]
    leading = sorted(causes, key=lambda cause: -abs(cause[2]))[:_SHOWN]
    rows = [(cause, value, odds_factor(effect)) for cause, value, effect in leading]
    table = pd.DataFrame(rows, columns=["Cause", "Value", f"Odds of {self.explained}"])
    table = table.set_index("Cause").rename_axis(None)
    return display.View(self.headline, table if rows else None, self.notes)


def odds_factor(effect: float) -> str:
  """An effect on the log-odds, as what it does to the odds: "×3.2" or "÷1.40"."""
  factor = np.exp(abs(effect))
  digits = 2 if factor < 2 else 1 if factor < 100 else 0
  return f"{'×' if effect >= 0 else '÷'}{factor:,.{digits}f}"


def neighbor_class(neighbor: dict[str, Any]) -> str:
  """From a row of `Explanation.neighbors`."""
  if neighbor["label"] is None:
    return "" if neighbor["prediction"] is None else f"{neighbor['prediction']} (predicted)"
  return f"{neighbor['label']} (label)"
