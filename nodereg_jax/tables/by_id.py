"""Finding nodes by the ids that a user gives."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nodereg_jax.tables import spelling


def find_nodes(wanted: np.ndarray, ids: np.ndarray) -> np.ndarray:
  """The position of each wanted id among the distinct `ids`, or -1. 7 also finds "7"."""
  found = pd.Index(ids, tupleize_cols=False).get_indexer(pd.Index(wanted, tupleize_cols=False))
  if (is_missing := found < 0).any():
    known = pd.Series(as_texts(ids), dtype=object).drop_duplicates()
    matches = spelling.match(as_texts(wanted[is_missing]), known.to_numpy())
    found[is_missing] = np.append(known.index, -1)[matches]
  return found


def as_texts(values: np.ndarray | Sequence[Any]) -> np.ndarray:
  return np.fromiter(map(spelling.as_text, values), object, len(values))
