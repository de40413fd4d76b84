"""Numbers and dates as people write them."""

import re
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodereg_jax.data.tables.table import Table, shown

MISSING = frozenset(
  {"", "na", "n/a", "#n/a", "nan", "null", "none", "unknown", "?", "-", "--", ".", "\\n"}
)
_TRUTH = {"true": "1", "false": "0"}
_UNITS = re.compile(r"^[$€£¥]\s*|\s*[$€£¥%]$|(?<=\d)[\s'’](?=\d{3}\b)")
_DIGITS = (
  r"(?:[1-9]\d{{0,2}}(?:{0}\d{{3}})+|\d+)(?:{1}\d*)?|{1}\d+"  # Thousands mark, decimal mark.
)
_NUMBER = rf"[+-]?(?:(?:{_DIGITS})(?:e[+-]?\d+)?|inf(?:inity)?)"
_PATTERNS = {".": _NUMBER.format(",", r"\."), ",": _NUMBER.format(r"\.", ",")}
_DATE = (
  r"(?:\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-\d\d|\d\d?[-/.]\d\d?[-/.](?:\d{4}|\d\d))(?:$|[ t,])"
  r"|.{0,12}\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\b.{0,6}\d\d"
)
# Below this share of numbers a column is text; above it, the other cells are mistakes.
_MOSTLY = 0.9
_OR_CATEGORICAL = " If the column holds codes, pass it to --categorical."


def present(table: Table, name: str) -> pd.Series:
  """A column's cells that are not missing, in lower case, indexed by position."""
  cells = pd.Series(table.text(name), dtype=object).str.normalize("NFKC").str.casefold()
  return cells[~cells.isin(MISSING)]


class Parsed(NamedTuple):
  """A column as floats, NaN where missing, and the decimal mark or date order that it showed."""

  values: np.ndarray
  notation: str | None = None


def numbers(
  table: Table, name: str, mark: str | None = None, *, required: bool = False
) -> Parsed | None:
  """None if the column holds something else and is not required. `mark` settles ambiguous cells."""
  column = table.frame[name]
  if pd.api.types.is_timedelta64_dtype(column):
    column = column.dt.total_seconds()
  if pd.api.types.is_numeric_dtype(column):
    values = column.to_numpy(np.float64, na_value=np.nan)
  else:
    cells = present(table, name).replace(_TRUTH).str.replace("−", "-")
    cells = cells.str.replace(r"^\((.*\d)\)$|^(.*\d)-$", r"-\1\2", regex=True)  # As accountants do.
    if cells.str.extract(r"\d( [a-z]{1,3})$")[0].nunique(dropna=False) == 1:
      cells = cells.str.replace(r"(?<=\d) [a-z]{1,3}$", "", regex=True)  # One unit throughout.
    cells = cells.str.replace(_UNITS, "", regex=True)
    fits = {own: cells.str.fullmatch(pattern) for own, pattern in _PATTERNS.items()}
    best = max(fits.values(), key=lambda fit: fit.sum())
    if not best.all():
      share = 0.5 if cells[~best].nunique() <= 3 else _MOSTLY
      if not required and (best.mean() < share or cells[best].nunique() <= 10):
        return None
      position = best.idxmin()
      problem = f"{shown(column.iloc[position])} in column {name!r} is not a number like the rest."
      raise table.error(position, problem + ("" if required else _OR_CATEGORICAL))
    possible = [own for own, fit in fits.items() if fit.all()]
    mark = mark if mark in possible else _decimal_mark(table, name, cells, possible)
    plain = cells.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    values = pd.to_numeric(plain).reindex(range(len(column))).to_numpy(np.float64)
  if (is_huge := np.abs(values) > 1e38).any():
    position = is_huge.argmax()
    raise table.error(
      position, f"column {name!r} holds {values[position]}; numbers must be finite."
    )
  return Parsed(values, mark)


def dates(table: Table, name: str, order: str | None, *, required: bool = False) -> Parsed | None:
  """Days since 1970; None if the column holds something else and is not required.

  `order`, `day_first` or `month_first`, settles dates that could be either.
  """
  cells = present(table, name)
  if not required and not cells.head(200).str.match(_DATE).mean() >= _MOSTLY:
    return None
  distinct = pd.Series(cells.unique(), dtype=object)
  is_numeric = distinct.str.match(r"\d\d?[-/.]\d\d?[-/.]\d")
  first, second = (distinct[is_numeric].str.split(r"[-/.]").str[i].astype(int) for i in (0, 1))
  if (first > 12).any() or (second > 12).any():
    order = "day_first" if (first > 12).any() else "month_first"
  elif order is None and (first != second).any():
    position = (cells == distinct[(first != second).idxmax()]).idxmax()
    raise table.error(
      position,
      f"{shown(cells[position])} in column {name!r} may be day or month first. "
      f"Say which with --dates=day_first or --dates=month_first.{_OR_CATEGORICAL}",
    )
  with warnings.catch_warnings(action="ignore"):
    parsed = pd.concat(
      pd.to_datetime(part.str.upper(), format="mixed", dayfirst=flag, utc=True, errors="coerce")
      for part, flag in (
        (distinct[is_numeric], order == "day_first"),
        (distinct[~is_numeric], False),
      )
    )
  seconds = [np.nan if pd.isna(time) else time.timestamp() for time in parsed.sort_index()]
  days = cells.map(pd.Series(seconds, distinct, float)) / 86400
  if days.isna().any():
    if not required and days.notna().mean() < _MOSTLY:
      return None
    position = days.isna().idxmax()
    raise table.error(position, f"{shown(cells[position])} in column {name!r} is not a date.")
  return Parsed(days.reindex(range(len(table.frame))).to_numpy(np.float64), order)


def _decimal_mark(table: Table, name: str, cells: pd.Series, possible: list[str]) -> str:
  """Decides between the marks where, as in 1,234, every cell allows both."""
  has_comma = cells.str.contains(",")
  if len(possible) == 1 or not has_comma.any() or table.delimiter == ",":
    return possible[0]
  if table.delimiter == ";":
    return ","
  position = has_comma.idxmax()
  raise table.error(
    position,
    f"the comma of {shown(cells[position])} in column {name!r} may mark decimals or thousands. "
    "Save the column with decimal points and no thousands separators.",
  )
