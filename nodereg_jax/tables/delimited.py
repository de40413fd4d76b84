"""Finding the table in a text: its delimiter, its header and its rows."""

import collections
import csv
import dataclasses
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nodereg_jax.errors import InputError
from nodereg_jax.tables.names import name_key
from nodereg_jax.tables.parsing import parse_columns
from nodereg_jax.tables.table import Table, shown, unique_names

Row = tuple[int, list[str]]  # The number of its first line, and its cells.

_DELIMITERS = ("\t", ";", ",", "|", " ")
_SAMPLE_ROWS, _SAMPLE_BYTES = 60, 2**22
_ID = re.compile(r"\S*\d\S*")
_COMMENT_MARKS = ("#", "%")


@dataclasses.dataclass(frozen=True)
class Expected:
  """What the caller knows of a table before it is read.

  Attributes:
    names: Column names that it may have. A row with two of them is the header.
    is_header: Failing that, whether the first of some rows is; None if it cannot be told. Its
      second argument says whether a text is more than one of the file's cells.
    transposed: Given all the rows of a short table, its columns if it lies on its side.
  """

  names: Collection[str]
  is_header: Callable[[list[list[str]], Callable[[str], bool]], bool | None]
  transposed: Callable[[list[list[str]]], list[list[str]] | None] = lambda rows: None


def read_delimited(source: str, name: str, content: bytes, expected: Expected) -> Table:
  """`content` is UTF-8."""
  csv.field_size_limit(2**31 - 1)
  content = _with_plain_delimiters(content)
  delimiter, width = _dialect(content[:_SAMPLE_BYTES])
  head = list(itertools.islice(_rows(content, delimiter), _SAMPLE_ROWS))
  if len(head) < _SAMPLE_ROWS and (columns := expected.transposed([row for _, row in head])):
    turned = "\n".join(map("\t".join, zip(*columns, strict=True))).encode()
    table = read_delimited(source, name, turned, Expected((), lambda *_: False))
    return dataclasses.replace(table, place=lambda row: f"{source}, edge {row + 1}")

  recurs = lambda cell: _recurs(content, delimiter, cell)
  start, header = _start(source, head, width, expected, recurs)
  width = len(header or head[start][1])
  names = unique_names(source, header) if header else [str(i + 1) for i in range(width)]
  last_title = head[start][0] if header else head[start][0] - 1
  first_line = head[start + 1][0] if header and head[start + 1 :] else last_title + 1
  offset = sum(len(line.encode()) for line in itertools.islice(_lines(content), first_line - 1))
  tail = content[-256:]
  end = len(content) - len(tail) + len(tail.rstrip(b"\r\n"))
  body = pa.py_buffer(content)[offset : max(end, offset)]

  numbers: range | list[int] = range(first_line, first_line + _count_lines(content, offset, end))
  is_padded = b'"' in content and re.search(rb'[\n%s] +"' % re.escape(delimiter.encode()), content)
  parsed = None if is_padded else parse_columns(body, delimiter, width, len(numbers))
  if parsed is None:
    numbers, regular = _regular(source, content, delimiter, width, first_line)
    parsed = parse_columns(pa.py_buffer(regular), ",", width, len(numbers), multiline=True)
  if parsed is None:
    raise InputError(f"{source} is not a table.")
  place = lambda row: f"{source}, row {numbers[row]}"
  by_name = dict(zip(names, parsed, strict=True))
  table = Table(source, name, by_name, len(numbers), place, bool(header), delimiter)
  table = _without_rows(table, table.is_blank)
  # Files that were joined end to end repeat their header.
  is_name = lambda name: table.cells(name).spread(
    np.asarray(pc.equal(table.cells(name).values, name))
  )
  return _without_rows(table, is_name) if header and width > 1 else table


def _with_plain_delimiters(content: bytes) -> bytes:
  if re.match(rb"(?:\w+::.*\n){3}", content):  # As MovieLens has it.
    return content.replace(b"::", b"\t")
  if re.match(rb"\S+ \S+ \{('weight': [^,}]+)?\}\r?\n", content):  # As NetworkX has it.
    return re.sub(rb"(?m) \{(?:'weight':( [^,}]+))?\}(?=\r?$)", rb"\1", content)
  return content


def _count_lines(content: bytes, start: int, end: int) -> int:
  breaks = content.count(b"\n", start, end) or content.count(b"\r", start, end)
  return breaks + (end > start)


def _without_rows(table: Table, holds: Callable[[str], np.ndarray]) -> Table:
  """Drops the rows where something holds in every column."""
  is_dropped = np.ones(table.size, bool)
  for name in table.names:
    is_dropped &= holds(name)
    if not is_dropped.any():
      return table
  return table.take(np.flatnonzero(~is_dropped))


def _regular(
  source: str, content: bytes, delimiter: str, width: int, first_line: int
) -> tuple[list[int], bytes]:
  """Checks the rows of a file that is not one row to a line. Gives their numbers, and plain CSV."""
  lines = lambda: itertools.islice(enumerate(_lines(content), 1), first_line - 1, None)
  rows = (row for row in _rows(content, delimiter, source) if row[0] >= first_line)
  # Text rarely holds a tab, so if every line is a whole row, quotes are just characters.
  if delimiter in "\t|" and width > 1 and all(
    line.count(delimiter) == width - 1 for _, line in lines() if line.strip()
  ):  # fmt: skip
    unquoted = lambda cell: re.sub(r'^\s*"(.*)"\s*$', lambda m: m[1].replace('""', '"'), cell)
    split = lambda line: [unquoted(cell) for cell in line.rstrip("\r\n").split(delimiter)]
    rows = ((number, split(line)) for number, line in lines() if line.strip())
  numbers, regular = [], io.StringIO()
  writer = csv.writer(regular)
  for number, cells in rows:
    if len(cells) != width and _is_comment(cells):
      continue
    if len(cells) < width or "".join(cells[width:]).strip():
      raise _ragged(source, (number, cells), width)
    numbers.append(number)
    writer.writerow(cells[:width])
  return numbers, regular.getvalue().encode()


def _dialect(sample: bytes) -> tuple[str, int]:
  """The delimiter that gives most rows one width above 1, and that width."""

  def fit(delimiter: str) -> tuple[float, int]:
    rows = [row for _, row in itertools.islice(_rows(sample, delimiter), _SAMPLE_ROWS)]
    widths = [len(row) for row in rows if not _is_comment(row)] or list(map(len, rows))
    counts = collections.Counter(width for width in widths if width > 1)
    width, count = max(counts.items(), key=lambda item: item[::-1], default=(1, 0))
    share = count / max(len(widths), 1)
    # Spaces separate words too, so they count only where nearly every row agrees.
    return (share if delimiter != " " else (share > 0.9) / 2), width

  fits = {delimiter: fit(delimiter) for delimiter in _DELIMITERS}
  # Decimal commas make commas look regular, so the rarer delimiters win ties.
  delimiter = max(fits, key=lambda delimiter: fits[delimiter][0])
  return (delimiter, fits[delimiter][1]) if fits[delimiter][0] else (",", 1)


def _start(
  source: str, head: list[Row], width: int, expected: Expected, recurs: Callable[[str], bool]
) -> tuple[int, list[str] | None]:
  """Where the table starts, below titles and comments, and its header if it has one."""
  keys = set(map(name_key, expected.names))
  for index, (_, row) in enumerate(head[:10]):
    if len(keys.intersection(map(name_key, row))) < 2:
      continue
    if len(row) == width + 1 and row[0].strip() in _COMMENT_MARKS:  # As NumPy writes it.
      return index, row[1:]
    if len(row) >= width:
      return index, row
    below = [cells for _, cells in head[index + 1 :]]
    if below and all(len(cells) == len(row) + 1 for cells in below):
      # R gives its row names no name, and some programs end each row with a delimiter.
      return index, ["", *row] if any(cells[-1].strip() for cells in below) else row
  short = None
  for index, (line, row) in enumerate(head):
    is_lone = width > 1 and not "".join(row[1:]).strip()
    is_marked = row[0].strip() == "%" or (
      row[0].strip() == "#" and (width < 4 or len(row) != width)
    )
    if is_marked or (len(row) != width and row[0].startswith(_COMMENT_MARKS)):
      continue
    if is_lone and (len(row) < width or not _ID.fullmatch(row[0])):
      continue
    if len(row) < width:
      row_names = [cells[0] for _, cells in head[index + 1 : index + 4]]
      if len(row) == width - 1 and row[0] == "V1" and row_names == ["1", "2", "3"]:
        return index, ["", *row]
      short = line, row
      continue
    rows = [[cell.strip() for cell in cells] for _, cells in head[index:]]
    has_header = expected.is_header(rows, recurs)
    if has_header is None:
      raise InputError(
        f"{source}, row {line}: {shown(','.join(row))} may be the header or a node. "
        "Say which with --header or --noheader."
      )
    if short and not has_header:
      raise _ragged(source, short, width)  # It was no title, but the header or a row.
    return index, row if has_header else None
  raise InputError(f"{source} holds no table.")


def _is_comment(row: list[str]) -> bool:
  return row[0] in _COMMENT_MARKS or row[0].startswith(("# ", "% ", "##", "%%"))


def _recurs(content: bytes, delimiter: str, cell: str) -> bool:
  text, mark = re.escape(cell.encode()), re.escape(delimiter.encode())
  whole = rb'%s(?<![^\r\n"%s]%s)(?![^\r\n"%s])' % (text, mark, text, mark)
  return bool(cell) and len(list(itertools.islice(re.finditer(whole, content), 2))) == 2


def _ragged(source: str, row: Row, width: int) -> InputError:
  line, cells = row
  start = shown(",".join(cells))
  return InputError(f"{source}, row {line}: {len(cells)} values instead of {width}: {start}.")


def _lines(content: bytes) -> Iterator[str]:
  return io.TextIOWrapper(io.BytesIO(content), "utf-8", errors="ignore", newline="")


def _rows(content: bytes, delimiter: str, source: str | None = None) -> Iterator[Row]:
  """The rows that hold anything. With a `source`, a quote that is never closed is an error."""
  taken: list[str] = []

  def lines() -> Iterator[str]:
    for line in _lines(content):
      taken.append(line.strip(" \r\n") + "\n" if delimiter == " " else line)
      yield taken[-1]

  number = 1
  for row in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
    if source and len(taken) > 1:
      try:
        next(csv.reader(taken, delimiter=delimiter, skipinitialspace=True, strict=True))
      except csv.Error:
        problem = f"an unclosed quote in {shown(taken[0])}"
        raise InputError(f"{source}, row {number}: {problem}.") from None
    if any(cell.strip() for cell in row):
      yield number, row
    number += len(taken)
    taken.clear()
