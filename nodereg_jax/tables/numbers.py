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
MOSTLY = 0.9  # Below this share of numbers a column is text; above it, the rest are mistakes.
OR_CATEGORICAL = " If the column holds codes, pass it to --categorical."

_DIGITS = r"(?:[1-9]\d{{0,2}}(?:{0}\d{{2,3}})*{0}\d{{3}}|\d+)(?:{1}\d*)?|{1}\d+"
_PATTERNS = {
  mark: rf"^[+-]?(?:(?:{_DIGITS.format(*marks)})(?:e[+-]?\d+)?|inf(?:inity)?)$"
  for mark, marks in {".": (",", r"\."), ",": (r"\.", ",")}.items()
}
_CURRENCY = r"[$€£¥₹₩₽]|(?:us|r|a|c)\$|usd|eur|gbp|chf|jpy|inr|cad|aud"
_PARTS = (
  rf"^(?P<sign>[+-]?)(?:(?P<before>{_CURRENCY}) ?)?"
  r"(?P<digits>[+-]?(?:(?:\d{1,3}(?:[ '’]\d{3})+[\d.,]*|[\d.,]+)(?:e[+-]?\d+)?|inf(?:inity)?))"
  rf" ?(?P<unit>{_CURRENCY}|%|[\pL°/]{{1,8}}|[ck]?m[23]|)$"
)
_NO_THOUSANDS = r"(^|\D)0?\.|\d{4}\.|\.(\d?\d?|\d{4,})($|\D)"  # Such a point sets off decimals.
_SAMPLE = 300


class Numbers(NamedTuple):
  """A column as float64, NaN where missing, and the decimal mark and unit that it was read with."""

  values: np.ndarray
  mark: str | None = None
  unit: str | None = None


class _Written(NamedTuple):
  """Each of a column's values under each decimal mark that suits most; NaN if it is no number."""

  readings: dict[str, np.ndarray]
  is_bad: np.ndarray
  unit: str | None = None
  shows_mark: bool = False


class Notation:
  """Reads a table's numbers. A column such as 1.200, which allows both marks, follows the others.

  Args:
    table: The table.
    asked: `point` or `comma`, if the user has said which.
    stored: The marks of the columns in training, if this is a table to predict.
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
      raise table.error(row, problem + ("" if required else OR_CATEGORICAL))
    is_clear = len(written.readings) == 1
    mark = next(iter(written.readings)) if is_clear else self._mark(name, cells, written)
    values = written.readings[mark]
    if (is_huge := np.abs(values) > 1e38).any():
      row = cells.spread(is_huge).argmax()
      problem = f"column {name!r} holds {cells.spread(values)[row]}; numbers must be finite."
      raise table.error(row, problem)
    known = mark if written.shows_mark or not is_clear else None
    return Numbers(cells.spread(values), known, written.unit)

  def _mark(self, name: str, cells: Cells, written: _Written) -> str:
    if self._fixed:
      return self._fixed
    marks, stored = set(self._shown.values()), self._stored
    has_changed = any(stored.get(own, mark) != mark for own, mark in self._shown.items())
    if name in stored and not has_changed:
      return stored[name]
    marks = marks or set(stored.values())
    if len(marks) == 1:
      return marks.pop()
    is_open = written.readings["."] != written.readings[","]
    is_open &= ~np.isnan(written.readings["."])
    has = lambda pattern: pc.any(pc.match_substring_regex(cells.text, pattern)).as_py()
    delimiter = self.table.delimiter
    if not marks and delimiter == ",":
      return "."
    if not marks and delimiter == ";" and not has(r"\."):
      return ","
    # No program writes decimals as 950 and 1.200 in one column.
    if not marks and delimiter != ";" and not has(",") and not (has(r"^\d+$") and has(r"\.\d*0$")):
      return "."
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
    if not cells.is_text or b"." not in cells.values.buffers()[2].to_pybytes():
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
  sign, before, digits, after = (pc.struct_field(parts, i).fill_null("") for i in range(4))
  digits, own_units = _joined(sign, digits), _joined(before, after)
  digits = pc.replace_substring_regex(digits, "[ '’]", "")
  fits = {m: np.asarray(pc.match_substring_regex(digits, p)) for m, p in _PATTERNS.items()}
  most = max(fit.sum() for fit in fits.values())
  unit, factors = units.factors(own_units, fits["."] | fits[","], unit)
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


def _joined(first: pa.Array, second: pa.Array) -> pa.Array:
  return pc.binary_join_element_wise(first, second, pa.scalar("", TEXT))
