"""Six copies of a graph, with ten more columns that shift among them (Wu et al., 2024)."""

import numpy as np
import scipy.sparse as sp

from nodereg_jax.adjacency import normalized, undirected, with_loops, without_self_loops
from nodereg_jax.data.dataset import Dataset, rows_summing_to_one

COPIES, COLUMNS = 6, 10


def spurious_copies(dataset: Dataset, kind: str, rng: np.random.Generator) -> Dataset:
  """The copies side by side, as environments 0 to 5.

  The added columns are an untrained GCN's output on every node's true label, plus an offset for
  the environment, plus noise.

  Args:
    dataset: Its edges are made undirected, and its rows are scaled to sum to one.
    kind: `offset` shares the GCN among the copies, `redrawn` draws one for each, and `none` adds
      no columns.
    rng: Draws the weights, the offsets and the noise.
  """
  adjacency, size = without_self_loops(undirected(dataset.adjacency)), len(dataset.labels)
  smoother = normalized(with_loops(adjacency))

  def encoded_labels() -> np.ndarray:
    first, second = (
      rng.uniform(-1, 1, (width, COLUMNS)) * (6 / (width + COLUMNS)) ** 0.5
      for width in (dataset.num_classes, COLUMNS)
    )
    return smoother @ np.maximum(smoother @ first[dataset.labels], 0) @ second

  offset = lambda: rng.uniform(-1, 1, COLUMNS) / COPIES**0.5
  shared, bias, own = (
    encoded_labels(),
    offset(),
    sp.csr_array(rows_summing_to_one(dataset.features)),
  )
  copies = []
  for _ in range(COPIES):
    added = bias + offset() + rng.normal(0, 0.1, (size, COLUMNS))
    added += encoded_labels() if kind == "redrawn" else shared
    copies.append(own if kind == "none" else sp.hstack([own, sp.csr_array(added)]))
  return Dataset(
    dataset.name,
    sp.vstack(copies, format="csr", dtype=np.float32),
    sp.block_diag([adjacency] * COPIES, format="csr"),
    np.tile(dataset.labels, COPIES),
    environments=np.repeat(np.arange(COPIES), size),
    generated=dataset.generated,
  )
