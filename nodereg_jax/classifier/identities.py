"""Nodes and classes as the user knows them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.tables import spelling
from nodereg_jax.tables.table import listed, shown


def id_array(dataset: Dataset, nodes: np.ndarray) -> np.ndarray:
  """Numbers get NumPy's own type, so that they join with the user's column."""
  ids = dataset.node_ids[nodes]
  is_numeric = pd.api.types.infer_dtype(ids) in ("integer", "floating")
  return pd.Series(ids).infer_objects().to_numpy() if is_numeric else ids


def id_columns(dataset: Dataset, nodes: np.ndarray) -> dict[str, np.ndarray]:
  """`id`, and `name` if the nodes have names."""
  names = {} if dataset.node_names is None else {"name": dataset.node_names[nodes]}
  return {"id": id_array(dataset, nodes), **names}


def plain_records(frame: pd.DataFrame) -> list[dict[str, Any]]:
  """Rows of nodes for the summary. Each has an `id` as text, and a `name` that may be empty."""
  return [{"name": "", **row, "id": str(row["id"])} for row in frame.to_dict("records")]


def class_array(classes: Sequence[Any]) -> np.ndarray:
  """Of NumPy's own type where that changes no class, and otherwise of objects."""
  if {type(name) for name in classes} in ({bool}, {int}, {float}, {str}):
    native = np.array(classes)
    if list(map(repr, native.tolist())) == list(map(repr, classes)):
      return native
  return np.fromiter(classes, object, len(classes))


def find_class(classes: Sequence[Any], wanted: Any) -> int:
  """Its position. It may be spelled as a table could spell it."""
  texts = np.array([*map(spelling.as_text, classes), spelling.as_text(wanted)], object)
  for keys in (texts, spelling.category_keys(texts)):
    if keys[-1] in keys[:-1]:
      return keys.tolist().index(keys[-1])
  raise InputError(f"There is no class {shown(wanted)}. The classes are {listed(classes)}.")
