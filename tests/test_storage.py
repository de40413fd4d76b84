import contextlib
import os
import pathlib
import time

import pytest

from nodereg_jax import storage
from nodereg_jax.errors import InputError

FIRST, SECOND = "a" * 64, "b" * 64


def contents(folder):
  return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture
def held(tmp_path, monkeypatch):
  """A file that cannot be replaced, like one that Excel has open on Windows."""
  path, replace = tmp_path / "predictions.csv", pathlib.Path.replace
  path.write_bytes(b"old")

  def refuse(source, target):
    if target == path:
      raise PermissionError(13, "Access is denied")
    return replace(source, target)

  monkeypatch.setattr(pathlib.Path, "replace", refuse)
  return path


def test_a_held_file_is_kept_under_another_name_and_the_rest_go_in_place(held, tmp_path):
  (warning,) = storage.write_atomically({held: b"new", tmp_path / "model": b"model"})
  assert str(held) in warning and str(tmp_path / "predictions.new.csv") in warning
  storage.write_atomically({held: b"newer"})
  assert contents(tmp_path) == {
    "predictions.csv": b"old",
    "predictions.new.csv": b"new",
    "predictions.new2.csv": b"newer",
    "model": b"model",
  }


def test_the_other_writers_do_not_pass_over_a_held_file(held, tmp_path, caplog):
  with pytest.raises(InputError, match="Access is denied"):
    storage.write_or_fail(held, b"new")
  assert contents(tmp_path) == {"predictions.csv": b"old"}
  storage.write_json(held, 1)
  assert "predictions.new.csv" in caplog.text


def test_nothing_is_replaced_until_all_are_complete(tmp_path):
  assert storage.write_atomically({tmp_path / "first": b"old"}) == []
  with pytest.raises(InputError, match="second"):
    storage.write_atomically({tmp_path / "first": b"new", tmp_path / "first/second": b""})
  assert contents(tmp_path) == {"first": b"old"}


def test_a_command_finishes_after_another_removed_their_empty_folder(tmp_path):
  with contextlib.ExitStack() as interrupted:
    interrupted.enter_context(storage.output_folder(tmp_path / "new/out"))
    with storage.output_folder(tmp_path / "new/out") as folder:
      interrupted.close()
      assert not any(tmp_path.iterdir())
      storage.write_atomically({folder / "result": b"done"})
  assert contents(folder) == {"result": b"done"}


def test_a_folder_that_goes_just_after_it_was_made_is_made_again(tmp_path, monkeypatch):
  monkeypatch.setattr(pathlib.Path, "mkdir", lambda *_, **__: monkeypatch.undo())
  storage.write_atomically({tmp_path / "out/result": b"done"})
  assert contents(tmp_path / "out") == {"result": b"done"}


def test_success_leaves_the_snapshots_of_another_command(tmp_path):
  folder = tmp_path / "checkpoints"
  with storage.Checkpoints(folder) as slow:
    slow.write(FIRST, b"slow")
    with storage.Checkpoints(folder) as quick:
      quick.write(SECOND, b"quick")
    assert (slow.read(FIRST), slow.read(SECOND)) == (b"slow", b"")
  assert not folder.exists()


def test_success_removes_own_halves_and_abandoned_snapshots(tmp_path):
  killed = storage.Checkpoints(tmp_path)
  killed.write(FIRST, b"state")
  killed.write(SECOND, b"state")
  half, abandoned = sorted(tmp_path.iterdir())
  half.rename(half.with_name(f".{half.name}.1234.tmp"))
  (tmp_path / "mine").touch()
  for path in (abandoned, tmp_path / "mine"):
    os.utime(path, (0, time.time() - 8 * 24 * 3600))
  with storage.Checkpoints(tmp_path) as resumed:
    assert resumed.read(FIRST) == b""
  assert list(contents(tmp_path)) == ["mine"]
