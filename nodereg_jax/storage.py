"""Where files go, and writing them so that a failure or a kill leaves the earlier one whole."""

import contextlib
import functools
import hashlib
import json
import logging
import os
import pathlib
import tempfile
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Self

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


class Checkpoints:
  """A folder of snapshots of unfinished training. As a context, it empties itself on success.

  A snapshot is scratch, not a result: only the source that wrote it reads it.

  Attributes:
    seconds: The time between a run's snapshots, and before the first.
    opened: When this object was made, by `time.monotonic`.
  """

  def __init__(self, folder: str | os.PathLike[str], seconds: float = 60) -> None:
    self._folder = pathlib.Path(folder).expanduser()
    self.seconds, self.opened = seconds, time.monotonic()

  def __enter__(self) -> Self:
    return self

  def __exit__(self, error: type | None, *_: Any) -> None:
    if error is None:
      for path in self._own("*", "*"):  # With the halves that a kill has left.
        path.unlink()
      with contextlib.suppress(OSError):
        self._folder.rmdir()

  def is_empty(self) -> bool:
    return not any(self._own())

  def read(self, name: str) -> bytes:
    """Nothing if there is no such snapshot, or if it is damaged."""
    path = self._path(name)
    stored = path.read_bytes() if path.exists() else b""
    return stored[32:] if hashlib.sha256(stored[32:]).digest() == stored[:32] else b""

  def write(self, name: str, snapshot: bytes) -> None:
    try:
      with output_folder(self._folder):
        write_atomically({self._path(name): hashlib.sha256(snapshot).digest() + snapshot})
    except InputError as error:  # The results may still fit where a snapshot does not.
      logging.getLogger(__name__).warning("Going on without a checkpoint. %s", error)

  def _own(self, before: str = "", after: str = "") -> list[pathlib.Path]:
    """The folder may hold the user's files too."""
    return list(self._folder.glob(f"{before}nodereg-{'[0-9a-f]' * 32}.checkpoint{after}"))

  def _path(self, name: str) -> pathlib.Path:
    return self._folder / f"nodereg-{name[:24]}{source_digest()[:8]}.checkpoint"


@functools.cache
def source_digest() -> str:
  """Changes with any edit of this package that could change what a run learns."""
  root, digest = pathlib.Path(__file__).parent, hashlib.sha256()
  for path in sorted(root.rglob("*.py")):
    if path.relative_to(root).parts[0] not in ("cli", "report", "classifier"):
      digest.update(path.read_bytes())
  return digest.hexdigest()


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
