"""Tables as files: CSV that is safe to open in a spreadsheet, or Parquet with exact values."""

import codecs
import contextlib
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodereg_jax.classifier import Predictions
from nodereg_jax.config import FORMATS
from nodereg_jax.errors import check_name
from nodereg_jax.tables.spelling import as_text

_TEXT = pa.large_string()
_IDENTITIES = ("id", "label", "prediction", "runner_up")  # Floats here are names, not amounts.
# Text that only looks escaped is escaped too, or @bob and '@bob would become the same.
_FORMULA = r"[' ]*[-=+@\t\r]"
_SIGNED_NUMBER = r"^[+-]\d+(\.\d+)?$"
_KEY_COLUMN, _KEY_PREFIX = "id_key", "id:"


def table_bytes(frame: pd.DataFrame, format: str) -> bytes:
  """The contents of a file in one of `FORMATS`, without the frame's index.

  In CSV, amounts are rounded to float32 and 7 decimals, and text that would run as a formula gets
  a leading apostrophe. If an id does, a last column `id_key` holds "id:" and each exact id.
  Parquet changes nothing, except that a column which no one type can hold becomes text.
  """
  check_name("format", format, FORMATS)
  return _csv(frame) if format == "csv" else _parquet(frame)


def embeddings_frame(predictions: Predictions) -> pd.DataFrame:
  frame = pd.DataFrame(predictions.embeddings).add_prefix("e")
  frame.insert(0, "id", predictions.ids)
  return frame


def formula_notice(frames: Iterable[pd.DataFrame]) -> list[str]:
  """A warning if the CSV files of these frames change any text, with the ways to get it back."""
  escaped: set[str] = set()
  has_key = False
  for frame in frames:
    escaped.update(_formulas(_texts(frame.columns)))
    for name, column in frame.items():
      if not _holds_numbers(name, column):
        formulas = _formulas(_texts(column))
        escaped.update(formulas)
        has_key |= name == "id" and bool(formulas)
  if not escaped:
    return []
  example = min(escaped, key=lambda text: (text.startswith("'"), len(text), text))[:40]
  values = "1 value" if len(escaped) == 1 else f"{len(escaped):,} different values"
  key = f" To join by id, use the column {_KEY_COLUMN}: {_KEY_PREFIX!r} and then the exact id."
  return [
    f"In the CSV output, {values}, such as {example!r}, got a leading apostrophe so that no "
    f"spreadsheet runs a formula.{key if has_key else ''} To undo it in pandas: "
    f'column.str.replace(r"^\'({_FORMULA})", r"\\1", regex=True). '
    "--format=parquet holds the exact values."
  ]


def _csv(frame: pd.DataFrame) -> bytes:
  """Arrow writes numbers ten times as fast as pandas, but its CSV writer quotes every text."""
  header, columns, keys = list(frame.columns), [], []
  for name, column in frame.items():
    if _holds_numbers(name, column):
      columns.append(_numbers(column))
      continue
    texts = _texts(column)
    columns.append(_quoted(_escaped(texts)))
    if name == "id" and _formulas(texts):
      header.append(_KEY_COLUMN)
      keys.append(_quoted(pc.utf8_replace_slice(texts, 0, 0, _KEY_PREFIX)))
  first = ",".join(_quoted(_escaped(_texts(pd.Index(header, dtype=object)))).to_pylist())
  lines = pc.binary_join_element_wise(*columns, *keys, pa.scalar(",", _TEXT)).to_pylist()
  text = "\r\n".join([first, *lines, ""])
  # Excel needs the mark to see UTF-8, but it trips other readers, so ASCII goes without.
  return text.encode() if text.isascii() else codecs.BOM_UTF8 + text.encode()


def _holds_numbers(name: Hashable, column: pd.Series) -> bool:
  is_amount = pd.api.types.is_float_dtype(column) and name not in _IDENTITIES
  return is_amount or pd.api.types.is_integer_dtype(column)


def _numbers(column: pd.Series) -> pa.Array:
  values = column
  if pd.api.types.is_float_dtype(column):
    values = column.to_numpy(np.float64, na_value=np.nan).round(7).astype(np.float32)
  return pa.array(values, from_pandas=True).cast(_TEXT).fill_null("")


def _texts(column: pd.Series | pd.Index) -> pa.Array:
  if pd.api.types.infer_dtype(column) == "string":
    return pa.array(column, _TEXT, from_pandas=True).fill_null("")
  return pa.array(map(_text, column.tolist()), _TEXT)


def _text(value: Any) -> str:
  return value if isinstance(value, str) else as_text(value)  # An id's spaces are part of it.


def _is_formula(texts: pa.Array) -> pa.Array:
  is_number = pc.match_substring_regex(texts, _SIGNED_NUMBER)
  return pc.and_not(pc.match_substring_regex(texts, f"^{_FORMULA}"), is_number)


def _formulas(texts: pa.Array) -> list[str]:
  return texts.filter(_is_formula(texts)).unique().to_pylist()


def _escaped(texts: pa.Array) -> pa.Array:
  return pc.if_else(_is_formula(texts), pc.utf8_replace_slice(texts, 0, 0, "'"), texts)


def _quoted(texts: pa.Array) -> pa.Array:
  doubled = pc.replace_substring(texts, '"', '""')
  return pc.replace_substring_regex(doubled, r'(?s)^.*[",\r\n].*$', r'"\0"')


def _parquet(frame: pd.DataFrame) -> bytes:
  import pyarrow.parquet as pq  # Slow to import, and most commands write CSV.

  columns = [_typed(column) for _, column in frame.items()]
  file = pa.BufferOutputStream()
  pq.write_table(pa.table(columns, names=list(map(str, frame.columns))), file)
  return file.getvalue().to_pybytes()


def _typed(column: pd.Series) -> pa.Array:
  if pd.api.types.infer_dtype(column) not in ("mixed", "mixed-integer"):
    with contextlib.suppress(pa.ArrowException, OverflowError):  # As for an id of 20 digits.
      return pa.array(column, from_pandas=True)
  return pc.if_else(pa.array(column.isna()), None, _texts(column))
