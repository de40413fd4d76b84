"""Finding a dataset's files: in the user's folder, which is only read, or in the download cache."""

import contextlib
import os
import pathlib
import zipfile
import zlib
from collections.abc import Iterator, Mapping

import pooch

from nodereg_jax.errors import InputError
from nodereg_jax.storage import cache_folder

Folder = str | os.PathLike[str] | None


def checked_files(
  data_dir: Folder, folder: str, base_url: str, hashes: Mapping[str, str]
) -> pathlib.Path:
  """The folder in which each named file has its SHA-256; downloads them without `data_dir`."""
  fetch = f"{', '.join(hashes)} from {base_url}"
  if data_dir is None:
    path = cache_folder() / "data" / folder
    with _download_errors(fetch, path):
      for name, sha256 in hashes.items():
        pooch.retrieve(base_url + name, sha256, name, path)
    return path
  path = _find(data_dir, [folder], fetch)
  for name, sha256 in hashes.items():
    remedy = f"Fetch {base_url}{name} and put it there."
    if not (path / name).is_file():
      raise InputError(f"{path / name} is missing. {remedy}")
    if pooch.file_hash(str(path / name)) != sha256:
      raise InputError(f"{path / name} is not the published file: its SHA-256 differs. {remedy}")
  return path


def unpacked_archive(data_dir: Folder, folder: str, url: str, inner: str) -> pathlib.Path:
  """The folder `inner` of a zip file; in `data_dir` it may also go by the name `folder`."""
  if data_dir is not None:
    return _find(data_dir, [folder, inner], f"{url}, unpack the contents of its {inner}/")
  path, name = cache_folder() / "data", url.rsplit("/", 1)[1]
  unpacked = path / f"{name}.unzip"
  marker = unpacked / "complete"  # Written last: an interrupted unpacking starts again.
  if not marker.exists():
    with _download_errors(url, path):
      archive = pathlib.Path(pooch.retrieve(url, None, name, path))
      try:
        with zipfile.ZipFile(archive) as opened:
          opened.extractall(unpacked)
      except zipfile.BadZipFile:
        archive.unlink()
        raise
    marker.touch()
  return unpacked / inner


@contextlib.contextmanager
def reading(path: pathlib.Path, url: str) -> Iterator[pathlib.Path]:
  """Turns a missing or unreadable file into a message."""
  remedy = f"It is part of {url}; fetch that and put the file there."
  if not path.is_file():
    raise InputError(f"{path} is missing. {remedy}")
  try:
    yield path
  except (OSError, EOFError, ValueError, IndexError, KeyError, zlib.error) as error:
    raise InputError(f"Cannot read {path} ({error}). {remedy}") from error


def _find(data_dir: str | os.PathLike[str], folders: list[str], fetch: str) -> pathlib.Path:
  """PyG roots differ in letter case, and often have one more level, such as `Planetoid/`."""
  root = pathlib.Path(data_dir).expanduser()
  if not root.is_dir():
    raise InputError(f"The data folder {root} does not exist.")
  for prefix in ("", "*/"):
    for folder in folders:
      any_case = "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in folder)
      for path in sorted(root.glob(prefix + any_case)):
        if path.is_dir():
          return path
  raise InputError(
    f"{root} has no {folders[0]}. Fetch {fetch} into {root / folders[0]}, "
    "or leave out the data folder to download."
  )


@contextlib.contextmanager
def _download_errors(fetch: str, path: pathlib.Path) -> Iterator[None]:
  try:
    yield
  except (OSError, ValueError, zipfile.BadZipFile) as error:
    raise InputError(
      f"The download failed ({type(error).__name__}). Fetch {fetch} into {path}, "
      "or name a folder that has the dataset with --data_dir."
    ) from error
