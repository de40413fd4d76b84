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
  if stated := [own.table.kinds[0] for own in nodes if own.table.kinds]:
    return _as_stated(stated, nodes, edges)
  ends = [end for own in edges for end in own.ends]
  kinds, placed, warnings = list[_Kind](), [], list[str]()
  is_two_sided = bool(bipartite) and sum(not own.is_labels for own in nodes) == 2
  for own in nodes:
    stem = names.noun(own.table.name)
    is_telling = stem in names.ENTITIES or stem in map(_noun, ends)
    noun = names.noun(own.id) or (stem if is_telling else "")
    index = _kind_of_table(own, noun, kinds, ends, is_two_sided, warnings)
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


def _as_stated(titles: list[str], nodes: Sequence[NodeTable], edges: Sequence[EdgeTable]) -> Kinds:
  placed = []
  for own in nodes:
    named = [title for title in titles if own.table.kinds == (title,) or own.id == f"{title}_id"]
    if not named:
      raise InputError(f"{own.table.source}: name the id column after its kind, as {titles[0]}_id.")
    placed.append(own._replace(kind=titles.index(named[0])))
  if unknown := [kind for own in edges for kind in own.table.kinds if kind not in titles]:
    raise InputError(f"There are edges to {listed(unknown[:1])} nodes, but no such nodes.")
  linked = [own._replace(kinds=tuple(map(titles.index, own.table.kinds))) for own in edges]
  return Kinds(titles, placed, linked, [])


def _kind_of_table(
  own: NodeTable,
  noun: str,
  kinds: list[_Kind],
  ends: list[str],
  is_two_sided: bool,
  warnings: list[str],
) -> int:
  """A position in `kinds`, or the one after the last."""
  nouns, end_nouns = [kind.noun for kind in kinds], set(map(_noun, ends))
  if noun and noun in nouns:
    return nouns.index(noun)

  def is_another_thing(other: str) -> bool:
    if not noun or not other or names.are_synonyms(noun, other):
      return False
    if own.is_labels:
      return noun in end_nouns
    return {noun, other} <= names.ENTITIES or noun in end_nouns or other in end_nouns

  possible = [index for index, other in enumerate(nouns) if not is_another_thing(other)]
  if own.is_labels and possible:
    return max(possible, key=lambda index: share_among(own.ids, kinds[index].ids))
  for index in [] if is_two_sided else possible:
    first, ids = kinds[index].tables[0].table, kinds[index].ids
    columns = set(own.table.names), set(first.names)
    if len(columns[0] ^ columns[1]) <= 1:  # Further rows, with or without their labels.
      return index
    if overlap(own.ids, ids) > 0.5:
      sizes = sorted([len(own.ids), len(ids)])
      if sizes[0] < 0.9 * sizes[1] and _counts_up(own.ids) and _counts_up(ids):
        warnings.append(
          f"{own.table.source} and {first.source} were joined by id. If they list different kinds "
          "of node, name each id column as its end of the edges is named, or pass --bipartite."
        )
      return index
  return len(kinds)


def _kinds_of_ends(
  own: EdgeTable, kinds: list[_Kind], ends: list[str], bipartite: bool | None, warnings: list[str]
) -> tuple[int, ...]:
  """Settles one end, the home, and then the other by it. Adds the kinds that no table lists."""
  first, second = (_named(end, kinds) for end in own.ends)
  listed_kinds = [kind for kind in kinds if kind.tables]
  if first is not None and second is not None:
    return first, second
  if first is not None:
    home, kind = 0, first
  elif second is not None:
    home, kind = 1, second
  else:
    have_other_ends = all(any(map(own_kind.is_named_by, ends)) for own_kind in listed_kinds)
    if have_other_ends and bipartite is not False and all(map(_is_entity, own.ends)):
      return tuple(_added(end, kinds) for end in own.ends)
    if bipartite and len(listed_kinds) == 2:
      return 0, 1
    if len(listed_kinds) > 1:
      return tuple(_kind_by_ids(own, end, listed_kinds, warnings) for end in (0, 1))
    home, kind = _listed_end(own, kinds[0]), 0
    kinds[0].noun = kinds[0].noun or _noun(own.ends[home])

  other, ids = own.ends[1 - home], own.ids(1 - home)
  is_named_alike = bool(_noun(other)) and names.are_synonyms(_noun(other), _noun(own.ends[home]))
  is_role = not names.ROLES.isdisjoint(names.noun(other).split())
  # Among several tables, --bipartite may be meant for the others.
  is_told = bipartite and first is None and second is None
  if is_named_alike or (is_role and not is_told):
    other_kind = kind
  elif len(listed_kinds) > 1 and not _is_entity(other) and _is_listed(ids, kinds):
    other_kind = _kind_by_ids(own, 1 - home, listed_kinds, warnings)
  elif not kinds[kind].tables and not _is_entity(other):
    other_kind = 0
  elif bipartite or (bipartite is None and _is_other_kind(own, home, kinds[kind], warnings)):
    other_kind = _added(other, kinds)
  else:
    other_kind = kind
  return (kind, other_kind) if home == 0 else (other_kind, kind)


def _named(end: str, kinds: list[_Kind]) -> int | None:
  return next((index for index, kind in enumerate(kinds) if kind.is_named_by(end)), None)


def _added(end: str, kinds: list[_Kind]) -> int:
  if (index := _named(end, kinds)) is not None:
    return index
  kinds.append(_Kind(_noun(end) or names.noun(end) or end))
  return len(kinds) - 1


def _listed_end(own: EdgeTable, kind: _Kind) -> int:
  """The first, unless both are named after things and the second has far more of the listed ids."""
  if not all(map(_noun, own.ends)):
    return 0
  first, second = (share_among(kind.ids, own.ids(end)) for end in (0, 1))
  return int(second > first + 0.3)


def _is_other_kind(own: EdgeTable, home: int, kind: _Kind, warnings: list[str]) -> bool:
  """Whether the end opposite `home`, whose kind this is, has ids of its own."""
  name, ids, home_ids = own.ends[1 - home], own.ids(1 - home), own.ids(home)
  if not _noun(name):
    return False
  if share_among(ids, kind.ids) == 1 and not share_among(ids, home_ids):
    return False  # One table lists both sides.
  known = pd.unique(np.concatenate([kind.ids, home_ids]))
  share = share_among(ids, known)
  is_numbered_apart = 2 * len(ids) < len(known) and _counts_up(ids)
  is_other = share < 0.5 or (
    _is_entity(name) and (kind.noun in names.ENTITIES or is_numbered_apart)
  )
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


def _counts_up(ids: np.ndarray) -> bool:
  """Whether they are 0, 1, 2, … or 1, 2, 3, … in any order."""
  keys = set(spelling.id_keys(ids))
  return any(keys == set(map(str, range(start, start + len(keys)))) for start in (0, 1))


def _is_listed(ids: np.ndarray, kinds: list[_Kind]) -> bool:
  return any(share_among(ids, kind.ids) == 1 for kind in kinds if kind.tables)


def _noun(end: str) -> str:
  return " ".join(word for word in names.noun(end).split() if word not in names.ROLES)


def _is_entity(end: str) -> bool:
  return _noun(end) in names.ENTITIES
