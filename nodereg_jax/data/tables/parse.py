"""Finding the table in a text: its delimiter, its header and its rows."""

import collections
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence

import pandas as pd

from nodereg_jax.data.tables.table import Table, name_key, shown, unique_names
from nodereg_jax.errors import InputError

Row = tuple[int, list[str]]  # The number of its first line, and its cells.

_DELIMITERS = ("\t", ";", ",", "|", " ")
_SAMPLE_ROWS = 60
_FIELD_END, _ROW_END = "\x1f", "\x1e"  # ASCII's own separators.
_LINE = re.compile(r"[^\r\n]+(?:\r\n?|\n)?|\r\n?|\n")
_ID = re.compile(r"\S*\d\S*")


@dataclasses.dataclass(frozen=True)
class Expected:
  """What the caller knows of a table before it is read.

  Attributes:
    names: Column names that it may have. A row with two of them is the header.
    is_header: Failing that, whether the first of some rows is; None if it cannot be told.
    text_columns: Given the table without its rows, the columns that must not become numbers.
  """

  names: Collection[str]
  is_header: Callable[[list[list[str]]], bool | None]
  text_columns: Callable[[Table], list[str]]


def parse(source: str, text: str, expected: Expected) -> Table:
  delimiter, width = _dialect(text[: 2**22])
  rows = _rows(text, delimiter, source)
  head = list(itertools.islice(rows, _SAMPLE_ROWS))
  start, has_header = _start(source, head, width, expected)
  first = head[start][1]
  width = len(first)
  names = unique_names(source, first) if has_header else [str(i + 1) for i in range(width)]
  table = Table(source, pd.DataFrame(columns=names), has_header, delimiter)

  body = head[start + has_header :]
  if not body:
    return table
  # pandas pads a short row without a word and knows no row numbers, so it gets checked rows only.
  numbers, checked = _plain_rows(text, body[0][0], delimiter, width) or _checked_rows(
    source, itertools.chain(body, rows), width
  )
  frame = pd.read_csv(
    io.BytesIO(checked),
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


def _checked_rows(source: str, rows: Iterable[Row], width: int) -> tuple[Sequence[int], bytes]:
  """The rows' numbers, and their cells between ASCII's separators."""
  numbers, checked = [], io.BytesIO()
  for line, row in rows:
    if len(row) < width or "".join(row[width:]).strip():
      raise _ragged(source, (line, row), width)
    numbers.append(line)
    checked.write((_FIELD_END.join(row[:width]) + _ROW_END).encode())
  return numbers, checked.getvalue()


def _plain_rows(
  text: str, line: int, delimiter: str, width: int
) -> tuple[Sequence[int], bytes] | None:
  """`_checked_rows` from `line` on, all at once, if there is no quote, padding or odd row."""
  start = next(itertools.islice(_LINE.finditer(text), line - 1, None)).start()
  body, mark = (
    text[start:].encode().replace(b"\r\n", b"\n").rstrip(b"\n") + b"\n",
    delimiter.encode(),
  )
  skeleton = body.translate(None, bytes(set(range(256)) - set(mark + b'\r\n"')))
  count, row = len(skeleton) // width, mark * (width - 1) + b"\n"
  # A row without anything in it starts with a delimiter or a space.
  blank_start = re.compile(rf"[\r\n][\s{re.escape(delimiter)}](?<!\r\n)")
  if (
    skeleton != row * count
    or mark + b" " in body
    or body[:1].isspace()
    or blank_start.search(text, start)
  ):
    return None
  separators = bytes.maketrans(mark + b"\n", (_FIELD_END + _ROW_END).encode())
  return range(line, line + count), body.translate(separators)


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
  # Decimal commas make commas look regular, so the rarer delimiters win ties.
  delimiter = max(fits, key=lambda delimiter: fits[delimiter][0])
  return (delimiter, fits[delimiter][1]) if fits[delimiter][0] else (",", 1)


def _start(source: str, head: list[Row], width: int, expected: Expected) -> tuple[int, bool]:
  """Where the table starts, below titles and comments, and whether with a header."""
  keys = set(map(name_key, expected.names))
  for index, (_, row) in enumerate(head[:10]):
    if len(row) >= width and len(keys.intersection(map(name_key, row))) >= 2:
      return index, True
  short = None
  for index, (line, row) in enumerate(head):
    is_comment = (
      row[0].strip() == "#"
      if len(row) == width < 4
      else len(row) != width and row[0].startswith("#")
    )
    is_lone = width > 1 and not "".join(row[1:]).strip()
    if is_comment or (is_lone and (len(row) < width or not _ID.fullmatch(row[0]))):
      continue
    if len(row) < width:
      short = line, row
      continue
    has_header = expected.is_header([[cell.strip() for cell in cells] for _, cells in head[index:]])
    if has_header is None:
      raise InputError(
        f"{source}, row {line}: {shown(','.join(row))} may be the header or a node. "
        "Say which with --header or --noheader."
      )
    if short and not has_header:
      raise _ragged(source, short, width)  # It was no title, but the header or a row.
    return index, has_header
  raise InputError(f"{source} holds no table.")


def _ragged(source: str, row: Row, width: int) -> InputError:
  line, cells = row
  start = shown(",".join(cells))
  return InputError(f"{source}, row {line}: {len(cells)} values instead of {width}: {start}.")


def _rows(text: str, delimiter: str, source: str | None = None) -> Iterator[Row]:
  """The rows that hold anything. With a `source`, a quote that swallows rows is an error."""
  csv.field_size_limit(2**31 - 1)
  taken: list[str] = []

  def lines() -> Iterator[str]:
    for match in _LINE.finditer(text):
      taken.append(match[0])
      yield match[0]

  line = 1
  for row in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
    if source and len(taken) > 1:
      try:
        next(csv.reader(taken, delimiter=delimiter, skipinitialspace=True, strict=True))
      except csv.Error:
        raise InputError(f"{source}, row {line}: an unclosed quote in {shown(taken[0])}.") from None
    if any(cell.strip() for cell in row):
      yield line, row
    line += len(taken)
    taken.clear()
