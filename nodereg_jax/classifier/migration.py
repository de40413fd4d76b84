"""Brings a stored model up to the present format, by writing out what its own left implicit."""

from typing import Any

import numpy as np

from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.tables.units import UNCONVERTED

Stored = dict[str, Any]


def migrate(version: int, description: Stored, arrays: Stored) -> tuple[Stored, Stored]:
  """The two parts of a model file, as `saving.to_bytes` would write them today."""
  if version <= 3:
    description, arrays = _from_format_3(description, arrays)
  return description, arrays


def _from_format_3(description: Stored, arrays: Stored) -> tuple[Stored, Stored]:
  """It had numbers, some of which counted as a bag, then bags; and one kind of node and of edge."""
  basis = dict(arrays["basis"])
  is_bag = basis.pop("is_bag")
  later_bags = len(basis.get("bags.idf", ())) - is_bag.sum()
  is_bag = np.append(is_bag, np.ones(later_bags, bool))
  basis["kinds"] = np.where(is_bag, FeatureKind.BAG, FeatureKind.NUMBER).astype(np.int8)
  # The basis knows only the columns that the defence kept.
  width = len(arrays["defence"]["kept"]) if "defence" in arrays else len(is_bag)
  anchors = [np.zeros(len(description["ids"]), np.int32), *arrays["anchors"]]
  added = {"basis": basis, "origins": np.zeros(width), "anchors": anchors}
  schema = _schema_of_format_3(description["schema"], width)
  return description | {"relations": [], "schema": schema}, arrays | added


def _schema_of_format_3(old: Stored | None, width: int) -> Stored:
  """One node table and one edge table, of which only the weights were read; or else arrays."""
  edges: Stored = {"name": "edges", "columns": []}
  if old is None:
    return {"nodes": [], "edges": [edges], "array_width": width}
  if old["weight"]:
    edges["weight"] = {"name": old["weight"], "kind": "numeric", "notation": "."}
  # Where it noted no decimal mark, it had read a point. It converted no units.
  marks = {None: ".", ".": ".,", ",": ",."}
  columns = [
    column | {"notation": marks[column["notation"]], "unit": UNCONVERTED}
    if column["kind"] == "numeric"
    else column
    for column in old["columns"]
  ]
  columns.sort(key=lambda column: column["kind"] == "text" or len(column["levels"]) > 32)
  nodes = {"name": "nodes", "kind": 0, "columns": columns}
  nodes |= {name: old[name] for name in ("id", "label", "has_header")}
  return {"nodes": [nodes], "edges": [edges]}
