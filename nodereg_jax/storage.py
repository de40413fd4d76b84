"""Where files go, and writing them so that a failure or a kill leaves the earlier one whole."""

import contextlib
import functools
import hashlib
import itertools
import json
import logging
import os
import pathlib
import secrets
import time
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, BinaryIO, Self

import platformdirs

from nodereg_jax.errors import InputError

_ABANDONED_SECONDS = 7 * 24 * 3600


def cache_folder() -> pathlib.Path:
  """Where downloads and compiled programs are kept."""
  chosen = os.environ.get("NODEREG_CACHE_DIR")
  return (
    pathlib.Path(chosen).expanduser() if chosen else platformdirs.user_cache_path("nodereg_jax")
  )


@contextlib.contextmanager
def output_folder(path: str | os.PathLike[str] | None) -> Iterator[pathlib.Path]:
  """A folder proved writable before long work starts. If it is new and stays empty, it goes again.

  Another command may still be using it then, so every write here makes its folder anew.

  Args:
    path: None stands for a new folder in `out/`, named after the time.
  """
  stamped = f"out/{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
  folder = pathlib.Path(path or stamped).expanduser()
  created = [part for part in (folder, *folder.parents) if not os.path.exists(part)]
  try:
    probe = _temporary(folder / "probe")
    _create(probe).close()
    probe.unlink()
  except OSError as error:
    raise InputError(f"Cannot write into the folder {folder}: {error.strerror}.") from error
  try:
    yield folder
  finally:
    with contextlib.suppress(OSError):
      for part in created:
        part.rmdir()


def write_atomically(files: Mapping[pathlib.Path, bytes]) -> list[str]:
  """Replaces no file until all the new ones are complete.

  A file that cannot be replaced, as while Excel has it open on Windows, stays as it is, and the
  new one is kept beside it: `predictions.new.csv` for `predictions.csv`.

  Returns:
    A warning for each such file, which the caller must show.
  """
  warnings = []
  with _staged(files) as temporaries:
    for path, temporary in temporaries.items():
      try:
        temporary.replace(path)
      except OSError as error:
        with _writing(path):
          kept = temporary.rename(_unused_name(path))
        warnings.append(
          f"Could not replace {path} ({error.strerror}), so it is out of date. The new one is "
          f"{kept}. Close any program that has the old one open, and rename the new one."
        )
  return warnings


def write_or_warn(files: Mapping[pathlib.Path, bytes]) -> None:
  """As `write_atomically`, but logs the warnings."""
  for warning in write_atomically(files):
    logging.getLogger(__name__).warning(warning)


def write_or_fail(path: pathlib.Path, content: bytes) -> None:
  """Atomically, and under no other name: for a file that a program will look for."""
  with _staged({path: content}) as temporaries, _writing(path):
    temporaries[path].replace(path)


@contextlib.contextmanager
def _staged(files: Mapping[pathlib.Path, bytes]) -> Iterator[dict[pathlib.Path, pathlib.Path]]:
  """For each path, a complete temporary file beside it. Those that were not moved go at the end."""
  temporaries = {path: _temporary(path) for path in files}
  try:
    for path, content in files.items():
      with _writing(path), _create(temporaries[path]) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    yield temporaries
  finally:
    for temporary in temporaries.values():
      with contextlib.suppress(OSError):
        temporary.unlink()


@contextlib.contextmanager
def _writing(path: pathlib.Path) -> Iterator[None]:
  try:
    yield
  except OSError as error:
    raise InputError(f"Cannot write {path}: {error.strerror}.") from error


def _temporary(path: pathlib.Path) -> pathlib.Path:
  # Not by process id: two containers that share a folder may have the same one.
  return path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")


def _create(path: pathlib.Path) -> BinaryIO:
  """A new file and its folder, which another command may remove for as long as it is empty."""
  for _ in range(3):
    with contextlib.suppress(FileNotFoundError):
      path.parent.mkdir(parents=True, exist_ok=True)
      return path.open("xb")
  return path.open("xb")


def _unused_name(path: pathlib.Path) -> pathlib.Path:
  """An earlier `.new` file may be open too, or be the user's own."""
  marks = itertools.chain(["new"], (f"new{number}" for number in itertools.count(2)))
  candidates = (path.with_name(f"{path.stem}.{mark}{path.suffix}") for mark in marks)
  return next(candidate for candidate in candidates if not os.path.lexists(candidate))


class Checkpoints:
  """A folder of snapshots of unfinished training. As a context, it cleans up on success.

  A snapshot is scratch, not a result: only the source that wrote it reads it. Other commands may
  share the folder, so their snapshots are left until they are a week old.

  Attributes:
    seconds: The time between a run's snapshots, and before the first.
    opened: When this object was made, by `time.monotonic`.
  """

  def __init__(self, folder: str | os.PathLike[str], seconds: float = 60) -> None:
    self._folder = pathlib.Path(folder).expanduser()
    self._used: set[pathlib.Path] = set()
    self.seconds, self.opened = seconds, time.monotonic()

  def __enter__(self) -> Self:
    return self

  def __exit__(self, error: type | None, *_: Any) -> None:
    if error is not None:
      return
    for path in self._files():
      is_own = any(used.name in path.name for used in self._used)
      with contextlib.suppress(OSError):  # Another command may have removed it first.
        if is_own or time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
          path.unlink()
    with contextlib.suppress(OSError):
      self._folder.rmdir()

  def is_empty(self) -> bool:
    return not self._files()

  def read(self, name: str) -> bytes:
    """Nothing if there is no such snapshot, or if it is damaged."""
    path = self._path(name)
    self._used.add(path)
    try:
      stored = path.read_bytes()
    except OSError:
      return b""
    return stored[32:] if hashlib.sha256(stored[32:]).digest() == stored[:32] else b""

  def write(self, name: str, snapshot: bytes) -> None:
    path = self._path(name)
    self._used.add(path)
    try:
      write_or_fail(path, hashlib.sha256(snapshot).digest() + snapshot)
    except InputError as error:  # The results may still fit where a snapshot does not.
      logging.getLogger(__name__).warning("Going on without a checkpoint. %s", error)

  def _files(self) -> list[pathlib.Path]:
    """The snapshots, and the halves that a kill has left. The user's files may be there too."""
    try:
      return list(self._folder.glob(f"*nodereg-{'[0-9a-f]' * 32}.checkpoint*"))
    except FileNotFoundError:  # Another command has just removed the folder.
      return []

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
  write_or_warn({path: json_bytes(value)})
