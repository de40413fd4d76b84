"""Which tables, and which ends of edges, are about the same kind of node.

Customer 7 is not merchant 7, but an employee's manager 7 is employee 7. Names decide where they
can, and otherwise the ids.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from nodereg_jax.errors import InputError
from nodereg_jax.tables import names, spelling
from nodereg_jax.tables.edge_tables import ANY_KIND, EdgeTable
from nodereg_jax.tables.node_tables import NodeTable
from nodereg_jax.tables.table import listed


class Kinds(NamedTuple):
  """The kinds' names, the tables with their kinds filled in, and what was only a guess."""

  names: list[str]
  nodes: list[NodeTable]
  edges: list[EdgeTable]
  warnings: list[str]


@dataclasses.dataclass
class _Kind:
  noun: str
  tables: list[NodeTable] = dataclasses.field(default_factory=list)

  @property
  def ids(self) -> np.ndarray:
    return pd.unique(np.concatenate([np.zeros(0, object), *(own.ids for own in self.tables)]))

  def is_named_by(self, end: str) -> bool:
    own = end if not self.tables and not names.noun(end) else _noun(end)
    id_names = [names.name_key(table.id) for table in self.tables if names.noun(table.id)]
    return names.name_key(end) in id_names or (bool(own) and own == self.noun)


def assign_kinds(
  nodes: Sequence[NodeTable], edges: Sequence[EdgeTable], bipartite: bool | None
) -> Kinds:
  ends = [end for own in edges for end in own.ends]
  kinds, placed, warnings = list[_Kind](), [], list[str]()
  is_two_sided = bool(bipartite) and sum(not own.is_labels for own in nodes) == 2
  for own in nodes:
    stem = names.noun(own.table.name)
    is_telling = stem in names.ENTITIES or stem in map(_noun, ends)
    noun = names.noun(own.id) or (stem if is_telling else "")
    index = _kind_of_table(own, noun, kinds, ends, is_two_sided)
    if index == len(kinds):
      kinds.append(_Kind(noun))
    kinds[index].noun = kinds[index].noun or noun
    kinds[index].tables.append(own)
    placed.append(own._replace(kind=index))
  linked = [
    own._replace(kinds=_kinds_of_ends(own, kinds, ends, bipartite, warnings)) for own in edges
  ]
  titles = [kind.noun or kind.tables[0].table.name for kind in kinds]
  return Kinds(titles, placed, linked, warnings)


def share_among(ids: np.ndarray, known: np.ndarray) -> float:
  return float(np.mean(spelling.match(ids, known) >= 0)) if len(ids) else 1.0


def overlap(first: np.ndarray, second: np.ndarray) -> float:
  """The share of the fewer ids that are among the others."""
  return share_among(*sorted((first, second), key=len))


def _kind_of_table(
  own: NodeTable, noun: str, kinds: list[_Kind], ends: list[str], is_two_sided: bool
) -> int:
  """A position in `kinds`, or the one after the last."""
  nouns = [kind.noun for kind in kinds]
  if noun and noun in nouns:
    return nouns.index(noun)
  is_distinct = lambda other: (noun and other) and (
    {noun, other} <= names.ENTITIES and not names.are_synonyms(noun, other)
    or not {noun, other}.isdisjoint(map(_noun, ends)) and not own.is_labels
  )  # fmt: skip
  open_kinds = [index for index, other in enumerate(nouns) if not is_distinct(other)]
  if own.is_labels and open_kinds:
    return max(open_kinds, key=lambda index: share_among(own.ids, kinds[index].ids))
  for index in [] if is_two_sided else open_kinds:
    columns = [set(table.table.names) for table in (own, kinds[index].tables[0])]
    are_parts = len(columns[0] ^ columns[1]) <= 1 and (len(min(columns, key=len)) > 1 or not noun)
    if are_parts or overlap(own.ids, kinds[index].ids) > 0.5:
      return index
  return len(kinds)


def _kinds_of_ends(
  own: EdgeTable, kinds: list[_Kind], ends: list[str], bipartite: bool | None, warnings: list[str]
) -> tuple[int, ...]:
  """Adds to `kinds` those that no table lists."""

  def named(end: str) -> int | None:
    return next((i for i, kind in enumerate(kinds) if kind.is_named_by(end)), None)

  def added(end: str) -> int:
    if (index := named(end)) is not None:
      return index
    kinds.append(_Kind(_noun(end) or (names.noun(end) or end)))
    return len(kinds) - 1

  first, second = found = list(map(named, own.ends))
  if first is not None and second is not None:
    return first, second
  if not kinds:
    return 0, 0
  listed_kinds = [kind for kind in kinds if kind.tables]
  if first is None and second is None:
    is_all_named = all(any(map(kind.is_named_by, ends)) for kind in listed_kinds)
    if is_all_named and bipartite is not False and all(map(_is_entity, own.ends)):
      return tuple(map(added, own.ends))
    if len(listed_kinds) > 1:
      if bipartite and len(listed_kinds) == 2:
        return 0, 1
      return tuple(_kind_by_ids(own, end, listed_kinds, warnings) for end in (0, 1))
    shares = [share_among(kinds[0].ids, own.ids(end)) for end in (0, 1) if _noun(own.ends[end])]
    home, kind = int(len(shares) == 2 and shares[1] > shares[0] + 0.3), 0
    kinds[0].noun = kinds[0].noun or _noun(own.ends[home])
  else:
    home = int(first is None)
    kind = first or second or 0

  other = own.ends[1 - home]
  is_named_alike = bool(_noun(other)) and names.are_synonyms(_noun(other), _noun(own.ends[home]))
  is_role = not names.ROLES.isdisjoint(names.noun(other).split())
  if is_named_alike or (is_role and (not bipartite or found != [None, None])):
    other_kind = kind
  elif len(listed_kinds) > 1 and not _is_entity(other) and _is_listed(own.ids(1 - home), kinds):
    other_kind = _kind_by_ids(own, 1 - home, listed_kinds, warnings)
  elif not kinds[kind].tables and not _is_entity(other):
    other_kind = 0
  elif bipartite or (bipartite is None and _is_other_kind(own, home, kinds[kind], warnings)):
    other_kind = added(other)
  else:
    other_kind = kind
  return (kind, other_kind) if home == 0 else (other_kind, kind)


def _is_other_kind(own: EdgeTable, home: int, kind: _Kind, warnings: list[str]) -> bool:
  """Whether the end opposite `home`, whose kind this is, has ids of its own."""
  name, ids, home_ids = own.ends[1 - home], own.ids(1 - home), own.ids(home)
  if not _noun(name):
    return False
  if share_among(ids, kind.ids) == 1 and not share_among(ids, home_ids):
    return False  # One table lists both sides.
  known = pd.unique(np.concatenate([kind.ids, home_ids]))
  share, keys = share_among(ids, known), set(spelling.id_keys(ids))
  is_numbered_apart = 2 * len(keys) < len(known) and any(
    keys == set(map(str, range(start, start + len(keys)))) for start in (0, 1)
  )
  is_other = share < 0.5 or is_numbered_apart or (_is_entity(name) and kind.noun in names.ENTITIES)
  if share:
    where = f"In {own.table.source}, {name!r} was read as"
    warnings.append(
      f"{where} another kind of node than {own.ends[home]!r}, although some ids are the same. If "
      "the same id means the same node, pass --nobipartite."
      if is_other
      else f"{where} the same kind of node as {own.ends[home]!r}. If it has ids of its own, pass "
      "--bipartite."
    )
  return is_other


def _kind_by_ids(own: EdgeTable, end: int, kinds: list[_Kind], warnings: list[str]) -> int:
  """Of several listed kinds, the smallest that has all of an end's ids."""
  ids, each = own.ids(end), [kind.ids for kind in kinds]
  if len(pd.unique(np.concatenate(each))) == sum(map(len, each)):
    return ANY_KIND
  shares = [share_among(ids, known) for known in each]
  fitting = sorted((len(known), i) for i, known in enumerate(each) if shares[i] == max(shares))
  sources = [kinds[index].tables[0].table.source for _, index in fitting]
  where = f"The ids in column {own.ends[end]!r} of {own.table.source}"
  remedy = "name the column as its node table's id column is named"
  if fitting[1:] and fitting[1][0] < 1.1 * fitting[0][0]:
    raise InputError(f"{where} could be those of {listed(sources)}: {remedy}, or pass --bipartite.")
  if fitting[1:]:
    warnings.append(f"{where} were taken for those of {sources[0]}. If they are not, {remedy}.")
  return fitting[0][1]


def _is_listed(ids: np.ndarray, kinds: list[_Kind]) -> bool:
  return any(share_among(ids, kind.ids) == 1 for kind in kinds if kind.tables)


def _noun(end: str) -> str:
  return " ".join(word for word in names.noun(end).split() if word not in names.ROLES)


def _is_entity(end: str) -> bool:
  return _noun(end) in names.ENTITIES
