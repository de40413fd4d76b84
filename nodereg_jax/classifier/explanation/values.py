"""A column's values in the user's own terms."""

import datetime
from collections.abc import Mapping

import numpy as np

from nodereg_jax.auto.features.columns import to_dense
from nodereg_jax.data.dataset import Dataset, FeatureKind
from nodereg_jax.tables import Schema
from nodereg_jax.tables.units import UNCONVERTED

_SHOWN_WORDS, _MAX_ROWS = 3, 2000


class Values:
  """Describes cells of a graph as it was read, before any correction or scaling."""

  def __init__(self, dataset: Dataset, schema: Schema) -> None:
    self._dataset, self._columns = dataset, schema.named_columns()
    for table in schema.edges:
      prefix = f"{table.name}: " if len(schema.edges) > 1 else ""
      self._columns |= {f"{prefix}{column.name} of edges": column for column in table.used}
    self._features, self._names = dataset.features_by_column(), dataset.column_names

  def describe(self, column: str, nodes: np.ndarray, words: Mapping[str, float]) -> str:
    """One node's value, or what is typical of several. Empty for a vector.

    Args:
      column: Its name in the dataset.
      nodes: At least one.
      words: By feature name, how much some words of a text count. The leading ones are shown.
    """
    features, read_as = self._features[column], self._columns.get(column)
    kind, x = read_as.kind if read_as else None, self._dataset.features
    x = x[nodes[:: len(nodes) // _MAX_ROWS + 1]][:, features]
    first_kind = self._dataset.column_kinds[features[0]]
    if first_kind == FeatureKind.EDGE_SUMMARY:
      return self._summary(column, features, to_dense(x)[0], kind) if len(nodes) == 1 else ""
    if kind == "text":
      present = [self._names[own] for own in features[np.unique((x > 0).nonzero()[1])]]
      is_word = lambda name: not name.startswith(f"{column}: embedding ")
      leading = sorted(filter(is_word, present), key=lambda name: -words.get(name, -np.inf))
      return ", ".join(name.removeprefix(f"{column}: ") for name in leading[:_SHOWN_WORDS])
    if kind in ("vector", "embedding") or first_kind == FeatureKind.EMBEDDING:
      return ""
    if kind == "categorical":
      counts = np.asarray(x.sum(axis=0))
      level = self._names[features[counts.argmax()]].removeprefix(f"{column}: ")
      if not counts.any():
        return "blank or rare"
      return level if len(nodes) == 1 else f"{counts.max() / counts.sum():.0%} {level}"

    values = to_dense(x[:, :1]).astype(float)
    if np.isnan(values).all():
      return "blank"
    value = np.nanmean(values)
    unit = f" {read_as.unit}" if read_as and read_as.unit not in (None, "", UNCONVERTED) else ""
    return ("" if len(nodes) == 1 else "mean ") + _written(value, kind, len(nodes) == 1) + unit

  def _summary(
    self, column: str, features: np.ndarray, values: np.ndarray, kind: str | None
  ) -> str:
    """The most telling of a node's statistics of an edge column."""
    if np.isnan(values).all():
      return "blank"
    if kind in ("numeric", "date", "time"):
      return f"mean {_written(float(values[0]), kind, is_exact=False)}"
    if kind == "categorical":
      prefix, common = column.removesuffix(" of edges") + ": ", np.nanargmax(values)
      level, _, side = self._names[features[common]].removeprefix(prefix).rpartition(": mean ")
      return f"{values[common]:.0%} {level} ({side})"
    if self._names[features[0]].endswith("edges in"):  # Counts are stored as logarithms.
      return "{:,.0f} in, {:,.0f} out".format(*np.expm1(values))
    return ""


def _written(value: float, kind: str | None, is_exact: bool) -> str:
  if kind == "date":
    return str(datetime.date(1970, 1, 1) + datetime.timedelta(days=value))
  if kind == "time":
    return "{}:{:02}".format(*divmod(round(value * 60), 60))
  if abs(value) >= 1000 and (value.is_integer() or not is_exact):
    return f"{value:.0f}"
  return f"{value:.6g}" if is_exact else f"{value:.3g}"
