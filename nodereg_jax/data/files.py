"""Finding a dataset's files: in the user's folder, which is only read, or in the download cache."""

import contextlib
import glob
import os
import pathlib
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from zipfile import BadZipFile, ZipFile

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

  def rank(path: pathlib.Path) -> tuple[float, int]:
    intact = sum(not _fault(path / name, sha256) for name, sha256 in hashes.items())
    return share_present(path, list(hashes)), intact

  path = _find(data_dir, [folder], fetch, rank)
  for name, sha256 in hashes.items():
    if fault := _fault(path / name, sha256):
      raise InputError(f"{path / name} {fault}. Fetch {base_url}{name} and put it there.")
  return path


def unpacked_archive(
  data_dir: Folder, folder: str, url: str, inner: str, layouts: Sequence[Sequence[str]] = ()
) -> pathlib.Path:
  """The folder `inner` of a zip file; in `data_dir` it may also go by the name `folder`.

  Each of `layouts` lists files that make up the dataset, as glob patterns. In `data_dir`, the
  folder with the most complete layout wins; of equally complete layouts, the first.
  """

  def rank(path: pathlib.Path) -> tuple[float, int]:
    ranks = ((share_present(path, files), -index) for index, files in enumerate(layouts))
    return max(ranks, default=(1, 0))

  if data_dir is not None:
    return _find(data_dir, [folder, inner], f"{url}, unpack the contents of its {inner}/", rank)
  path, name = cache_folder() / "data", url.rsplit("/", 1)[1]
  unpacked = path / f"{name}.unzip"
  marker = unpacked / "complete"  # Written last: an interrupted unpacking starts again.
  if not marker.exists():
    with _download_errors(url, path):
      archive = pathlib.Path(pooch.retrieve(url, None, name, path))
      try:
        with ZipFile(archive) as opened:
          opened.extractall(unpacked)
      except BadZipFile:
        archive.unlink()
        raise
    marker.touch()
  return unpacked / inner


def share_present(folder: pathlib.Path, patterns: Sequence[str]) -> float:
  """The fraction of the glob patterns that match a file in the folder."""
  return sum(_has_file(folder, pattern) for pattern in patterns) / len(patterns)


@contextlib.contextmanager
def reading(path: pathlib.Path, source: str) -> Iterator[pathlib.Path]:
  """Turns a missing or unreadable file into a message."""
  remedy = f"It is part of {source}; fetch that and put the file there."
  if not path.is_file():
    raise InputError(f"{path} is missing. {remedy}")
  try:
    yield path
  except (OSError, EOFError, ValueError, IndexError, KeyError, zlib.error, BadZipFile) as error:
    raise InputError(f"Cannot read {path} ({error}). {remedy}") from error


def _find(
  data_dir: str | os.PathLike[str],
  folders: list[str],
  fetch: str,
  rank: Callable[[pathlib.Path], tuple[float, int]],
) -> pathlib.Path:
  """The folder that holds the dataset, or else the one nearest to it, for an error to name.

  A name does not settle it: PyG's `CitationFull/cora` is another graph than `Planetoid/Cora`.
  `rank` gives the share of the dataset's files that a folder has, and a number to break ties.
  """
  root = pathlib.Path(data_dir).expanduser()
  if not root.is_dir():
    raise InputError(f"The data folder {root} does not exist.")
  named = list(_folders_named(root, folders))
  ranks = {path: rank(path) for path in [*named, root]}  # PyG's root for Twitch is the folder.
  best = max(ranks, key=ranks.__getitem__)
  share, _ = ranks[best]
  if share:
    return best
  usual = root / folders[0]
  for path in named:
    if path == usual or not _has_file(path, "**"):  # Send no one to another dataset's folder.
      return path
  raise InputError(
    f"{root} has no {folders[0]}. Fetch {fetch} into {usual}, "
    "or leave out the data folder to download."
  )


def _folders_named(root: pathlib.Path, folders: list[str]) -> Iterator[pathlib.Path]:
  """PyG roots differ in letter case, and often have one more level, such as `Planetoid/`."""
  for prefix in ("", "*/"):
    for folder in folders:
      any_case = "".join(f"[{c.lower()}{c.upper()}]" if c.isalpha() else c for c in folder)
      yield from filter(os.path.isdir, sorted(root.glob(prefix + any_case)))


def _has_file(folder: pathlib.Path, pattern: str) -> bool:
  """Unlike pathlib, `glob` and `os.path` pass over folders that may not be read."""
  names = glob.iglob(pattern, root_dir=folder, recursive=True)
  return any(os.path.isfile(folder / name) for name in names)


def _fault(file: pathlib.Path, sha256: str) -> str | None:
  """What is wrong with the file, as the rest of a sentence."""
  try:
    if not file.is_file():
      return "is missing"
    if pooch.file_hash(str(file)) != sha256:
      return "is not the published file: its SHA-256 differs"
  except OSError as error:
    return f"cannot be read ({error.strerror})"
  return None


@contextlib.contextmanager
def _download_errors(fetch: str, path: pathlib.Path) -> Iterator[None]:
  try:
    yield
  except (OSError, ValueError, BadZipFile) as error:
    raise InputError(
      f"The download failed ({type(error).__name__}). Fetch {fetch} into {path}, "
      "or name a folder that has the dataset with --data_dir."
    ) from error
