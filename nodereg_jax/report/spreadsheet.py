"""Predictions as CSV files that are safe to open in a spreadsheet."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodereg_jax.classifier import Predictions
from nodereg_jax.tables.spelling import as_text

_TEXT = pa.large_string()


def predictions_csv(predictions: Predictions) -> bytes:
  return _csv(predictions.to_frame(), text_columns=("id", "prediction"))


def suspects_csv(suspects: pd.DataFrame) -> bytes:
  return _csv(suspects, text_columns=("id", "label", "prediction"))


def embeddings_csv(predictions: Predictions) -> bytes:
  frame = pd.DataFrame(predictions.embeddings).add_prefix("e")
  frame.insert(0, "id", predictions.ids)
  return _csv(frame, text_columns=("id",))


def _csv(frame: pd.DataFrame, text_columns: tuple[str, ...]) -> bytes:
  """Arrow writes numbers ten times as fast as pandas, but its CSV writer quotes every text."""
  columns = [
    _quoted(_without_formulas(_as_texts(column)))
    if name in text_columns
    else pa.array(column.to_numpy("float32").round(7)).cast(_TEXT)
    for name, column in frame.items()
  ]
  header = ",".join(_quoted(pa.array(frame.columns, _TEXT)).to_pylist())
  lines = pc.binary_join_element_wise(*columns, pa.scalar(",", _TEXT)).to_pylist()
  return "\r\n".join([header, *lines, ""]).encode()


def _as_texts(column: pd.Series) -> pa.Array:
  return pa.array(map(as_text, column.tolist()), _TEXT)


def _without_formulas(texts: pa.Array) -> pa.Array:
  """Text that would run as a formula gets a leading apostrophe; a signed number is no formula."""
  is_number = pc.match_substring_regex(texts, r"^[+-]?\d+(\.\d+)?$")
  return pc.if_else(is_number, texts, pc.replace_substring_regex(texts, r"^[=+\-@\t\r]", r"'\0"))


def _quoted(texts: pa.Array) -> pa.Array:
  doubled = pc.replace_substring(texts, '"', '""')
  return pc.replace_substring_regex(doubled, r'(?s)^.*[",\r\n].*$', r'"\0"')
