"""Rows of text to columns of text, in one pass of Arrow's parser."""

import functools
from collections.abc import Callable, Iterable
from concurrent import futures

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import scipy.sparse as sp

from nodereg_jax.tables.cells import TEXT, Cells, Exceptions

_BLOCK_BYTES = 2**24
_WIDE = 256  # Columns from which a table may well be mostly zeros.

Columns = list[Callable[[], Cells]]


def parse_columns(
  body: pa.Buffer, delimiter: str, width: int, size: int, *, multiline: bool = False
) -> Columns | None:
  """None unless there are `size` rows of `width` cells. Each column's kind is decided later."""
  if not size:
    return [lambda: Cells(pa.array([], TEXT))] * width
  names = list(map(str, range(width)))
  kind = pa.string() if width >= _WIDE else TEXT
  options = (
    pyarrow.csv.ReadOptions(
      column_names=names, block_size=max(_BLOCK_BYTES, 8 * len(body) // size)
    ),
    pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=multiline),
    pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, kind), check_utf8=False),
  )
  try:
    if width >= _WIDE:
      columns, found = _sparse_columns(pyarrow.csv.open_csv(body, *options))
    else:
      columns, found = _dense_columns(pyarrow.csv.read_csv(body, *options).columns)
  except pa.ArrowInvalid:
    return None
  return columns if found == size else None


def _dense_columns(chunked: list[pa.ChunkedArray]) -> tuple[Columns, int]:
  def combine(index: int) -> None:  # In place, which frees the chunks.
    chunked[index] = chunked[index].combine_chunks()

  with futures.ThreadPoolExecutor(2) as pool:
    list(pool.map(combine, range(len(chunked))))
  return [functools.partial(Cells, values) for values in chunked], len(chunked[0])


def _sparse_columns(batches: Iterable[pa.RecordBatch]) -> tuple[Columns, int]:
  """Keeps only the cells that differ from the most common one, and packs while Arrow parses."""
  common, texts, patterns = None, [], []

  def pack(batch: pa.RecordBatch) -> None:
    nonlocal common
    cells = pa.concat_arrays(batch.columns)
    if common is None:
      counts = pc.value_counts(cells.take(np.linspace(0, len(cells) - 1, 1000).astype(int)))
      common = counts.field("values")[int(np.argmax(counts.field("counts")))]
    is_other = pc.not_equal(cells, common)
    columns, rows = np.divmod(np.asarray(pc.indices_nonzero(is_other), np.int32), len(batch))
    texts.append(cells.filter(is_other).cast(TEXT))
    start = 1 + sum(map(len, texts[:-1]))
    positions = np.arange(start, start + len(rows), dtype=np.min_scalar_type(start + len(rows)))
    patterns.append(sp.csr_array((positions, (rows, columns)), (len(batch), batch.num_columns)))

  with futures.ThreadPoolExecutor(1) as pool:
    packing = pool.submit(lambda: None)
    for batch in filter(len, batches):
      packing.result()
      packing = pool.submit(pack, batch)
    packing.result()
  if common is None:
    return [], 0
  pattern = sp.vstack(patterns, format="csr").tocsc()
  everything = pa.concat_arrays([pa.array([common.as_py()], TEXT), *texts])
  size, width = pattern.shape

  def column(index: int) -> Cells:
    span = slice(*pattern.indptr[index : index + 2])
    rows, positions = pattern.indices[span], pattern.data[span]
    if len(rows) == size:
      return Cells(everything.take(positions))
    return Cells(everything.take(np.append(0, positions)), exceptions=Exceptions(rows, size))

  return [functools.partial(column, index) for index in range(width)], size
