"""Opening whatever holds a table: a file as people save it, a folder of parts, or a DataFrame."""

import contextlib
import dataclasses
import gzip
import pathlib
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

import charset_normalizer
import pandas as pd
import pyarrow as pa

from nodereg_jax.data import limits
from nodereg_jax.errors import InputError
from nodereg_jax.tables import graph_files, json_files
from nodereg_jax.tables.delimited import Expected, read_delimited
from nodereg_jax.tables.frames import from_frame
from nodereg_jax.tables.graph_tables import GraphTables
from nodereg_jax.tables.spelling import as_text
from nodereg_jax.tables.table import Table, stacked

# Among all code pages, a few accented letters in a table are too little to go by.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]
_SHEETS = {"nodes": "node", "vertices": "node", "edges": "edge", "links": "edge", "labels": "label"}
_SAVE_AS_CSV = "Save it as CSV."
# How other things than text tables begin, and what to do with each.
_OTHER_FORMATS = {
  rb'\s*(\{\s*"|\[\s*[\[{])': "JSON. Give it the suffix .json.",
  rb"\s*(<\?xml|<graphml|<gexf)": "XML. If it is a graph, give it the suffix .graphml or .gexf.",
  rb"(?i)\s*<(!doctype|html)": "a web page. Download the file itself.",
  rb"(Creator .*\s|Version .*\s)*\s*graph\s*\[": "GML. Give it the suffix .gml.",
  rb"\s*(strict )?(di)?graph[^,\t\n]*\{": f"a Graphviz file. {_SAVE_AS_CSV}",
  rb"(?i)\*(vertices|network)\s": f"a Pajek file. {_SAVE_AS_CSV}",
  rb"%%MatrixMarket": "a Matrix Market file. Load it with scipy.io.mmread, and call fit in Python.",
  rb"version https://git-lfs": "a Git LFS pointer. Fetch the file with git lfs pull.",
  rb"PAR1[\0-\x1f]": "Parquet. Give it the suffix .parquet.",
  rb"PK\x03\x04": "a zip archive. Unpack it, or if it is a workbook, give it the suffix .xlsx.",
  rb"\x1f\x8b": "compressed with gzip. Give it the suffix .gz.",
  rb"\xd0\xcf\x11\xe0": "an old Excel workbook. Save it as .xlsx or CSV.",
  rb"\x93NUMPY": "a NumPy array. Load it, and call fit in Python.",
}


@dataclasses.dataclass(frozen=True)
class Source:
  """Something that holds a table, and its name: a path's stem, or a key that the user gave."""

  name: str
  content: pathlib.Path | pd.DataFrame | GraphTables | Table


def as_sources(given: Any, role: str, opened: dict[Any, GraphTables]) -> list[Source]:
  """Takes one thing, a list, or a dict by name. A graph is opened once, and kept in `opened`."""
  if given is None:
    return []
  if isinstance(given, dict):
    named = list(given.items())
  elif isinstance(given, list | tuple):
    named = [(None, item) for item in given]
  else:
    named = [(None, given)]
  sources = []
  for number, (key, item) in enumerate(named, 1):
    name = f"{role}s {number}" if named[1:] else f"{role}s"
    if graph_files.is_networkx(item):
      if id(item) not in opened:
        opened[id(item)] = graph_files.from_networkx("The graph", item)
      item = opened[id(item)]
    elif hasattr(item, "to_pandas"):  # Arrow's or Polars'.
      item = item.to_pandas()
    elif not isinstance(item, pd.DataFrame | Table):
      item = pathlib.Path(item).expanduser()
      name = item.name.partition(".")[0] or name
      if _suffix(item) in (*graph_files.SUFFIXES, *json_files.SUFFIXES) and not item.is_dir():
        if item not in opened:
          opened[item] = _read_graph_file(item)
        item = opened[item]
    sources.append(Source(name if key is None else str(key), item))
  return sources


def read_table(source: Source, role: str, expected: Expected) -> Table:
  """`role` is `node`, `edge` or `label`."""
  content = source.content
  if isinstance(content, Table):
    return content
  if isinstance(content, GraphTables):
    return content.table(role, source.name)
  if isinstance(content, pd.DataFrame):
    own = "" if source.name == f"{role}s" else f" {source.name!r}"
    if len(content) == 2 and (ends := expected.transposed(content.map(as_text).values.tolist())):
      content = content.T[-len(ends[0]) :].infer_objects().set_axis(["source", "target"], axis=1)
    return from_frame(f"The {role} table{own}", source.name, content)
  with _reading(content):
    return _read_path(content, source.name, role, expected)


def _read_graph_file(path: pathlib.Path) -> GraphTables:
  with _reading(path):
    if _suffix(path) in json_files.SUFFIXES:
      return json_files.read_json(str(path), _bytes(path))
    return graph_files.read_graph_file(str(path), _suffix(path), _bytes(path))


def _read_folder(folder: pathlib.Path, name: str, role: str, expected: Expected) -> Table:
  """The parts that Spark or Dask wrote. A subfolder such as `year=2020` gives them a column."""
  files = sorted(p for p in folder.rglob("[!._]*") if p.is_file() and p.stat().st_size)
  if files and all(map(_is_parquet, files)):
    return _read_parquet(folder, name, files)
  parts = []
  for file in files if all("part" in file.name for file in files) else ():
    (source,) = as_sources(file, role, {})
    part = read_table(Source(name, source.content), role, expected)
    keys = dict(key.split("=", 1) for key in file.relative_to(folder).parent.parts if "=" in key)
    constants = from_frame(part.source, name, pd.DataFrame(keys, range(part.size)))
    columns = {**part.columns, **{key: constants.columns[key] for key in keys}}
    parts.append(dataclasses.replace(part, columns=columns))
  if not parts or any(part.names != parts[0].names for part in parts):
    raise InputError(f"{folder} is a folder, and not of one table's parts. Name a file in it.")
  return dataclasses.replace(stacked(parts), source=str(folder))


def _read_path(path: pathlib.Path, name: str, role: str, expected: Expected) -> Table:
  if path.is_dir():
    return _read_folder(path, name, role, expected)
  if _is_parquet(path):
    return _read_parquet(path, name, [path])
  if _suffix(path) == ".xlsx":
    table = read_delimited(str(path), name, _sheet_as_csv(path, role), expected)
    return dataclasses.replace(table, decimal=".")
  content, is_unicode = _as_utf_8(path, _bytes(path))
  if _suffix(path) == ".sif":
    return graph_files.read_sif(str(path), name, content.decode())
  table = read_delimited(str(path), name, content, expected)
  return dataclasses.replace(table, is_unicode=is_unicode)


def _suffix(path: pathlib.Path) -> str:
  return pathlib.Path(path.name.lower().removesuffix(".gz")).suffix


def _is_parquet(path: pathlib.Path) -> bool:
  return _suffix(path) in (".parquet", ".pq")


def _bytes(path: pathlib.Path) -> bytes:
  room = limits.text_bytes()
  with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
    content = file.read(room + 1)
  limits.check_text(path, len(content), room)
  return content


def _as_utf_8(path: pathlib.Path, content: bytes) -> tuple[bytes, bool]:
  for start, what in _OTHER_FORMATS.items():
    if re.match(start, content[:1000].removeprefix(b"\xef\xbb\xbf")):
      raise InputError(f"{path} is not a text table, but {what}")
  matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)
  # Valid UTF-8 is never an accident, however odd its letters look.
  best = max(matches, key=lambda match: match.encoding == "utf_8", default=None)
  if best is not None and (best.encoding != "utf_8" or best.bom):
    content = str(best).encode()
  if best is None or b"\0" in content:
    raise InputError(f"{path} is not a text table in a known encoding. Save it as CSV in UTF-8.")
  return content, best.encoding != "cp1252" or content.isascii()


def _read_parquet(path: pathlib.Path, name: str, files: list[pathlib.Path]) -> Table:
  import pyarrow.parquet

  shapes = map(pyarrow.parquet.read_metadata, files)
  limits.check_text(path, sum(4 * s.num_rows * s.num_columns for s in shapes), limits.text_bytes())
  table = pyarrow.parquet.read_table(path)
  table.validate(full=True)  # Reading does not check that text is UTF-8.
  return from_frame(str(path), name, table.to_pandas(types_mapper=pd.ArrowDtype))


def _sheet_as_csv(path: pathlib.Path, role: str) -> bytes:
  """The first sheet, unless the workbook has one named for the nodes and one for the edges."""
  with zipfile.ZipFile(path) as archive:
    limits.check_text(path, sum(f.file_size for f in archive.infolist()), limits.text_bytes())
  with pd.ExcelFile(path, "openpyxl") as book:
    named = {_SHEETS.get(title.casefold()): title for title in book.sheet_names}
    title = named.get(role, 0) if {"node", "edge"} <= named.keys() else 0
    sheet = pd.read_excel(book, title, header=None, dtype=object, na_filter=False)
  return sheet.map(as_text).to_csv(header=False, index=False).encode()


@contextlib.contextmanager
def _reading(path: pathlib.Path) -> Iterator[None]:
  try:
    yield
  except InputError:
    raise
  except ImportError as error:
    extra = "xlsx" if _suffix(path) == ".xlsx" else "networkx"
    raise InputError(f"Reading {path} needs an extra: pip install '.[{extra}]'.") from error
  except (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    TypeError,
    RecursionError,
    NotImplementedError,
    pa.ArrowException,
    ElementTree.ParseError,
    zipfile.BadZipFile,
    zlib.error,
  ) as error:
    cause = getattr(error, "strerror", None) or f"{error} ".splitlines()[0].strip().rstrip(".")
    raise InputError(f"Cannot read {path}: {cause or 'it is damaged'}.") from error
