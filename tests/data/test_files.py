import functools
import hashlib
import http.server
import shutil
import threading

import pytest

from nodereg_jax.data import files, load_dataset
from nodereg_jax.errors import InputError

HASHES = {"a.txt": hashlib.sha256(b"graph").hexdigest()}


@pytest.fixture
def server(tmp_path, monkeypatch):
  """A folder, and the loopback address that serves it."""
  monkeypatch.setenv("NODEREG_CACHE_DIR", str(tmp_path / "cache"))
  monkeypatch.setenv("no_proxy", "127.0.0.1")
  (folder := tmp_path / "served").mkdir()
  handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
  with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
    threading.Thread(target=httpd.serve_forever, args=(0.01,), daemon=True).start()
    yield folder, f"http://127.0.0.1:{httpd.server_port}/"
    httpd.shutdown()


def test_a_download_is_cached(server):
  folder, url = server
  (folder / "a.txt").write_bytes(b"graph")
  files.checked_files(None, "A/raw", url, HASHES)
  (folder / "a.txt").unlink()
  assert (files.checked_files(None, "A/raw", url, HASHES) / "a.txt").read_bytes() == b"graph"


@pytest.mark.parametrize("content", [None, b"tampered"])
def test_a_failed_download_says_what_to_fetch_and_where_to_put_it(server, content):
  folder, url = server
  if content:
    (folder / "a.txt").write_bytes(content)
  with pytest.raises(InputError, match=f"Fetch a.txt from {url} into .*cache.data.A.raw"):
    files.checked_files(None, "A/raw", url, HASHES)


def test_a_broken_archive_is_fetched_again(server, tmp_path):
  folder, url = server
  (folder / "b.zip").write_text("<html>Sign in</html>")
  with pytest.raises(InputError, match="b.zip"):
    files.unpacked_archive(None, "B", url + "b.zip", "inner")
  (tmp_path / "inner").mkdir()
  (tmp_path / "inner/x").write_text("edges")
  shutil.make_archive(folder / "b", "zip", tmp_path, "inner")
  assert (files.unpacked_archive(None, "B", url + "b.zip", "inner") / "x").read_text() == "edges"


def test_a_data_folder_may_be_nested_in_any_case_and_is_not_written(tmp_path):
  (raw := tmp_path / "Planetoid/citeseer/raw").mkdir(parents=True)
  (raw / "a.txt").write_bytes(b"graph")
  before = sorted(tmp_path.rglob("*"))
  assert files.checked_files(tmp_path, "CiteSeer/raw", "", HASHES) == raw
  with pytest.raises(InputError, match="has no Cora/raw. Fetch ind.cora.allx"):
    load_dataset("cora", tmp_path)
  assert sorted(tmp_path.rglob("*")) == before


def test_a_changed_pickle_is_not_opened(tmp_path):
  (tmp_path / "Cora/raw").mkdir(parents=True)
  (tmp_path / "Cora/raw/ind.cora.allx").write_bytes(b"not the published bytes")
  with pytest.raises(InputError, match="ind.cora.allx is not the published file"):
    load_dataset("cora", tmp_path)


def write(root, contents):
  for name, content in contents.items():
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / name).write_bytes(content)


@pytest.mark.parametrize(
  "decoy", ["CitationFull/cora/raw/cora.npz", "Cora/raw/cora.npz", "Old/Cora/raw/a.txt"]
)
def test_the_folder_with_the_published_files_is_chosen(tmp_path, decoy):
  write(tmp_path, {decoy: b"another graph", "Planetoid/Cora/raw/a.txt": b"graph"})
  assert files.checked_files(tmp_path, "Cora/raw", "", HASHES) == tmp_path / "Planetoid/Cora/raw"


def test_the_error_is_about_the_folder_nearest_to_the_dataset(tmp_path):
  def refused(message):
    with pytest.raises(InputError, match=message):
      files.checked_files(tmp_path, "Cora/raw", "", HASHES | {"b.txt": HASHES["a.txt"]})

  write(tmp_path, {"CitationFull/cora/raw/cora.npz": b"another graph"})
  refused("has no Cora/raw")
  (tmp_path / "Planetoid/Cora/raw").mkdir(parents=True)  # As PyG's failed download leaves it.
  refused("Planetoid.Cora.raw.a.txt is missing")
  write(tmp_path, {"Zoo/Cora/raw/a.txt": b"graph"})
  refused("Zoo.Cora.raw.b.txt is missing")
  write(tmp_path, {"Zoo/Cora/raw/b.txt": b"tampered"})
  refused("Zoo.Cora.raw.b.txt is not the published file")


def test_an_archives_most_complete_folder_is_chosen_then_the_first_layout(tmp_path):
  root = tmp_path / "data [1]"  # Not a pattern.

  def found():
    return files.unpacked_archive(root, "B", "", "inner", [["x", "y*"], ["z"]]).relative_to(root)

  write(root, {"B/other": b"", "inner/x": b""})
  assert found().as_posix() == "inner"
  write(root, {"pyg/b/z": b""})
  assert found().as_posix() == "pyg/b"
  write(root, {"snap/inner/x": b"", "snap/inner/y.json": b""})
  assert found().as_posix() == "snap/inner"
