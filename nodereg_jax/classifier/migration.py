"""Brings a stored model up to the present format, by writing out what its own left implicit."""

from typing import Any

import numpy as np

from nodereg_jax.auto.experts.trees import rounded_down
from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.tables.units import UNCONVERTED

Stored = dict[str, Any]


def migrate(version: int, description: Stored, arrays: Stored) -> tuple[Stored, Stored]:
  """The two parts of a model file, as `saving.to_bytes` would write them today."""
  if version <= 3:
    description, arrays = _from_format_3(description, arrays)
  return description, arrays


def _from_format_3(description: Stored, arrays: Stored) -> tuple[Stored, Stored]:
  """It had one kind of node and of edge, and predicted the most probable class.

  It kept nothing of the columns' values, and a path to any training node counted as one to a label.
  """
  features, statistics = _features_of_format_3(arrays["basis"])
  correction, num_classes = arrays.get("defence"), len(description["classes"])
  # The features know only the columns that the correction kept.
  width = len(correction["kept"]) if correction else len(features["kinds"])
  pairs = zip(description["experts"], arrays["variables"], strict=True)
  experts, parameters = zip(*(_expert_of_format_3(*p, num_classes) for p in pairs), strict=True)
  schema = _schema_of_format_3(description["schema"], width)
  size, none = len(description["ids"]), np.zeros(0, np.int32)
  return description | {
    "features": features,
    "experts": experts,
    "floor": 0.01,
    "few_edges": None,
    "schema": schema,
  }, {
    "origins": np.zeros(width),
    "statistics": statistics,
    "parameters": [[own] for own in parameters],
    "blends": arrays["blends"],
    "decision": [np.ones(num_classes), np.zeros(num_classes), np.ones(num_classes)],
    "training_graph": [
      np.zeros(size, np.int32),
      *arrays["anchors"],
      np.ones(size, bool),
      none,
      none,
    ],
    **dict.fromkeys(["profile", "kept_features", "held_out"]),
    "correction": correction,
  }


def _features_of_format_3(basis: Stored) -> tuple[Stored, Stored]:
  """The spec and the statistics. It had numbers, some of which counted as a bag, then bags."""
  is_bag = basis["is_bag"]
  is_bag = np.append(is_bag, np.ones(len(basis.get("bags.idf", ())) - is_bag.sum(), bool))
  features = {
    "kinds": np.where(is_bag, FeatureKind.BAG, FeatureKind.NUMBER).tolist(),
    "relations": [],
    "symmetrize": False,
    "directed": bool(basis["directed"]),
    "weights": "given",
    "lean": bool(basis.get("lean")),
    "diffusions": {
      "propagated": (10, 0.1, 0.0, bool(basis.get("full_width"))),
      "nearby": (3, 0.2, 0.0, False),
    },
    "own_width": 256,
    "smoothed_width": 128,
    "neighbor_width": 96,
    "relation_width": 0,
    "narrow_width": 32,
    "max_separate_relations": 0,
  }
  renamed = {"weight": "weight.median", "least": "amounts.least"}
  statistics = {renamed.get(name, name): value for name, value in basis.items()}
  return features, {name: value for name, value in statistics.items() if "." in name}


def _expert_of_format_3(old: Stored, variables: Stored, num_classes: int) -> tuple[Stored, Stored]:
  """Its description and its parameters."""
  expert = {name: old[name] for name in ("name", "description", "blocks", "prior")}
  if old["kind"] == "spread":
    return expert | {"kind": "label_propagation", "sharpness": 1.0, **old["options"]}, {}
  if old["kind"] == "trees":
    is_leaf, own = variables["is_leaf"][:, None], np.arange(len(variables["value"]))[:, None]
    return expert | {"kind": "boosted_trees"}, {
      "columns": variables["feature_idx"],
      "thresholds": rounded_down(variables["num_threshold"]),
      "children": np.where(is_leaf, own, variables["children"]).astype(np.int32),
      "values": variables["value"],
      "roots": variables["roots"],
      "offsets": variables["offsets"],
    }
  counts = variables.pop("counts", np.ones(num_classes, np.float32))
  if old["kind"] == "rows":
    return expert | {"kind": "row_network", "settings": old["settings"]}, variables
  expert |= {name: old[name] for name in ("method", "regularizer", "options", "settings")}
  expert |= {"kind": "graph_network", "undirected": "smoothing" in old["method"]}
  return expert, {"variables": variables, "counts": counts}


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
