"""From a column of labels to classes, refusing what is no classification."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.data.limits import MAX_CLASSES
from nodereg_jax.errors import InputError, flag
from nodereg_jax.tables import spelling
from nodereg_jax.tables.table import Table, listed, shown

_NUMBER = re.compile(r"[+-]?\d*[.,]?\d+(e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_NO_LABEL = spelling.MISSING | {
  "unlabeled", "unlabelled", "not labeled", "not labelled", "no label", "nolabel", "tbd", "tba",
  "todo", "missing", "unassigned", "unclassified", "undefined", "unk", "(blank)", "blank", "nil",
  "??", "???", "–", "—", "_", "[]",
}  # fmt: skip
_SEPARATOR = re.compile(r"\s*[|;,]\s*")


class Classes(NamedTuple):
  """The classes as the user gave them, each row's position among them or -1, and any warnings."""

  names: list[Any]
  labels: np.ndarray
  warnings: tuple[str, ...] = ()


def is_number(text: str) -> bool:
  return bool(_NUMBER.fullmatch(text))


def read_classes(table: Table, name: str, reading: Reading, is_hidden: np.ndarray) -> Classes:
  """Hidden rows, such as a test set's, change nothing about the other rows' classes.

  Classes that only they have come last.
  """
  cells = table.cells(name)
  codes, texts = cells.distinct
  as_keys = spelling.id_keys if reading.case_sensitive else spelling.category_keys
  keys = as_keys(texts)
  marks = np.array(["", *map(spelling.as_text, reading.unlabelled or ())], object)
  spellings = pd.DataFrame({
    "key": pd.Series(keys, dtype=object),
    "text": pd.Series(texts, dtype=object),
    "rows": np.bincount(codes, ~is_hidden, len(texts)).astype(int),
    "first": cells.distinct.first_rows(),
  })[~pd.Index(keys, dtype=object).isin(as_keys(marks))]  # fmt: skip
  # A class goes by its most common spelling.
  spellings = spellings.sort_values(["rows", "text"], ascending=[False, True])
  classes = spellings.drop_duplicates("key").set_index("key")
  classes["rows"] = spellings.groupby("key").rows.sum()
  trained = classes[classes.rows > 0]

  if reading.unlabelled is None:
    ask_about_marks(table, trained if len(trained) else classes)
  is_asked = name in map(table.named, reading.categorical)
  _check(table, name, trained, is_asked)

  order = _ordered(trained) + _ordered(classes[classes.rows == 0])
  given = cells.given(classes["first"][order].to_numpy())
  texts = classes.text[order]
  labels = pd.Index(order, dtype=object).get_indexer(keys)[codes]
  return Classes(list(map(_class_name, given, texts)), labels, _merged(spellings))


def _ordered(classes: pd.DataFrame) -> list[str]:
  is_numeric = all(map(is_number, classes.index))
  rank = lambda key: (float(key.replace(",", ".")) if is_numeric else 0, classes.text[key])
  return sorted(classes.index, key=rank)


def _class_name(given: Any, text: str) -> Any:
  """Gaps in a column of whole numbers make pandas turn them all into floats."""
  given = given.item() if isinstance(given, np.number | np.bool) else given
  if isinstance(given, float) and given.is_integer():
    return int(given)
  return given if isinstance(given, bool | int | float) else text


def _merged(spellings: pd.DataFrame) -> tuple[str, ...]:
  used = spellings[spellings.rows > 0]
  cased = used.assign(cased=spelling.id_keys(used.text.to_numpy())).drop_duplicates("cased")
  alike = cased[cased.key.duplicated(keep=False)].sort_values(["key", "text"])
  if alike.empty:
    return ()
  return (
    f"Labels that differ only in letter case count as one: {listed(alike.text.tolist())}. "
    "To keep them apart, pass --case_sensitive.",
  )


def ask_about_marks(table: Table, classes: pd.DataFrame) -> None:
  """Refuses to guess about `TBD` or -1. `classes` has a `text` and a `first` row, by key."""
  keys = spelling.category_keys(classes.index.to_numpy())
  marks = {key for key in keys if _NO_LABEL & {key, key.replace("_", " ")}} - (
    {"-"} if "+" in keys else set()
  )
  negative = {key for key in keys if re.fullmatch(r"-(1|9+|10+)", key)}
  is_signed = set(keys) in ({"-1", "1"}, {"-1", "0"}, {"-1", "+1"})
  if not is_signed and ("-1" in negative or sum(key.startswith("-") for key in keys) == 1):
    marks |= negative
  found = classes[pd.Index(keys, dtype=object).isin(marks)].sort_values("first")
  if len(found):
    raise table.error(
      found["first"].iloc[0],
      f"the label {listed(found.text.tolist())} may mean unlabelled. If so, pass "
      f"{flag('unlabelled', ','.join(found.text))}; if it is a class, pass "
      f"{flag('unlabelled', '')}.",
    )


def _check(table: Table, name: str, classes: pd.DataFrame, is_asked: bool) -> None:
  """`is_asked`: whether the user has said that the values are classes, whatever they look like."""
  column, total = f"{table.source}, column {name!r}", classes.rows.sum()
  row_of = lambda key: table.place(classes["first"][key]).rpartition(", ")[2]
  others = [other for other in table.names if other != name and other not in table.index]
  elsewhere = f" If another column holds the classes, name it with --label, among {listed(others)}."
  elsewhere = elsewhere if others[1:] else ""
  if len(classes) < 2:
    found = "".join(
      f"every label is {shown(text)}, from {row_of(key)} on" for key, text in classes.text.items()
    )
    problem = f"{found or 'no node has a label'}; at least two classes are needed."
    raise InputError(f"{column}: {problem}{elsewhere}")
  rarest = classes.sort_values(["rows", "first"]).index[0]
  example = (
    f"{len(classes):,} different values, such as {shown(classes.text[rarest])} in {row_of(rarest)}"
  )
  or_classes = f" If each value is a class, pass {flag('categorical', name)}."
  is_numeric, is_scattered = all(map(is_number, classes.index)), len(classes) > total / 2
  if not is_asked and is_numeric:
    has_fractions = any(float(key.replace(",", ".")) % 1 for key in classes.index)
    is_many = len(classes) > 20
    if (has_fractions and (is_many or is_scattered)) or (is_many and len(classes) > total / 3):
      raise InputError(
        f"{column} looks continuous: {example}. A numeric target is not supported: group its "
        f"values into classes. If the labels are elsewhere, pass --label or --labels.{or_classes}"
      )
  is_unique = len(classes) > 0.9 * total and (len(classes) > 50 or 5 < total == table.size)
  if not is_asked and is_unique and (others[1:] or len(classes) > 50):
    raise InputError(f"{column} differs for every node, as a name does: {example}.{elsewhere}")
  has_decimal_commas = is_numeric and table.delimiter == ";"
  if not is_asked and not has_decimal_commas and (several := _with_several_labels(classes.index)):
    raise table.error(
      classes["first"][several],
      f"{shown(classes.text[several])} in column {name!r} holds several labels, which is not "
      f"supported. Fit once for each label, as yes or no.{or_classes}",
    )
  if len(classes) > MAX_CLASSES or (is_scattered and len(classes) > 50 and not is_asked):
    limit = f"the limit is {MAX_CLASSES}" if len(classes) > MAX_CLASSES else "most have one label"
    raise InputError(f"{column} has {example}: too many classes, as {limit}.{elsewhere}")


def _with_several_labels(keys: Sequence[str]) -> str | None:
  """A label whose parts are labels too, or come in other combinations as well."""
  parts = {
    key: frozenset(part.strip("'\"") for part in _SEPARATOR.split(key.strip("[](){}"))) - {""}
    for key in keys
  }
  uses = pd.Series([part for own in parts.values() for part in own], dtype=object).value_counts()
  sets = pd.Series(list(parts.values())).value_counts().to_dict()
  for key, own in parts.items():
    shared = sum(uses[part] > 1 for part in own)
    is_reordered = sets[own] > 1
    is_a_list = key.startswith(("[", "{")) or "|" in key
    has_a_lone_part = any(frozenset([part]) in sets for part in own)
    if len(own) > 1 and (
      is_reordered or (is_a_list and shared) or (has_a_lone_part and shared > 1)
    ):
      return key
  return None
