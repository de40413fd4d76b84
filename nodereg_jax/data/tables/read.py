"""Reading a table file as people save them."""

import collections
import csv
import dataclasses
import gzip
import io
import itertools
import os
import pathlib
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator

import charset_normalizer
import pandas as pd

from nodereg_jax.data import limits
from nodereg_jax.data.tables.table import Table, as_text, from_frame, shown, unique_names
from nodereg_jax.errors import InputError

Row = tuple[int, list[str]]  # The number of its first line, and its cells.

_DELIMITERS = ("\t", ";", ",", "|", " ")
_SAMPLE_ROWS = 60
_FIELD_END, _ROW_END = "\x1f", "\x1e"  # ASCII's own separators.
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_ID = re.compile(r"\S*\d\S*")
# Among all code pages, a few accented letters in a table are too little to go by.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


@dataclasses.dataclass(frozen=True)
class Expected:
  """What the caller knows of a table before it is read.

  Attributes:
    is_header: Whether the first full row holds names rather than data.
    text_columns: Given the table without its rows, the columns that must not become numbers.
  """

  is_header: Callable[[list[str]], bool]
  text_columns: Callable[[Table], list[str]]


def read_table(
  source: str | os.PathLike[str] | pd.DataFrame, role: str, expected: Expected
) -> Table:
  """Reads CSV or TSV, plain or gzipped, Parquet or xlsx, by the file's suffix."""
  if isinstance(source, pd.DataFrame):
    return from_frame(f"The {role} table", source)
  path = pathlib.Path(source).expanduser()
  suffix = path.suffix.lower()
  try:
    if suffix == ".parquet":
      return from_frame(str(path), _read_parquet(path))
    return _parse(str(path), _sheet_as_text(path) if suffix == ".xlsx" else _text(path), expected)
  except ImportError as error:
    raise InputError(f"Reading {path} needs an extra: pip install '.[{suffix[1:]}]'.") from error
  except InputError:
    raise
  except (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    csv.Error,
    zipfile.BadZipFile,
    zlib.error,
  ) as error:
    cause = getattr(error, "strerror", None) or str(error).strip().splitlines()[0]
    raise InputError(f"Cannot read {path}: {cause}.") from error


def _text(path: pathlib.Path) -> str:
  room = limits.text_bytes()
  with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
    content = file.read(room + 1)
  limits.check_text(path, len(content), room)
  best = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0).best()
  if best is None or "\0" in (text := str(best)):
    raise InputError(f"{path} is not a text table. Save it as CSV in UTF-8.")
  return text


def _read_parquet(path: pathlib.Path) -> pd.DataFrame:
  import pyarrow.parquet

  metadata = pyarrow.parquet.read_metadata(path)
  limits.check_text(path, 4 * metadata.num_rows * metadata.num_columns, limits.text_bytes())
  return pd.read_parquet(path, dtype_backend="numpy_nullable")  # Keeps large integers exact.


def _sheet_as_text(path: pathlib.Path) -> str:
  with zipfile.ZipFile(path) as archive:
    limits.check_text(path, sum(f.file_size for f in archive.infolist()), limits.text_bytes())
  sheet = pd.read_excel(path, header=None, dtype=object, na_filter=False, engine="openpyxl")
  return sheet.map(as_text).to_csv(header=False, index=False)


def _parse(source: str, text: str, expected: Expected) -> Table:
  delimiter, width = _dialect(text[: 2**22])
  rows = _rows(text, delimiter)
  first = _first_row(source, rows, width, expected)
  width, has_header = len(first[1]), expected.is_header([cell.strip() for cell in first[1]])
  names = unique_names(source, first[1]) if has_header else [str(i + 1) for i in range(width)]
  table = Table(source, pd.DataFrame(columns=names), has_header, delimiter)

  # pandas pads a short row without a word and knows no row numbers, so it gets checked rows only.
  numbers, checked = [], io.BytesIO()
  for line, row in rows if has_header else itertools.chain([first], rows):
    if len(row) < width or "".join(row[width:]).strip():
      raise _ragged(source, (line, row), width)
    numbers.append(line)
    checked.write((_FIELD_END.join(row[:width]) + _ROW_END).encode())
  if not numbers:
    return table
  checked.seek(0)
  frame = pd.read_csv(
    checked,
    sep=_FIELD_END,
    lineterminator=_ROW_END,
    quoting=csv.QUOTE_NONE,
    names=names,
    dtype=dict.fromkeys(expected.text_columns(table), str),
    keep_default_na=False,
    na_values=[""],
    low_memory=False,
  )
  return dataclasses.replace(table, frame=frame.set_axis(numbers))


def _dialect(sample: str) -> tuple[str, int]:
  """The delimiter that gives most rows one width above 1, and that width."""

  def fit(delimiter: str) -> tuple[float, int]:
    widths = [len(row) for _, row in itertools.islice(_rows(sample, delimiter), _SAMPLE_ROWS)]
    counts = collections.Counter(width for width in widths if width > 1)
    width, count = max(counts.items(), key=lambda item: item[::-1], default=(1, 0))
    share = count / max(len(widths), 1)
    # Spaces separate words too, so they count only where nearly every row agrees.
    return (share if delimiter != " " else (share > 0.9) / 2), width

  fits = {delimiter: fit(delimiter) for delimiter in _DELIMITERS}
  best = max(share for share, _ in fits.values())
  # Decimal commas make commas look regular, so the rarer delimiters win near-ties.
  delimiter = next(d for d, (share, _) in fits.items() if share >= 0.8 * best)
  return (delimiter, fits[delimiter][1]) if best else (",", 1)


def _first_row(source: str, rows: Iterator[Row], width: int, expected: Expected) -> Row:
  """Skips titles, comments and Excel's `sep=` line."""
  short = None
  for line, row in rows:
    is_comment = row[0].startswith("#") and (
      len(row) != width or row[0].strip() == "#" and width < 4
    )
    is_lone = width > 1 and not "".join(row[1:]).strip()
    if is_comment or (is_lone and (len(row) < width or not _ID.fullmatch(row[0]))):
      continue
    if len(row) < width:
      short = line, row
    elif short and not expected.is_header([cell.strip() for cell in row]):
      raise _ragged(source, short, width)  # It was no title, but the header or a row.
    else:
      return line, row
  raise InputError(f"{source} holds no table.")


def _ragged(source: str, row: Row, width: int) -> InputError:
  line, cells = row
  start = shown(",".join(cells))
  return InputError(f"{source}, row {line}: {len(cells)} values instead of {width}: {start}.")


def _rows(text: str, delimiter: str) -> Iterator[Row]:
  """The rows that hold anything."""
  csv.field_size_limit(2**31 - 1)
  lines = (match[0] for match in _LINE.finditer(text))
  reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
  line = 1
  for row in reader:
    if any(cell.strip() for cell in row):
      yield line, row
    line = reader.line_num + 1
