"""How results show in a notebook."""

import html
from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from nodereg_jax.errors import as_arguments

_SCORES = {"accuracy": "Accuracy", "balanced_accuracy": "Balanced accuracy", "macro_f1": "Macro-F1"}


class View(NamedTuple):
  """A few lines about a result."""

  title: str
  table: pd.DataFrame | None = None
  warnings: Sequence[str] = ()


class Displayed:
  """Prints its `view`, as text or as HTML. A dataclass must set `repr=False` to inherit that."""

  def view(self) -> View:
    raise NotImplementedError

  def __repr__(self) -> str:
    title, table, warnings = self.view()
    lines = [] if table is None else [table.to_string(max_cols=8, max_colwidth=40)]
    return "\n".join([title, *lines, *(f"Warning: {as_arguments(own)}" for own in warnings)])

  def _repr_html_(self) -> str:
    title, table, warnings = self.view()
    notes = "".join(f"<p><b>Warning:</b> {html.escape(as_arguments(own))}</p>" for own in warnings)
    shown = "" if table is None else table.to_html()
    return f"<div><p>{html.escape(title)}</p>{shown}{notes}</div>"


def scores_frame(assessed: dict[str, Any]) -> pd.DataFrame:
  """From what `scores.assess` returns."""
  rows = {
    title: {
      "Score": f"{assessed['scores'][name]:.1%}",
      "95% interval": " to ".join(f"{end:.1%}" for end in assessed["intervals"][name]),
      "Majority class": f"{assessed['majority'][name]:.1%}",
    }
    for name, title in _SCORES.items()
  }
  return pd.DataFrame.from_dict(rows, orient="index")
