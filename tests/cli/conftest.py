import subprocess
import sys

import pytest


@pytest.fixture(autouse=True)
def private_cache(tmp_path_factory, monkeypatch):
  monkeypatch.setenv("NODEREG_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "cache"))
  monkeypatch.delenv("XLA_FLAGS")
  monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # Saves a second in each command.


@pytest.fixture
def nodereg():
  def run(*arguments):
    command = [sys.executable, "-m", "nodereg_jax", *arguments]
    return subprocess.run(command, capture_output=True, text=True)

  return run
