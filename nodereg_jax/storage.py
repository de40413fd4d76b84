"""Where files go, and writing them so that a failure or a kill leaves the earlier one whole."""

import contextlib
import json
import os
import pathlib
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import platformdirs

from nodereg_jax.errors import InputError


def cache_folder() -> pathlib.Path:
  """Where downloads and compiled programs are kept."""
  chosen = os.environ.get("NODEREG_CACHE_DIR")
  return (
    pathlib.Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("nodereg_jax")
  )


@contextlib.contextmanager
def output_folder(path: str | os.PathLike[str] | None) -> Iterator[pathlib.Path]:
  """A folder proved writable before long work starts. If it is new and stays empty, it goes again.

  Args:
    path: None stands for a new folder in `out/`, named after the time.
  """
  stamped = f"out/{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
  folder = pathlib.Path(path or stamped).expanduser()
  created = [part for part in (folder, *folder.parents) if not os.path.exists(part)]
  try:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
  except OSError as error:
    raise InputError(f"Cannot write into the folder {folder}: {error.strerror}.") from error
  try:
    yield folder
  finally:
    with contextlib.suppress(OSError):
      for part in created:
        part.rmdir()


def write_atomically(files: Mapping[pathlib.Path, bytes]) -> None:
  """Replaces no file until all the new ones are complete."""
  temporaries = {path: path.with_name(f".{path.name}.{os.getpid()}.tmp") for path in files}
  try:
    for path, content in files.items():
      with temporaries[path].open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    for path, temporary in temporaries.items():
      temporary.replace(path)
  except OSError as error:
    raise InputError(f"Cannot write {path}: {error.strerror}.") from error
  finally:
    for temporary in temporaries.values():
      temporary.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[pathlib.Path], inputs: Iterable[str | pathlib.Path]) -> None:
  """Refuses to write over an input, under any of its names, or over something that is no file."""
  sources = [pathlib.Path(source).expanduser() for source in inputs]
  for output in filter(pathlib.Path.exists, outputs):
    if not output.is_file():
      raise InputError(f"Cannot write {output}: it is not a file.")
    if any(source.exists() and output.samefile(source) for source in sources):
      raise InputError(f"The output {output} is also an input. Choose another --out.")


def json_bytes(value: Any) -> bytes:
  return (json.dumps(value, indent=2, allow_nan=False) + "\n").encode()


def write_json(path: pathlib.Path, value: Any) -> None:
  write_atomically({path: json_bytes(value)})
