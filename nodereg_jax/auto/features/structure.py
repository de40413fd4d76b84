"""What the edges alone say, computed on the host. `adjacency[u, v]` is the edge from u to v."""

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import normalized, product, row_mean, with_weights
from nodereg_jax.auto.features.transforms import unit_rows
from nodereg_jax.parallel import in_threads

_ROWS_PER_CHUNK = 2048
_SPARE_DIRECTIONS, _ITERATIONS = 10, 21


def roles(adjacency: sp.csr_array, undirected: sp.csr_array, *, thorough: bool) -> np.ndarray:
  """Numbers that mean the same in any graph: degrees, the neighbours' degrees, and clustering."""
  pattern = with_weights(undirected, np.ones_like(undirected.data))
  degrees, mean = pattern.sum(axis=1), row_mean(pattern)
  size = np.log1p(degrees)
  columns = [size, np.log1p(adjacency.sum(axis=0)), np.log1p(adjacency.sum(axis=1)), mean @ size]
  if thorough:
    triangles = _triangles(pattern, degrees)
    clustering = triangles / np.maximum(degrees * (degrees - 1) / 2, 1)
    spread = np.sqrt(np.maximum(mean @ size**2 - (mean @ size) ** 2, 0)).round(2)
    columns += [np.log1p(triangles), clustering, mean @ clustering, spread, mean @ (mean @ size)]
    columns += [np.log1p(mean.T @ np.ones_like(size)), np.log1p(pattern @ degrees)]
  return np.stack(columns, axis=1, dtype=np.float32)


def positions(undirected: sp.csr_array, width: int = 64) -> np.ndarray:
  """A spectral embedding, from both ends of the spectrum: communities, and two-sided structure."""
  matrix = normalized(undirected, slack=undirected.sum() / undirected.shape[0])
  values, vectors = _spectrum(matrix, width)
  # The last values belong to the noise; a direction counts by how far it stands out from them.
  return unit_rows(vectors * (values - 0.9 * values[-1])) * (undirected.sum(axis=1) > 0)[:, None]


def extended_positions(
  undirected: sp.csr_array, known: np.ndarray, is_known: np.ndarray
) -> np.ndarray:
  """Places new nodes by their neighbours, wave by wave."""
  out, is_placed = known.copy(), is_known.copy()
  if is_known.all() or not is_known.any():
    return out
  # Where neighbours differ, a node lies opposite them, so the rule is learned from the known nodes.
  around = unit_rows(undirected @ known)[is_known]
  rule = np.linalg.solve(
    around.T @ around + 0.1 * np.eye(known.shape[1]), around.T @ known[is_known]
  )
  for _ in range(5):
    new = np.flatnonzero(~is_placed & (undirected @ is_placed > 0))
    out[new] = unit_rows(undirected[new] @ out @ rule)
    is_placed[new] = True
  return out


def _spectrum(symmetric: sp.csr_array, width: int) -> tuple[np.ndarray, np.ndarray]:
  """The largest singular values and their vectors, by subspace iteration.

  scikit-learn's factorises the tall matrix in every step; its small Gram matrix is far cheaper.
  """
  size = symmetric.shape[0]
  shape = size, min(width + _SPARE_DIRECTIONS, size)
  vectors = np.random.default_rng(0).standard_normal(shape, np.float32)
  for _ in range(_ITERATIONS):
    values, vectors = _singular(product(symmetric, vectors))
  return values[:width], vectors[:, :width]


def _singular(tall: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """Its singular values and left vectors. Those at the level of rounding errors become zero."""
  # Squares need double precision, or one heavy edge would drown all other directions.
  parts = (
    tall[i : i + _ROWS_PER_CHUNK].astype(float) for i in range(0, len(tall), _ROWS_PER_CHUNK)
  )
  rotation, squares, _ = np.linalg.svd(sum(part.T @ part for part in parts), hermitian=True)
  values = (np.sqrt(squares) * (squares > 1e-12 * squares[0])).astype(np.float32)
  return values, tall @ (rotation.astype(np.float32) / np.where(values > 0, values, np.inf))


def _triangles(pattern: sp.csr_array, degrees: np.ndarray) -> np.ndarray:
  """Following each edge only towards its larger end keeps hubs from squaring the work."""
  edges, rank = pattern.tocoo(), np.argsort(np.argsort(degrees, kind="stable"))
  upward = sp.csr_array(
    (edges.data * (rank[edges.row] < rank[edges.col]), edges.coords), edges.shape
  )
  upward.eliminate_zeros()
  chunks = (pattern[i : i + _ROWS_PER_CHUNK] for i in range(0, len(degrees), _ROWS_PER_CHUNK))
  return np.concatenate(in_threads(lambda rows: ((rows @ upward) * rows).sum(axis=1), chunks))
