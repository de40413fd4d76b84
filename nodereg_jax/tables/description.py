"""How the input was read, in words."""

import collections
from typing import Any

import numpy as np

from nodereg_jax.tables.edge_encoding import relation_names
from nodereg_jax.tables.schema import Column, EdgeSchema, Schema
from nodereg_jax.tables.table import listed


def describe_columns(schema: Schema) -> list[dict[str, Any]]:
  """The node tables' column names, gathered by how they were read."""
  groups = collections.defaultdict[str, list[str]](list)
  has_several = sum(bool(table.columns) for table in schema.nodes) > 1
  for table in schema.nodes:
    groups["id"] += [table.id] if table.id not in groups["id"] else []
    groups["label"] += [table.label] if table.label else []
    for column in sorted(table.columns, key=lambda column: (len(column.name), column.name)):
      groups[_read_as(column) + (f", in {table.name}" if has_several else "")].append(column.name)
  return [{"read_as": read_as, "names": names} for read_as, names in groups.items()]


def describe_edges(schema: Schema) -> str:
  described = [_edges(table, schema.kinds) for table in schema.edges]
  if len(described) > 1:
    return ". ".join(
      f"{t.name!r} is a relation {d}" for t, d in zip(schema.edges, described, strict=True)
    )
  return "".join(described)


def describe_kinds(schema: Schema, node_kinds: np.ndarray) -> list[dict[str, Any]]:
  """Each kind of node with its number, if there are several."""
  counts = np.bincount(node_kinds, minlength=len(schema.kinds)).tolist()
  kinds = [{"name": name, "nodes": n} for name, n in zip(schema.kinds, counts, strict=False)]
  return kinds if kinds[1:] else []


def _read_as(column: Column) -> str:
  count = f"{len(column.levels):,} {'words' if column.kind == 'text' else 'categories'}"
  details = [column.kind, count if column.levels else ""]
  if column.kind == "numeric":
    details = [
      "numeric",
      f"and as {count}" if column.levels else "",
      f"in {column.unit}" if column.unit else "",
      "with decimal commas" if (column.notation or "").startswith(",") else "",
    ]
  elif column.kind in ("vector", "embedding"):
    details = [f"{column.width:,} numbers in each cell"]
  elif column.width:
    details.append(f"embedded in {column.width:,} numbers")
  described = ", ".join(filter(None, [*details, column.remark]))
  could_be_embedded = column.is_prose and not column.width
  return described + " (--text_model would read its meaning)" * could_be_embedded


def _edges(table: EdgeSchema, kinds: tuple[str, ...]) -> str:
  ends = [repr(end) for end in table.ends]
  if len(kinds) > 1:
    titles = [kinds[kind] if kind >= 0 else "any kind" for kind in table.kinds]
    ends = [f"{end} ({title})" for end, title in zip(ends, titles, strict=True)]
  first = [f"from {ends[0]} to {ends[1]}"] if ends else []
  first += [f"weighted by {table.weight.name!r}"] if table.weight else []
  parts = [", ".join(first)]
  if table.type:
    parts.append(f"{table.type.name!r} gives the relations {listed(relation_names(table))}")
  if table.used:
    parts.append(f"{listed([c.name for c in table.used])} summarised for each node, in and out")
  ignored = collections.defaultdict(list)
  for column in table.columns:
    if not column.is_used:
      ignored[column.remark].append(column.name)
  parts += [f"ignored {listed(names)} ({remark})" for remark, names in ignored.items()]
  return "; ".join(filter(None, parts))
