"""Columns that say which nodes are for training, validation and testing."""

from typing import NamedTuple

import numpy as np

from nodereg_jax.config import Reading
from nodereg_jax.data.dataset import Split
from nodereg_jax.errors import InputError, flag
from nodereg_jax.tables import names, spelling
from nodereg_jax.tables.columns import asked_kinds
from nodereg_jax.tables.table import Table, listed, shown

NONE, TRAIN, VAL, TEST = -1, 0, 1, 2

_PARTS = {
  **dict.fromkeys(["train", "training", "trn", "tr"], TRAIN),
  **dict.fromkeys(
    ["val", "valid", "validation", "validate", "dev", "va", "calib", "calibration"], VAL
  ),
  **dict.fromkeys(["test", "testing", "tst", "te", "holdout", "eval", "evaluation"], TEST),
}
_NO_PART = spelling.MISSING | {"unlabeled", "unlabelled", "unused", "other", "rest", "predict"}
_TRUTH = dict.fromkeys(["true", "1", "yes", "t", "y", "wahr", "vrai", "verdadero"], True)
_TRUTH |= dict.fromkeys(["false", "0", "no", "f", "n", "falsch", "faux", "falso"], False)
_TRUTH |= dict.fromkeys(spelling.MISSING, False)
_MASK_WORDS = {"mask", "masks", "is", "in", "set", "split", "for", "node", "idx", "flag"}
_SPLIT_NAMES = ("split", "data_split", "dataset_split", "train_test", "train_val_test")


class Parts(NamedTuple):
  """Each row's part, which parts the table speaks of, and the columns that do."""

  of_rows: np.ndarray
  named: frozenset[int]
  columns: tuple[str, ...]


def read_parts(table: Table, reading: Reading, taken: set[str | None]) -> Parts | None:
  """From `reading.split`, or else from whatever looks like a split and has no other job."""
  asked = table.named(reading.split)
  splits, masks = find_columns(table, reading, taken)
  found = (*splits, *masks)
  if not found:
    return None
  if reading.split and not asked:
    return Parts(np.full(table.size, NONE), frozenset(), found)
  if asked in masks:
    number = lambda name: [word for word in names.words(name) if word.isdigit()]
    splits, masks = [], {n: part for n, part in masks.items() if number(n) == number(asked)}
  elif asked:
    splits, masks = [asked], {}
  if len(splits) + bool(masks) > 1 or len(set(masks.values())) < len(masks):
    raise InputError(f"{table.source} has several splits: {listed(found)}. Name one with --split.")
  parts = _from_split(table, splits[0]) if splits else _from_masks(table, masks)
  return Parts(parts, frozenset(masks.values() or np.unique(parts).tolist()) - {NONE}, found)


def find_columns(
  table: Table, reading: Reading, taken: set[str | None]
) -> tuple[list[str], dict[str, int]]:
  """The columns that name each row's part, and the masks with the part that each marks."""
  asked = table.named(reading.split)
  taken = taken | set(asked_kinds(table, reading))
  free = [name for name in table.names if name not in taken or name == asked]
  masks = _masks(table, free, asked)
  return [name for name in free if name not in masks and _is_split(table, name, asked)], masks


def completed(parts: np.ndarray, named: frozenset[int]) -> np.ndarray:
  """Nodes in no part train if nothing else is said to, and else test if nothing else is said to."""
  rest = TRAIN if TRAIN not in named else TEST if TEST not in named else NONE
  return np.where(parts == NONE, rest, parts)


def is_for_training(parts: np.ndarray) -> np.ndarray:
  """Cross-validation needs no validation set, so that trains too."""
  return (parts == TRAIN) | (parts == VAL)


def as_split(parts: np.ndarray, labels: np.ndarray) -> Split | None:
  """The labelled nodes of each part; None if all nodes train."""
  if np.all(parts == TRAIN):
    return None
  return Split(*(np.flatnonzero((parts == part) & (labels >= 0)) for part in (TRAIN, VAL, TEST)))


def _masks(table: Table, free: list[str], asked: str | None) -> dict[str, int]:
  """Columns named like `train_mask` or `is_test`. A bare `test` needs a `train` beside it."""
  found, is_bare = {}, {}
  for name in free:
    words = {word for word in names.words(name) if not word.isdigit()}
    own = words - _MASK_WORDS
    if len(own) == 1 and (word := own.pop()) in _PARTS and len(word) > 2:
      is_boolean = _is_boolean(table, name)
      if not is_boolean and words & {"mask", "masks", "is"} and _PARTS[word] != VAL:
        raise InputError(
          f"{table.source}: column {name!r} holds other values than true and false. Keep one "
          "split in it, or pass it to --ignore."
        )
      if is_boolean:
        found[name], is_bare[name] = _PARTS[word], len(words) == 1
    elif (words == {"mask"} or name == asked) and _is_boolean(table, name):
      found[name], is_bare[name] = TRAIN, True
  has_pair = TRAIN in found.values() and len(set(found.values())) > 1
  # Unlike `is_test`, `is_valid` is an everyday feature.
  is_clear = lambda n: not is_bare[n] and ("mask" in n.casefold() or found[n] != VAL)
  masks = {n: part for n, part in found.items() if has_pair or is_clear(n) or n == asked}
  if not masks and not asked and (unclear := [name for name in found if found[name] != VAL]):
    raise InputError(
      f"{table.source}: column {unclear[0]!r} may be a split. If so, pass "
      f"{flag('split', unclear[0])}; if it is a feature, pass {flag('categorical', unclear[0])}."
    )
  return masks


def _is_boolean(table: Table, name: str) -> bool:
  return set(spelling.category_keys(table.cells(name).distinct.texts)) <= _TRUTH.keys()


def _is_split(table: Table, name: str, asked: str | None) -> bool:
  if name == asked:
    return True
  cells = table.cells(name)
  if names.name_key(name) in _SPLIT_NAMES:
    return 1 < len(set(spelling.category_keys(cells.distinct.texts[:100]))) <= 6
  if cells.is_list or not len(cells.values) or cells.floats is not None:
    return False
  start = str(cells.values[0].as_py() or "").strip().casefold()
  if _part(start) is None and start not in _NO_PART:
    return False
  keys = set(spelling.category_keys(cells.distinct.texts[:20])) - _NO_PART
  parts = set(map(_part, keys))
  is_named_so = not {"set", "subset", "partition", "fold"}.isdisjoint(names.words(name))
  if is_named_so and parts and None not in parts:
    return True
  return len(keys) <= 6 and ({TRAIN, TEST} <= parts or parts == {TRAIN, VAL})


def _part(key: str) -> int | None:
  """Also of `PublicTest` or `val_seen`."""
  found = {_PARTS[word] for word in names.words(key) if word in _PARTS and len(word) > 2}
  if key in ("publictest", "privatetest"):
    return TEST
  return _PARTS.get(key, found.pop() if len(found) == 1 and len(key) < 20 else None)


def _from_split(table: Table, name: str) -> np.ndarray:
  distinct = table.cells(name).distinct
  keys = spelling.category_keys(distinct.texts)
  is_odd = np.array([_part(key) is None and key not in _NO_PART for key in keys], bool)
  if is_odd.any():
    row = distinct.first_row(is_odd)
    raise table.error(
      row,
      f"{shown(table.cell(name, row))} in column {name!r} is not train, val or test. If the column "
      "is no split, pass it to --categorical or --ignore.",
    )
  return np.array([NONE if key in _NO_PART else _part(key) for key in keys])[distinct.codes]


def _from_masks(table: Table, masks: dict[str, int]) -> np.ndarray:
  parts = np.full(table.size, NONE)
  for name, part in sorted(masks.items(), key=lambda item: item[1]):
    codes, texts = table.cells(name).distinct
    is_in = np.array([_TRUTH[key] for key in spelling.category_keys(texts)], bool)[codes]
    if part == TEST and (is_both := is_in & (parts == TRAIN)).any():
      raise table.error(is_both.argmax(), f"the node is for training, and in {name!r} as well.")
    parts[is_in] = part
  return parts
