"""What `fit` returns."""

import dataclasses
from typing import Any

import pandas as pd

from nodereg_jax.classifier import display
from nodereg_jax.classifier.label_next import USUAL_COUNT, Recommender
from nodereg_jax.classifier.model import Classifier
from nodereg_jax.classifier.predictions import Predictions
from nodereg_jax.classifier.shortlist import Shortlist


@dataclasses.dataclass(frozen=True, repr=False)
class Fit(display.Displayed):
  """A model, its predictions, and how far to trust them.

  Attributes:
    model: Classifies further graphs, and can be saved.
    predictions: For the training graph.
    summary: Plain values: how the input was read, held-out scores, what was selected.
    suspects: The labels, those most likely to be wrong first.
    held_out: Each label, and its probabilities from models that had not seen it.
    shortlist: For the class that was asked for, or else for a rare one. None if there is neither.
  """

  model: Classifier
  predictions: Predictions
  summary: dict[str, Any]
  suspects: pd.DataFrame
  held_out: pd.DataFrame
  shortlist: Shortlist | None
  _recommender: Recommender

  def label_next(self, count: int = USUAL_COUNT) -> pd.DataFrame:
    """The nodes whose labels would teach the most, varied enough to label as one batch."""
    return self._recommender.table(count)

  def view(self) -> display.View:
    summary = self.summary
    title = (
      f"Fit to {sum(summary['label_counts']):,} labels in {len(summary['classes'])} classes, on "
      f"{summary['nodes']:,} nodes and {summary['edges']:,} edges."
    )
    parts = {"Held out": summary["held_out"], "Test": summary["test"]}
    tables = {name: display.scores_frame(own) for name, own in parts.items() if own}
    return display.View(title, pd.concat(tables) if tables else None, summary["warnings"])
