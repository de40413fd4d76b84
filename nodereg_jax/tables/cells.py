"""One column of a table, and the readings of it that are worth keeping."""

import contextlib
import dataclasses
import functools
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodereg_jax.tables.spelling import MISSING, as_text

TEXT = pa.large_string()

_MISSING = pa.array(sorted(MISSING), TEXT)


class Distinct(NamedTuple):
  """A column as `texts[codes]`, with each text once."""

  codes: np.ndarray
  texts: np.ndarray

  def first_row(self, is_wanted: np.ndarray) -> int:
    """The first row that holds one of some texts."""
    return int(is_wanted[self.codes].argmax())

  def first_rows(self) -> np.ndarray:
    """Each text's."""
    rows = np.full(len(self.texts), len(self.codes))
    np.minimum.at(rows, self.codes, np.arange(len(self.codes)))
    return rows


class Exceptions(NamedTuple):
  """Of `size` rows, all have a column's first value but `rows`, which have the others in turn."""

  rows: np.ndarray
  size: int


@dataclasses.dataclass(frozen=True)
class Cells:
  """One column.

  Attributes:
    values: Text from a text file, or typed as in a DataFrame. There is one for each row, unless
      there are `exceptions`.
    originals: The Python objects behind the values, if there were any.
    is_categorical: Whether its type says so.
    exceptions: For a column that is mostly one value.
  """

  values: pa.Array
  originals: pd.Series | None = None
  is_categorical: bool = False
  exceptions: Exceptions | None = None

  @property
  def is_list(self) -> bool:
    return pa.types.is_large_list(self.values.type)

  @property
  def is_text(self) -> bool:
    return self.values.type == TEXT

  @functools.cached_property
  def text(self) -> pa.Array:
    """The values without surrounding spaces, and "" where there is none."""
    return _trimmed(self.values)

  @property
  def distinct(self) -> Distinct:
    # Before Python 3.12, `cached_property` would make two columns' threads take turns.
    if "_distinct" not in vars(self):
      raw = (self.text if self.is_list else self.values).dictionary_encode("encode")
      trimmed = _as_python_prints(raw.dictionary).dictionary_encode()
      codes = np.asarray(raw.indices)
      if len(trimmed.dictionary) < len(raw.dictionary):
        codes = np.asarray(trimmed.indices)[codes]
      vars(self)["_distinct"] = Distinct(self.spread(codes), np.asarray(trimmed.dictionary))
    return vars(self)["_distinct"]

  @functools.cached_property
  def floats(self) -> np.ndarray | None:
    """The values, if they are numbers as programs write them, or missing."""
    if pa.types.is_duration(self.values.type):
      return np.asarray(self.values) / np.timedelta64(1, "s")
    if self.is_list or pa.types.is_temporal(self.values.type):
      return None
    present = lambda text: pc.if_else(missing_values(text), None, text)
    for prepared in (lambda values: values, lambda values: present(_trimmed(values))):
      with contextlib.suppress(pa.ArrowInvalid):
        if len(self.values) > 1000:  # Failing on every row would be slow.
          prepared(self.values[:100]).cast(pa.float64(), safe=False)
        return np.asarray(prepared(self.values).cast(pa.float64(), safe=False))
    return None

  def spread(self, per_value: np.ndarray) -> np.ndarray:
    """From an entry for each value to one for each row."""
    if self.exceptions is None:
      return per_value
    per_row = np.full((self.exceptions.size, *per_value.shape[1:]), per_value[0])
    per_row[self.exceptions.rows] = per_value[1:]
    return per_row

  def given(self, rows: np.ndarray) -> np.ndarray:
    """Some rows' values, as objects of the types that the user gave them."""
    if self.originals is None or isinstance(self.originals.dtype, pd.StringDtype):
      return self.distinct.texts[self.distinct.codes[rows]]
    values = self.originals.iloc[rows].tolist()
    return np.fromiter((v.strip() if isinstance(v, str) else v for v in values), object)

  def take(self, rows: np.ndarray) -> "Cells":
    if self.exceptions is None:
      originals = None if self.originals is None else self.originals.iloc[rows]
      return Cells(self.values.take(rows), originals, self.is_categorical)
    positions = self.spread(np.arange(len(self.values), dtype=np.int32))[rows]
    kept = np.flatnonzero(positions)
    if len(kept) == len(rows):
      return Cells(self.values.take(positions))
    values = self.values.take(np.append(0, positions[kept]))
    return Cells(values, exceptions=Exceptions(kept, len(rows)))


def missing_values(text: pa.Array) -> np.ndarray:
  """Which of some trimmed texts stand for no value."""
  return np.asarray(pc.is_in(pc.ascii_lower(text), _MISSING))


def _as_python_prints(values: pa.Array) -> pa.Array:
  """Arrow spells fractions and times otherwise than the files that pandas writes."""
  if pa.types.is_floating(values.type) or pa.types.is_temporal(values.type):
    return pa.array(map(as_text, values.to_pylist()), TEXT)
  return _trimmed(values)


def _trimmed(values: pa.Array) -> pa.Array:
  if pa.types.is_large_list(values.type):
    return pa.array(map(as_text, values.to_pylist()), TEXT)
  text = pc.utf8_trim_whitespace(values.cast(TEXT))
  return text.fill_null("") if text.null_count else text
