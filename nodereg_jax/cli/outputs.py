"""Writing a command's files, and saying what became of them."""

import pathlib
from collections.abc import Mapping

import pandas as pd

from nodereg_jax import storage
from nodereg_jax.errors import InputError
from nodereg_jax.report import spreadsheet


def write(
  tables: Mapping[pathlib.Path, pd.DataFrame],
  format: str,
  others: Mapping[pathlib.Path, bytes] | None = None,
) -> list[str]:
  """Returns warnings, for the caller to print after its results."""
  files = {path: spreadsheet.table_bytes(frame, format) for path, frame in tables.items()}
  notices = spreadsheet.formula_notice(tables.values()) if format == "csv" else []
  return [*notices, *storage.write_atomically({**files, **(others or {})})]


def check_json(out: pathlib.Path, inputs: list[str]) -> None:
  if out.suffix.lower() != ".json":
    raise InputError(f"--out is a JSON file, and must end in .json, unlike {out.name!r}.")
  if out.name == "summary.json":
    raise InputError("summary.json is fit's; choose another --out.")
  storage.check_outputs([out], inputs)
