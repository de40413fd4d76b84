"""What people call the nodes, where a table has names beside its ids."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from nodereg_jax.tables import names
from nodereg_jax.tables.cells import TEXT, Cells, missing_values
from nodereg_jax.tables.numbering import Numbering
from nodereg_jax.tables.schema import NodeSchema, Schema
from nodereg_jax.tables.spelling import as_text
from nodereg_jax.tables.table import Table

# The best first, without spaces or underscores. "(name)" is a graph file's display label.
_NAMES = ("displayname", "fullname", "name", "nodename", "(name)")
_STAND_INS = ("label", "title", "username", "screenname", "nickname", "handle", "login")
_MIN_DISTINCT = 0.5  # Some people share a name, but far more share a job's title.
_COMPARED_ROWS = 1000


def read_node_names(
  schema: Schema, tables: Sequence[Table], numbering: Numbering
) -> np.ndarray | None:
  """Each node's name or "", or None if no node has one. `tables` go with `schema.nodes`."""
  found = None
  for table, own, nodes in zip(tables, schema.nodes, numbering.of_tables, strict=True):
    for column in _candidates(table, own, schema):
      texts = _as_names(table.cells(column))
      if texts is None or _repeats_ids(texts, numbering.ids[nodes]):
        continue
      if found is None:
        found = np.full(len(numbering.ids), "", object)
      is_wanted = (found[nodes] == "") & (texts != "")  # A later column only fills the gaps.
      found[nodes[is_wanted]] = texts[is_wanted]
      if (found[nodes] != "").all():
        break
  return found


def _candidates(table: Table, own: NodeSchema, schema: Schema) -> Iterator[str]:
  """The columns whose headers promise a name, the best first."""
  labels = [other.label for other in schema.nodes if other.label and other.kind == own.kind]
  taken = {table.find([name]) for name in (own.id, *labels)}
  # `product_name` names a product, but `company_name` does not name a person.
  nouns = filter(None, map(names.noun, (own.id, own.name, schema.kinds[own.kind])))
  of_kind = [noun.replace(" ", "") + word for noun in nouns for word in ("name", "title")]
  columns = {names.name_key(name).replace("_", ""): name for name in table.names}
  for key in dict.fromkeys([*_NAMES, *of_kind, *_STAND_INS]):
    if key in columns and columns[key] not in taken:
      yield columns[key]


def _as_names(cells: Cells) -> np.ndarray | None:
  """Each row's text or "", if the column holds words that mostly differ."""
  if cells.is_list or cells.floats is not None:
    return None
  codes, texts = cells.distinct
  is_present = ~missing_values(pa.array(texts, TEXT))
  if is_present.sum() <= _MIN_DISTINCT * is_present[codes].sum():
    return None
  return np.where(is_present, texts, "")[codes]


def _repeats_ids(texts: np.ndarray, ids: np.ndarray) -> bool:
  """Gephi fills `Label` with the ids, and `predict` may find its ids under another header."""
  step = 1 + len(ids) // _COMPARED_ROWS
  return texts[::step].tolist() == list(map(as_text, ids[::step]))
