"""Numbers as people write them, with the decimal mark decided once for each file."""

import contextlib
import functools
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodereg_jax.tables import units
from nodereg_jax.tables.cells import TEXT, Cells, missing_values
from nodereg_jax.tables.table import Table, shown

MARKS = {"point": ".", "comma": ","}
_OTHER_MARK = {".": ",", ",": "."}
MOSTLY = 0.9  # Below this share of numbers a column is text; above it, the rest are mistakes.
OR_CATEGORICAL = " If the column holds codes, pass it to --categorical."

_DIGITS = r"(?:[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}}|\d+)(?:{1}\d*)?|{1}\d+"
_PATTERNS = {
  mark: rf"^[+-]?(?:(?:{_DIGITS.format(*marks)})(?:e[+-]?\d+)?|inf(?:inity)?)$"
  for mark, marks in {".": (",", r"\."), ",": (r"\.", ",")}.items()
}
_CURRENCY = r"[$€£¥₹₩₽]|(?:us|r|a|c)\$|usd|eur|gbp|chf|jpy|inr|cad|aud|rs\.?"
_PARTS = (
  rf"^(?P<sign>[+-]?)(?:(?P<before>{_CURRENCY}) ?)?"
  r"(?P<digits>[+-]?(?:(?:\d{1,3}(?:[ '’]\d{3})+[\d.,]*|[\d.,]+)(?:e[+-]?\d+)?|inf(?:inity)?))"
  rf" ?(?:(?P<after>{_CURRENCY}|%)|(?P<unit>(?:sq )?[\pL°/]{{1,8}}\.?|[ck]?m[23]))?$"
)
_NO_THOUSANDS = r"(^|\D)0?\.|\d{4}\.|\.(\d?\d?|\d{4,})($|\D)"  # Such a point sets off decimals.
_SAMPLE = 300


class Numbers(NamedTuple):
  """A column's numbers.

  Attributes:
    values: In float64, NaN where missing.
    marks: The decimal mark, if that matters; then the mark of thousands, if the column has any.
    unit: That of the values.
  """

  values: np.ndarray
  marks: str | None = None
  unit: str = ""


class _Written(NamedTuple):
  """Each of a column's values under each decimal mark that suits most; NaN if it is no number."""

  readings: dict[str, np.ndarray]
  is_bad: np.ndarray
  unit: str = ""
  shows_mark: bool = False


class Notation:
  """Reads a table's numbers. A column such as 1.200, which allows both marks, follows the others.

  Args:
    table: The table.
    asked: `point` or `comma`, if the user has said which.
    stored: `Numbers.marks` of the columns in training, if this is a table to predict.
  """

  def __init__(
    self, table: Table, asked: str | None, stored: Mapping[str, str] | None = None
  ) -> None:
    self.table, self._stored = table, stored or {}
    self._fixed = table.decimal or MARKS.get(asked or "")

  def numbers(
    self, name: str, *, required: bool = False, unit: str | None = None
  ) -> Numbers | None:
    """None if the column holds something else and is not required. `unit` is the one to give."""
    table, cells = self.table, self.table.cells(name)
    written = _written(cells, unit, required)
    if written is None:
      return None
    if written.is_bad.any():
      if not required and not _is_mostly_numbers(cells, written):
        return None
      row = cells.spread(written.is_bad).argmax()
      problem = f"{shown(table.cell(name, row))} in column {name!r} is not a number like the rest."
      raise table.error(
        row, f"{problem} Correct it, or leave it blank.{OR_CATEGORICAL * (not required)}"
      )
    is_clear = len(written.readings) == 1
    mark = next(iter(written.readings)) if is_clear else self._mark(name, cells, written)
    values = written.readings[mark]
    if (is_huge := np.abs(values) > 1e38).any():
      row = cells.spread(is_huge).argmax()
      problem = f"column {name!r} holds {cells.spread(values)[row]}; numbers must be finite."
      raise table.error(row, problem)
    marks = None
    if written.shows_mark or not is_clear:
      thousands = _OTHER_MARK[mark]
      marks = mark + thousands * _has(cells, thousands)
    return Numbers(cells.spread(values), marks, written.unit)

  def _mark(self, name: str, cells: Cells, written: _Written) -> str:
    """The decimal mark of a column whose cells all allow both."""
    if self._fixed:
      return self._fixed
    seen, stored = "." if _has(cells, ".") else ",", self._stored
    has_changed = any(stored.get(own, mark)[0] != mark for own, mark in self._shown.items())
    if seen in stored.get(name, "") and not has_changed:
      return stored[name][0]
    marks = set(self._shown.values()) or {own[0] for own in stored.values() if seen in own}
    if len(marks) == 1:
      return marks.pop()
    usual = {",": ".", ";": ","}.get(self.table.delimiter, ".")
    matches = lambda pattern: pc.match_substring_regex(cells.text, pattern).true_count
    # No program writes decimals as 950 and 1.200 in one column.
    looks_grouped = matches(r"^\d{3}$") and matches(r"[.,]\d\d0$")
    is_settled = not looks_grouped if seen == usual else self.table.delimiter == ","
    if is_settled and not marks:
      return usual
    is_open = np.abs(written.readings["."] - written.readings[","]) > 0
    row = cells.spread(is_open).argmax()
    raise self.table.error(
      row,
      f"the mark in {shown(self.table.cell(name, row))} in column {name!r} may set off decimals or "
      "thousands. Say which with --decimal=point or --decimal=comma.",
    )

  @functools.cached_property
  def _shown(self) -> dict[str, str]:
    """The marks of the columns that allow only one."""
    marks = {}
    for name in set(self.table.names) - set(self.table.index):
      with contextlib.suppress(ValueError):  # A column that cannot be read says nothing.
        written = _written(self.table.cells(name), None, required=False)
        if written and written.shows_mark and not written.is_bad.any():
          (marks[name],) = written.readings
    return marks


def _written(cells: Cells, unit: str | None, required: bool) -> _Written | None:
  if (plain := cells.floats) is not None:
    as_it_is = _Written({".": plain}, np.zeros(len(plain), bool))
    if not cells.is_text or not _has(cells, "."):
      return as_it_is
    if pc.match_substring_regex(_sample(cells.values), _NO_THOUSANDS).true_count:
      return as_it_is._replace(shows_mark=True)
  elif not required:
    if cells.is_list:
      return None
    sample = Cells(_sample(cells.values)).text
    if 5 * (len(sample) - _parts(sample).null_count) < np.sum(~missing_values(sample)):
      return None
  return _as_people_write(cells.text, unit)


def _sample(values: pa.Array) -> pa.Array:
  return values[:: len(values) // _SAMPLE + 1]


def _as_people_write(text: pa.Array, unit: str | None) -> _Written:
  parts, is_present = _parts(text), ~missing_values(text)
  sign, currency, digits, _, own_units = (pc.struct_field(parts, i).fill_null("") for i in range(5))
  signed = pc.binary_join_element_wise(sign, digits, pa.scalar("", TEXT))
  digits = pc.replace_substring_regex(signed, "[ '’]", "")
  fits = {m: np.asarray(pc.match_substring_regex(digits, p)) for m, p in _PATTERNS.items()}
  most = max(fit.sum() for fit in fits.values())
  is_money = bool(pc.not_equal(currency, "").true_count)
  unit, factors = units.factors(own_units, fits["."] | fits[","], unit, is_money)
  readings = {}
  for mark, fit in fits.items():
    if fit.sum() == most:
      plain = pc.replace_substring(digits, "," if mark == "." else ".", "")
      plain = pc.if_else(fit, pc.replace_substring(plain, ",", "."), None)
      readings[mark] = factors * np.asarray(plain.cast(pa.float64()))
  is_bad = is_present & np.isnan(next(iter(readings.values())))
  shows_mark = len(readings) == 1
  if not shows_mark and np.array_equal(readings["."], readings[","], equal_nan=True):
    del readings[","]
  return _Written(readings, is_bad, unit, shows_mark)


def _parts(text: pa.Array) -> pa.StructArray:
  text = pc.utf8_lower(pc.utf8_normalize(text, "NFKC"))
  # Accountants write a loss as (5) or 5-.
  rewrites = {"−": "-", r"^\((.*\d.*)\)$|^(.*\d)-$": r"-\1\2", "^true$": "1", "^false$": "0"}
  for pattern, replacement in rewrites.items():
    text = pc.replace_substring_regex(text, pattern, replacement)
  return pc.extract_regex(text, _PARTS)


def _is_mostly_numbers(cells: Cells, written: _Written) -> bool:
  is_good = ~np.isnan(next(iter(written.readings.values())))
  good, bad = (cells.spread(mask).sum() for mask in (is_good, written.is_bad))
  kinds = [len(cells.text.filter(mask).unique()) for mask in (is_good, written.is_bad)]
  return kinds[0] > 10 and good / (good + bad) >= (0.5 if kinds[1] <= 3 else MOSTLY)


def _has(cells: Cells, mark: str) -> bool:
  """Searches Arrow's buffer as a whole, which is far faster than cell by cell."""
  text = cells.values if cells.is_text and not cells.values.offset else cells.text
  return mark.encode() in bytes(text.buffers()[2] or b"")
