"""Which two columns of a table are its edges' ends."""

import functools
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import names, spelling
from nodereg_jax.tables.labels import is_number
from nodereg_jax.tables.table import Table, listed

Pair = tuple[str, ...]

_MAX_COLUMNS = 40


def find_ends(
  table: Table,
  reading: Reading,
  id_names: Sequence[str],
  known: np.ndarray,
  stored: Pair | None = None,
) -> Pair:
  """By the flags, by their usual names, or else by their place.

  Args:
    table: Of edges.
    reading: The user's flags.
    id_names: The node tables' id columns.
    known: The ids in those, which choose among several pairs of names.
    stored: The ends' names in training. A model that kept none took two columns in their order.
  """
  if {"source", "target"} <= table.roles.keys():
    return table.roles["source"], table.roles["target"]
  source, target = table.named(reading.source), table.named(reading.target)
  as_before = tuple(filter(None, (table.find([name]) for name in stored or ())))
  if len(as_before) == 2 and table.has_header and not source and not target:
    return as_before
  free = [name for name in _candidates(table, reading) if name not in (source, target)]
  if source or target:
    usual = table.find(names.TARGETS if source else names.SOURCES)
    rest = [usual] if usual and usual in free else _left_over(table, free, id_names, 1)
    pair = [name or next(iter(rest), "") for name in (source, target)]
    found = tuple(pair) if all(pair) and pair[0] != pair[1] else ()
  elif table.has_header and len(free) == 2:
    is_reversed = free[0] == table.find(names.TARGETS) or free[1] == table.find(names.SOURCES)
    is_reversed |= stored != () and names.are_ends(free[1], free[0])
    found = tuple(free[::-1] if is_reversed else free)
  elif table.has_header:
    found = _by_names(table, free, id_names, known)
  else:
    found = _by_place(table, free)
  if not found:
    among = listed([name for name in table.names if name not in table.index] or table.names)
    raise InputError(
      f"{table.source}: name the two ends with --source and --target, among {among}."
    )
  return found


def _candidates(table: Table, reading: Reading) -> list[str]:
  """Neither the weight, nor the type, nor row numbers."""
  weight = table.named(reading.weight) or table.find(names.WEIGHTS)
  free = [name for name in table.names if name not in (weight, table.named(reading.edge_type))]
  if len(table.index) > 1:  # Its levels may be the ends, but not their tuples.
    return [name for name in free if name != table.index[-1]]
  named = [name for name in free if name not in table.index and not names.is_unnamed(name)]
  return named if len(named) >= 2 else free


def _by_names(table: Table, free: list[str], id_names: Sequence[str], known: np.ndarray) -> Pair:
  """Of the pairs that the names suggest, the one that holds the most ids."""
  sources, targets = (_among(table, free, usual) for usual in (names.SOURCES, names.TARGETS))
  usual: list[Pair] = list(itertools.product(sources, targets))
  matching: list[Pair] = [
    p for p in itertools.permutations(free[:_MAX_COLUMNS], 2) if names.are_ends(*p)
  ]
  sure = [pair for pair in usual if pair in matching]
  if len(sure) == len(matching) == 1:
    return sure[0]

  @functools.cache
  def reach(name: str) -> int:
    cells = table.cells(name)
    return 0 if cells.is_list else int(np.sum(spelling.match(cells.distinct.texts, known) >= 0))

  total = lambda pair: sum(map(reach, pair))
  if sure:  # Another pair must do far better to displace such names.
    best = max(matching, key=total)
    return best if total(best) > 2 * total(sure[0]) else sure[0]
  pairs = [*usual, *matching, *_named_after_nodes(table, free, id_names, sources, targets)]
  best = max(pairs, key=total, default=())
  most = max(map(reach, best), default=0)
  rivals = [
    n for n in free[:_MAX_COLUMNS] if reach(n) > 2 * most and not _is_all_distinct(table, n)
  ]
  return () if len(rivals) >= 2 else best


def _among(table: Table, free: list[str], usual: Sequence[str]) -> list[str]:
  return [name for name in filter(None, (table.find([own]) for own in usual)) if name in free]


def _named_after_nodes(
  table: Table, free: list[str], id_names: Sequence[str], sources: list[str], targets: list[str]
) -> Iterator[Pair]:
  """Such as `user_id` and `item_id`, `source` and `merchant`, or `id` and `manager_id`."""
  if both := _left_over(table, free, id_names, 2):
    yield tuple(both)
  for other in _left_over(table, [n for n in free if n not in sources + targets], id_names, 1):
    yield from ((source, other) for source in sources)
    yield from ((other, target) for target in targets)
  roles = [name for name in free if not names.ROLES.isdisjoint(names.noun(name).split())]
  yield from ((own, role) for own in id_names if own in free for role in roles if role != own)


def _left_over(table: Table, free: list[str], id_names: Sequence[str], count: int) -> list[str]:
  """The last `count` ends: the only columns left, or the only ones named after nodes."""
  if len(free) <= count or not table.has_header:
    return free[:count] if len(free) >= count else []
  nouns = set(map(names.noun, id_names)) - {""} | names.ENTITIES | names.ROLES
  is_own_id = lambda n: names.noun(n) in ("", "edge", "link") or _is_all_distinct(table, n)
  by_noun = [name for name in free if names.noun(name) in nouns]
  by_suffix = [name for name in free if names.is_id_like(name) and not is_own_id(name)]
  either = [name for name in free if name in by_noun or name in by_suffix]
  levels = [name for name in free if name in table.index]
  return next((found for found in (either, by_suffix, levels) if len(found) == count), [])


def _by_place(table: Table, free: list[str]) -> Pair:
  """The first two columns, unless types stand between the ends."""
  if len(free) < 3 or not table.size:
    return tuple(free) if len(free) == 2 else ()
  first, middle, last = (table.cells(name).distinct.texts for name in free[:3])
  share_in_first = lambda texts: pd.Index(texts, dtype=object).isin(first).mean()
  is_measure = any(is_number(text) and not text.isdigit() for text in last[:20])
  if is_measure or len(middle) >= len(last):
    return free[0], free[1]
  if all(map(is_number, middle[:20])):  # Numbered types, or a few hubs and a count?
    is_unclear = 4 * len(middle) < len(last) and share_in_first(last) > 0.5
    return () if is_unclear else (free[0], free[1])
  is_like_ids = share_in_first(last) > 0 or (len(middle) <= 20 and not last[0].isdigit())
  return free[0], free[2 if is_like_ids and not share_in_first(middle) else 1]


def _is_all_distinct(table: Table, name: str) -> bool:
  return len(table.cells(name).distinct.texts) == table.size
