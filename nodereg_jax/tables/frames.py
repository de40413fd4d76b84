"""DataFrames as tables."""

import contextlib
import functools

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse as sp

from nodereg_jax.errors import InputError
from nodereg_jax.tables.cells import TEXT, Cells
from nodereg_jax.tables.spelling import as_text
from nodereg_jax.tables.table import Table, unique_names

UNNAMED_INDEX = "(index)"


def from_frame(source: str, name: str, frame: pd.DataFrame, /, **roles: str) -> Table:
  """Rows count from 1. The index comes first if it has a name or holds text, and else last."""
  names = unique_names(source, list(frame.columns))
  own = {column: lambda i=i: frame.iloc[:, i] for i, column in enumerate(names)}
  index, first, last = frame.index, {}, {}
  for level, given in enumerate(index.names):
    values = functools.partial(lambda i: pd.Series(index.get_level_values(i)), level)
    if given is not None or index.nlevels > 1:
      first[f"level {level}" if given is None else as_text(given)] = values
    elif index.inferred_type == "string":
      first["id"] = values
  if index.nlevels > 1 or not first:
    last[UNNAMED_INDEX] = lambda: pd.Series(index.to_flat_index())
  first = {column: values for column, values in first.items() if column not in own}
  columns = {
    column: functools.partial(lambda column, series: _cells(source, column, series()), column, get)
    for column, get in (first | own | last).items()
  }
  place = lambda row: f"{source}, row {row + 1}"
  return Table(
    source, name, columns, len(frame), place, delimiter="", roles=roles, index=(*first, *last)
  )


def _cells(source: str, name: str, series: pd.Series) -> Cells:
  if isinstance(series.dtype, pd.SparseDtype):
    series = series.sparse.to_dense()
  values = None
  # Arrow has no type for a mixture, such as numbers and words.
  with contextlib.suppress(pa.ArrowException, OverflowError, TypeError, UnicodeError):
    values = pa.chunked_array(pa.array(series, from_pandas=True)).combine_chunks()
  is_categorical = values is not None and pa.types.is_dictionary(values.type)
  if values is not None and is_categorical:
    values = values.dictionary_decode()
  if values is not None and (pa.types.is_struct(values.type) or pa.types.is_map(values.type)):
    raise InputError(
      f"{source}: column {name!r} holds records. Spread them over columns, or pass it to --ignore."
    )
  if values is not None and pa.types.is_nested(values.type):
    values = values.cast(pa.large_list(values.type.value_type))
  elif values is None or not _is_plain(values.type):
    rows = (
      value.toarray() if sp.issparse(value) else value for value in np.asarray(series, object)
    )
    texts = (as_text(value).encode(errors="replace") for value in rows)
    values = pa.array(texts, pa.large_binary()).cast(TEXT)
  elif pa.types.is_string(values.type):
    values = values.cast(TEXT)
  return Cells(values, series, is_categorical)


def _is_plain(kind: pa.DataType) -> bool:
  is_text = pa.types.is_string(kind) or pa.types.is_large_string(kind)
  return is_text or pa.types.is_decimal(kind) or pa.types.is_primitive(kind)
