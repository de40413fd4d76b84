"""Columns that hold a vector in each cell: a list, or one printed as text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodereg_jax.errors import InputError
from nodereg_jax.tables.cells import Cells, missing_values
from nodereg_jax.tables.numbers import MOSTLY
from nodereg_jax.tables.table import Table, shown

_NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|nan|inf)"
_GAP = r"[\s,;|]"
# What Python, NumPy, PyTorch and R print around the numbers.
_WRAPPING = r"(?:dtype|device)=[\w.:']+|(?:np\.)?(?:array|tensor|float\d+|int\d+|^c)\(|[\[\](){}]"
_VECTOR = rf"^{_GAP}*{_NUMBER}(?:{_GAP}+(?:{_NUMBER}|\.\.\.))*{_GAP}*$"


def vectors(table: Table, name: str, width: int | None = None) -> np.ndarray | None:
  """`[rows, width]`, NaN where missing. Without a `width`, None if it holds something else."""
  cells = table.cells(name)
  lists = _as_lists(table, name, cells, required=width is not None)
  if lists is None:
    return None
  lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
  numbers = lists.flatten()
  exact = numbers.type == pa.float32()
  values = np.asarray(numbers if exact else numbers.cast(pa.float64(), safe=False))
  if width is None:
    if not lengths.any():
      return None
    width = int(np.bincount(lengths[lengths > 0]).argmax())
    # Lists of whole numbers in many lengths name things, as words do.
    if np.mean(lengths[lengths > 0] == width) < MOSTLY and not np.any(values % 1):
      return None
  if (is_odd := (lengths > 0) & (lengths != width)).any():
    row = cells.spread(is_odd).argmax()
    problem = f"column {name!r} has {cells.spread(lengths)[row]} numbers instead of {width}."
    raise table.error(row, f"{problem} To leave it out, pass it to --ignore.")
  matrix = np.full((len(lengths), width), np.nan, values.dtype)
  matrix[lengths > 0] = values.reshape(-1, width)
  if (is_huge := np.sum(np.abs(matrix) > 1e38, axis=1) > 0).any():
    raise table.error(cells.spread(is_huge).argmax(), f"column {name!r} holds an infinite number.")
  return cells.spread(matrix)


def _as_lists(table: Table, name: str, cells: Cells, required: bool) -> pa.Array | None:
  if cells.is_list:
    kind = cells.values.type.value_type
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind):
      return cells.values
    is_nested = pa.types.is_nested(kind)
    if not (required or is_nested or pc.match_substring(cells.text[:50], ".").true_count):
      return None  # A list of names, though they be digits.
  text = pc.if_else(missing_values(cells.text), None, cells.text)
  bare = lambda text: pc.replace_substring_regex(pc.ascii_lower(text), _WRAPPING, " ")
  if not required:
    sample = bare(text.drop_null()[:50])
    count = lambda pattern: pc.match_substring_regex(sample, pattern).true_count
    is_vector = count(_VECTOR) >= MOSTLY * len(sample) and 2 * count(_GAP) > len(sample)
    is_telephone = (
      count(r"(?:^|\s)0\d") or pc.match_substring_regex(text[:50], r"^\(\d+\) ").true_count
    )
    if not is_vector or is_telephone:
      return None
    if pc.match_substring_regex(text, r"^\(\d+, ?\[").true_count:
      raise InputError(
        f"{table.source}: column {name!r} holds Spark's sparse vectors. Convert them with "
        "vector_to_array, or pass the column to --ignore."
      )
  text = bare(text)
  if pc.match_substring_regex(text[:50], r"\d,\d+ ?[;|]").true_count:  # As in 0,5; 0,25.
    text = pc.replace_substring(text, ",", ".")
  for mark in ",;|":
    text = pc.replace_substring(text, mark, " ")
  text = pc.ascii_trim_whitespace(text)
  text = pc.if_else(pc.equal(text, ""), None, text)
  try:
    return pc.ascii_split_whitespace(text).cast(pa.large_list(pa.float64()))
  except pa.ArrowInvalid:
    is_good = pc.match_substring_regex(text, rf"^{_NUMBER}(?:\s+{_NUMBER})*$").fill_null(True)
    row = cells.spread(~np.asarray(is_good)).argmax()
    cell = table.cell(name, row)
    cause = "was cut short when it was printed" if "..." in cell else "is not a list of numbers"
    problem = f"{shown(cell)} in column {name!r} {cause}. To leave it out, pass it to --ignore."
    raise table.error(row, problem) from None
