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
