"""Dates and times of day as people write them."""

import contextlib
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nodereg_jax.tables.cells import Cells, missing_values
from nodereg_jax.tables.numbers import MOSTLY, OR_CATEGORICAL
from nodereg_jax.tables.spelling import folded
from nodereg_jax.tables.table import Table, shown

_DATE = (
  r"(?i)^(?:(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-\d\d|\d\d?/(?:19|20)\d\d"
  r"|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d))(?:$|[ t,])"
  r"|.{0,12}\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.{0,6}\d\d)"
)
_TIME = (
  r"(?i)^(?P<hour>\d{1,3}):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))?"
  r"[\pZ]?(?:(?P<half>[ap])\.?m\.?)?$"
)
MONTHLY = "month_year"
_SECONDS_A_DAY = 86400


class Dates(NamedTuple):
  """Days since 1970, NaN where missing, and `day_first` or `month_first` if that matters."""

  values: np.ndarray
  order: str | None = None


def dates(table: Table, name: str, order: str | None, *, required: bool = False) -> Dates | None:
  """None if the column holds something else and is not required. `order` settles 01/02/2024."""
  cells = table.cells(name)
  if pa.types.is_timestamp(cells.values.type) or pa.types.is_date(cells.values.type):
    return Dates(cells.spread(_days(cells.values)), order)
  text = _present(cells)
  if not required and not _mostly_match(text, _DATE):
    return None
  for zone in (None, "UTC"):
    with contextlib.suppress(pa.ArrowInvalid):  # Unless they are in ISO's form.
      text.drop_null()[:1].cast(pa.timestamp("us", zone))  # Failing on all of them is slow.
      return Dates(cells.spread(_days(text.cast(pa.timestamp("us", zone)))), order)

  codes, texts = cells.distinct
  is_present = ~missing_values(pa.array(texts, text.type))
  written = pd.Series(folded(texts), dtype=object)[is_present]
  written = written.str.replace(r"(?<=\d\d) (?:[ecmp][sd]t|[cwe]es?t|bst|ist)$", "", regex=True)
  is_monthly = not required and bool(written.str.fullmatch(r"[a-z]{3}-\d\d").all())
  if is_monthly or order == MONTHLY:  # Excel's Jan-10 is January 2010.
    written, order = written.str.replace(r"^([a-z]{3})-(\d\d)$", r"1-\1-\2", regex=True), MONTHLY
  leading = written.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.]\d").dropna().astype(int)
  first, second = leading[0], leading[1]
  if (first > 12).any() or (second > 12).any():
    order = "day_first" if (first > 12).any() else "month_first"
  elif order is None and (first != second).any():
    row = (codes == (first != second).idxmax()).argmax()
    raise table.error(
      row,
      f"{shown(texts[codes[row]])} in column {name!r} may be day or month first. "
      f"Say which with --dates=day_first or --dates=month_first.{OR_CATEGORICAL}",
    )
  days = np.full(len(texts), np.nan)
  for part, day_first in (
    (written[leading.index], order == "day_first"),
    (written.drop(leading.index), False),
  ):
    days[part.index] = _parsed(part.str.upper(), day_first)
  if (is_bad := (np.isnan(days) & is_present)[codes]).any():
    if not required and is_bad.sum() > (1 - MOSTLY) * is_present[codes].sum():
      return None
    row = is_bad.argmax()
    problem = f"{shown(texts[codes[row]])} in column {name!r} is not a date."
    raise table.error(row, f"{problem} Correct it, or leave it blank.")
  return Dates(days[codes], order)


def times_of_day(table: Table, name: str, *, required: bool = False) -> np.ndarray | None:
  """In hours, NaN where missing. None if the column holds something else and is not required."""
  cells = table.cells(name)
  text = _present(cells)
  if not required and not _mostly_match(text, _TIME):
    return None
  parts = pc.extract_regex(text, _TIME)
  if parts.null_count > text.null_count:
    row = cells.spread(np.asarray(parts.is_null()) & np.asarray(text.is_valid())).argmax()
    problem = f"{shown(table.cell(name, row))} in column {name!r} is not a time like the rest."
    raise table.error(row, problem + ("" if required else OR_CATEGORICAL))
  *clock, half = (pc.struct_field(parts, index) for index in range(4))
  hour, minute, second = (np.asarray(pc.utf8_lpad(part, 1, "0").cast("float64")) for part in clock)
  half = np.asarray(pc.ascii_lower(half.fill_null("")))
  hour = np.where(half == "", hour, hour % 12 + 12 * (half == "p"))
  return cells.spread(hour + minute / 60 + second / 3600)


def _present(cells: Cells) -> pa.Array:
  return pc.if_else(missing_values(cells.text), None, cells.text)


def _mostly_match(text: pa.Array, pattern: str) -> bool:
  sample = text.drop_null()[:200]
  return pc.match_substring_regex(sample, pattern).true_count >= max(MOSTLY * len(sample), 1)


def _days(times: pa.Array) -> np.ndarray:
  times = np.asarray(times).astype("datetime64[us]")
  return (times - np.datetime64(0, "us")) / np.timedelta64(_SECONDS_A_DAY, "s")


def _parsed(written: pd.Series, day_first: bool) -> np.ndarray:
  """Fast for those in the first one's form, and one by one for the rest."""
  days = np.full(len(written), np.nan)
  for form in (None, "mixed"):
    with warnings.catch_warnings(action="ignore"):
      times = pd.to_datetime(
        written[np.isnan(days)], format=form, dayfirst=day_first, utc=True, errors="coerce"
      )
    days[np.isnan(days)] = _days(pa.array(times))
  return days
