"""A table that knows where its cells came from, so that errors can point at them."""

import dataclasses
import difflib
import functools
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nodereg_jax.errors import InputError


def name_key(name: object) -> str:
  """Column names match whatever their letter case, spaces, hyphens and underscores."""
  return re.sub(r"[\s_-]+", "_", str(name).strip().casefold())


def as_text(value: Any) -> str:
  """A cell as a person typed it: 3 rather than 3.0, and nothing for a missing value."""
  if isinstance(value, str):
    return value.strip()
  if isinstance(value, float | np.floating) and value.is_integer():
    return str(int(value))
  return "" if pd.isna(value) is True or value is None else str(value)


def shown(value: object) -> str:
  text = as_text(value)
  return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(names: Sequence[object], most: int = 8) -> str:
  more = f" and {len(names) - most:,} more" if len(names) > most else ""
  return ", ".join(map(shown, names[:most])) + more


@dataclasses.dataclass(frozen=True)
class Table:
  """Cells by column.

  Attributes:
    source: The file's name, or what stands for it in messages.
    frame: With unique text names; "1", "2", … if there was no header. Its index holds the row
      numbers that an editor would show.
    has_header: Whether the names are the user's.
    delimiter: Of a text file: a hint at its decimal mark.
    is_unicode: False if the file had to be read as Windows-1252.
  """

  source: str
  frame: pd.DataFrame
  has_header: bool = True
  delimiter: str = ","
  is_unicode: bool = True

  @property
  def names(self) -> list[str]:
    return list(self.frame.columns)

  def error(self, position: int | np.integer, problem: str) -> InputError:
    return InputError(f"{self.source}, row {self.frame.index[position]}: {problem}")

  def find(self, usual: Iterable[str]) -> str | None:
    """The column with the first of these names that there is."""
    return next(filter(None, (self._by_key.get(name_key(name)) for name in usual)), None)

  @functools.cached_property
  def _by_key(self) -> dict[str, str]:
    return {name_key(name): name for name in self.names}

  def column(self, wanted: str) -> str:
    """A column by name, or by position: 1 is the first and -1 the last."""
    if wanted in self.names:
      return wanted
    is_position = re.fullmatch(r"-?[1-9]\d*", wanted) and abs(int(wanted)) <= len(self.names)
    if is_position:
      return self.names[int(wanted) - (int(wanted) > 0)]
    if found := self.find([wanted]):
      return found
    close = difflib.get_close_matches(wanted, self.names, 1)
    hint = f"Did you mean {close[0]!r}?" if close else f"It has {listed(self.names)}."
    raise InputError(f"{self.source} has no column {wanted!r}. {hint}")

  def text(self, name: str) -> np.ndarray:
    """A column as stripped strings."""
    codes, values = self.factorized(name)
    return values[codes]

  def factorized(self, name: str) -> tuple[np.ndarray, np.ndarray]:
    """`text`, as each row's index among far fewer values."""
    try:
      codes, values = pd.factorize(self.frame[name])
    except TypeError:
      problem = f"column {name!r} holds lists or arrays. Spread them over columns, or join them"
      raise InputError(f"{self.source}: {problem} into text.") from None
    return codes, np.array([*map(as_text, values.tolist()), ""], object)


def unique_names(source: str, header: Sequence[object]) -> list[str]:
  """Cleans a header. A column without a name goes by its position."""
  names = [as_text(name) or f"column {i + 1}" for i, name in enumerate(header)]
  seen: set[str] = set()
  for name in names:
    if name in seen:
      raise InputError(f"{source} has two columns named {name!r}.")
    seen.add(name)
  return names


def from_frame(source: str, frame: pd.DataFrame) -> Table:
  """Rows count from 1. An index becomes a column if it has a name or holds text."""
  is_named = frame.index.name is not None and frame.index.name not in frame.columns
  if frame.index.name is None and frame.index.inferred_type == "string":
    is_named = "id" not in frame.columns
    frame = frame.rename_axis("id")
  frame = frame.reset_index(drop=not is_named)
  frame = frame.set_axis(unique_names(source, list(frame.columns)), axis=1)
  return Table(source, frame.set_axis(frame.index + 1))
