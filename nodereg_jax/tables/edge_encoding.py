"""Edge tables as adjacency matrices, relations, and summaries for each node."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected
from nodereg_jax.config import Reading
from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.errors import flag
from nodereg_jax.tables.edge_columns import MAX_RELATIONS
from nodereg_jax.tables.encoding import Features, encode, level_codes, own_names, stored_notation
from nodereg_jax.tables.numbers import Notation
from nodereg_jax.tables.schema import EdgeSchema
from nodereg_jax.tables.table import Table, shown


class Edges(NamedTuple):
  """An edge table whose ends are numbered. `weights` stand in for a column of them."""

  table: Table
  schema: EdgeSchema
  senders: np.ndarray
  receivers: np.ndarray
  weights: np.ndarray | None = None


class EncodedEdges(NamedTuple):
  adjacency: sp.csr_array
  relations: dict[str, sp.csr_array]
  summaries: list[Features]
  warnings: list[str]


def encode_edges(tables: Sequence[Edges], size: int, reading: Reading) -> EncodedEdges:
  """Each table, or each type in it, is a relation, if there is more than one."""
  matrices, relations, summaries, warnings = [], {}, list[Features](), []
  directed = bool(reading.directed)
  for edges in tables:
    table, schema, senders, receivers, weights = edges
    prefix = f"{schema.name}: " if len(tables) > 1 else ""
    notation = stored_notation(table, schema.needed, reading)
    weights = _weights(notation, schema, reading) if schema.weight else weights
    matrices.append(adjacency_matrix(size, senders, receivers, weights, directed))
    if schema.type:
      (name,) = own_names(table, [schema.type]).values()
      types = level_codes(table.cells(name), schema.type.levels)
      if np.any(is_new := (types < 0) & ~table.is_blank(name)) and is_new.mean() > 0.01:
        warnings.append(
          f"{is_new.sum():,} edges have a type that was rare or unseen in training, such as "
          f"{shown(table.cell(name, is_new.argmax()))}. They count as edges, but in no relation."
        )
      for index, title in enumerate(relation_names(schema)):
        is_last = index == MAX_RELATIONS - 1
        rows = np.flatnonzero(types >= index if is_last else types == index)
        own = None if weights is None else weights[rows]
        matrix = adjacency_matrix(size, senders[rows], receivers[rows], own, directed)
        relations[prefix + title] = matrix
    elif prefix:
      relations[schema.name] = matrices[-1]
    summaries += _summaries(edges, notation, size, reading, prefix)
  adjacency = matrices[0] if matrices else sp.csr_array((size, size), dtype=np.float32)
  for matrix in matrices[1:]:
    adjacency = sp.csr_array(adjacency.maximum(matrix))
  return EncodedEdges(adjacency, relations, summaries, warnings)


def relation_names(schema: EdgeSchema) -> list[str]:
  """The rarest of too many types share a relation."""
  levels = list(schema.type.levels) if schema.type else []
  return levels if len(levels) <= MAX_RELATIONS else [*levels[: MAX_RELATIONS - 1], "(the rest)"]


def adjacency_matrix(
  size: int, senders: np.ndarray, receivers: np.ndarray, weights: np.ndarray | None, directed: bool
) -> sp.csr_array:
  """Repeats of an edge add their weights, if they have any. Listing it both ways is no repeat."""
  data = np.ones(len(senders), bool) if weights is None else np.ravel(weights).astype(np.float64)
  matrix = sp.csr_array((data, (senders, receivers)), (size, size))
  if not directed:  # For Booleans, the sum is the maximum and is faster.
    matrix = matrix + matrix.T if weights is None else undirected(matrix)
  return sp.csr_array((matrix.data.astype(np.float32), matrix.indices, matrix.indptr), matrix.shape)


def _weights(notation: Notation, schema: EdgeSchema, reading: Reading) -> np.ndarray:
  assert schema.weight is not None
  table, name = notation.table, schema.weight.name
  weights = next(encode(notation, schema.weight, reading)).values[:, 0]
  if "source" in table.roles:  # In a graph file, an edge without a weight has the weight 1.
    weights = np.nan_to_num(weights, nan=1)
  if (is_bad := ~(weights >= 0)).any():
    row = is_bad.argmax()
    if np.isnan(weights[row]):
      problem = f"missing. To train without weights, pass {flag('ignore', name)}"
    else:
      problem = f"negative: {weights[row]:g}. To train on a signed column, leave out --weight"
    raise table.error(row, f"the weight in column {name!r} is {problem}.")
  return weights / schema.weight_unit


def _summaries(
  edges: Edges, notation: Notation, size: int, reading: Reading, prefix: str
) -> Iterator[Features]:
  """For the edges into and out of each node: their number, and statistics of each column."""
  if not edges.schema.used:
    return
  sides = {"in": edges.receivers, "out": edges.senders}

  def features(values: np.ndarray, names: Sequence[str], column: str) -> Features:
    titles = [prefix + name for name in names]
    summaries = Features.of(values.astype(np.float32), FeatureKind.EDGE_SUMMARY, titles)
    return summaries.from_column(f"{prefix}{column} of edges")

  for side, nodes in sides.items():
    counts = np.log1p(np.bincount(nodes, minlength=size))
    yield features(counts[:, None], [f"edges {side}"], "number")
  for column in edges.schema.used:
    values, _, names, _ = next(encode(notation, column, reading))
    values = values if isinstance(values, np.ndarray) else sp.csr_array(values)
    if column.kind not in ("numeric", "date", "time"):
      for side, nodes in sides.items():
        titles = [f"{name}: mean {side}" for name in names]
        yield features(_means(values, nodes, size), titles, column.name)
      continue
    values = values[:, :1]
    both = _means(np.vstack([values, values]), np.concatenate(list(sides.values())), size)
    yield features(both, [f"{column.name}: mean"], column.name)
    for side, nodes in sides.items():
      statistics = _statistics(values, nodes, size)
      titles = [f"{column.name}: {statistic} {side}" for statistic in statistics]
      yield features(np.hstack(list(statistics.values())), titles, column.name)


def _means(values: np.ndarray | sp.csr_array, nodes: np.ndarray, size: int) -> np.ndarray:
  """Over each node's rows, leaving out those with a NaN."""
  count = len(nodes)
  is_present = ~np.isnan(values.sum(axis=1))
  gather = sp.csc_array((is_present.astype(float), nodes, np.arange(count + 1)), (size, count))
  if isinstance(values, np.ndarray):
    sums = gather @ np.nan_to_num(values)
  else:
    sums = (gather @ values).toarray()
  counts = np.bincount(nodes, is_present, size)[:, None]
  return sums / np.where(counts > 0, counts, np.nan)


def _statistics(values: np.ndarray, nodes: np.ndarray, size: int) -> dict[str, np.ndarray]:
  mean = _means(values, nodes, size)
  least, most = np.full((2, size), np.nan)
  np.fmin.at(least, nodes, values[:, 0])
  np.fmax.at(most, nodes, values[:, 0])
  spread = np.sqrt(_means((values - mean[nodes]) ** 2, nodes, size))
  spread[least == most] = 0  # Rather than a rounding error.
  return {"mean": mean, "minimum": least[:, None], "maximum": most[:, None], "spread": spread}
