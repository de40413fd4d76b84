"""Predictions as CSV files that are safe to open in a spreadsheet."""

import re

import pandas as pd

from nodereg_jax.classifier import Predictions
from nodereg_jax.tables.spelling import as_text

_FORMULA = re.compile(r"(?![+-]?\d+(?:\.\d+)?\Z)[=+\-@\t\r]")


def predictions_csv(predictions: Predictions) -> bytes:
  return _csv(predictions.to_frame(), text_columns=("id", "prediction"))


def suspects_csv(suspects: pd.DataFrame) -> bytes:
  return _csv(suspects.copy(), text_columns=("id", "label", "prediction"))


def embeddings_csv(predictions: Predictions) -> bytes:
  frame = pd.DataFrame(predictions.embeddings).add_prefix("e")
  frame.insert(0, "id", predictions.ids)
  return _csv(frame, text_columns=("id",))


def _csv(frame: pd.DataFrame, text_columns: tuple[str, ...]) -> bytes:
  """Text that would run as a formula gets a leading apostrophe; a signed number is no formula."""
  for name in text_columns:
    frame[name] = [
      f"'{text}" if _FORMULA.match(text) else text for text in map(as_text, frame[name])
    ]
  frame = frame.astype(dict.fromkeys(frame.select_dtypes("float"), "float32")).round(7)
  return frame.to_csv(index=False, lineterminator="\r\n").encode()
