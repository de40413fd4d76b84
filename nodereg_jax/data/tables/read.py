"""Reading a table file as people save them."""

import dataclasses
import gzip
import os
import pathlib
import zipfile
import zlib

import charset_normalizer
import pandas as pd

from nodereg_jax.data import limits
from nodereg_jax.data.tables.parse import Expected, parse
from nodereg_jax.data.tables.table import Table, as_text, from_frame
from nodereg_jax.errors import InputError

# Among all code pages, a few accented letters in a table are too little to go by.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252"]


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
    if suffix == ".xlsx":
      return parse(str(path), _sheet_as_text(path), expected)
    text, is_unicode = _text(path)
    return dataclasses.replace(parse(str(path), text, expected), is_unicode=is_unicode)
  except ImportError as error:
    raise InputError(f"Reading {path} needs an extra: pip install '.[{suffix[1:]}]'.") from error
  except InputError:
    raise
  except (
    OSError,
    EOFError,
    ValueError,
    KeyError,
    zipfile.BadZipFile,
    zlib.error,
  ) as error:
    cause = getattr(error, "strerror", None) or str(error).strip().splitlines()[0]
    raise InputError(f"Cannot read {path}: {cause}.") from error


def _text(path: pathlib.Path) -> tuple[str, bool]:
  room = limits.text_bytes()
  with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
    content = file.read(room + 1)
  limits.check_text(path, len(content), room)
  matches = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=1.0)
  # Valid UTF-8 is never an accident, however odd its letters look.
  best = max(matches, key=lambda match: match.encoding == "utf_8", default=None)
  if best is None or "\0" in (text := str(best)):
    raise InputError(f"{path} is not a text table. Save it as CSV in UTF-8.")
  return text, best.encoding != "cp1252" or content.isascii()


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
