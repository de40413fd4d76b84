import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import scipy.stats

from nodereg_jax import storage
from nodereg_jax.errors import InputError

COMMAND = [sys.executable, "-m", "nodereg_jax"]
QUICK = ["run", "--method=erm", "--runs=2", "--epochs=20", "--hidden=8"]


def test_run_prints_a_table_and_writes_the_same_results_twice(nodereg, tmp_path):
  (tmp_path / "flags").write_text("--regularizer=nodereg\n--seed=3\n")
  for out in ("a", "b"):
    done = nodereg(*QUICK, f"--flagfile={tmp_path}/flags", f"--out={tmp_path / out}")
    assert (done.returncode, done.stderr) == (0, "")
  first, second = (json.loads((tmp_path / out / "results.json").read_text()) for out in "ab")
  assert first["runs"] == second["runs"] and [run["seed"] for run in first["runs"]] == [3, 4]
  assert first["config"]["method_options"]["nodereg"].items() > {"weight": 1, "gamma": 1e-5}.items()
  f1 = [100 * run["scores"]["test"]["macro_f1"] for run in first["runs"]]
  assert f"{np.mean(f1):.1f} ± {np.std(f1, ddof=1):.1f}" in done.stdout
  assert "generated graph" in done.stdout


def test_divergence_is_reported_not_scored(nodereg, tmp_path):
  done = nodereg(*QUICK, "--regularizer=nodereg", "--learning_rate=1e30", f"--out={tmp_path}")
  assert done.returncode == 1 and "Diverged" in done.stdout
  runs = json.loads((tmp_path / "results.json").read_text())["runs"]
  assert [(run["diverged"], run["scores"]) for run in runs] == [(True, None)] * 2


@pytest.mark.parametrize(
  "arguments, message",
  [
    (["rnu"], "Choose from: fit, predict, evaluate, explain, run"),
    (["run", "--backbone=gnc"], "gcn, gat, sage, mlp"),
    (["run", "--epocs=3"], "Did you mean: epochs"),
    (["run", "cora"], "Unexpected argument"),
    (["run", f"--out={os.devnull}/x"], "Cannot write"),
  ],
)
def test_mistakes_get_a_message_and_no_traceback(nodereg, arguments, message):
  done = nodereg(*arguments)
  assert done.returncode and message in done.stderr and "Traceback" not in done.stderr


def test_help_lists_flags_without_loading_jax():
  command = [sys.executable, "-X", "importtime", *COMMAND[1:], "run", "--help"]
  done = subprocess.run(command, capture_output=True, text=True, check=True)
  assert "--imbalance_ratio" in done.stdout and "jaxlib" not in done.stderr


def test_ctrl_c_ends_cleanly_and_keeps_earlier_results(tmp_path, tmp_path_factory, monkeypatch):
  cache = tmp_path_factory.mktemp("cache")
  monkeypatch.setenv("NODEREG_CACHE_DIR", str(cache))
  (tmp_path / "results.json").write_text("earlier")
  process = subprocess.Popen(
    [*COMMAND, *QUICK, "--epochs=100000000", f"--out={tmp_path}"],
    stderr=subprocess.PIPE,
    text=True,
    preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
  )
  while process.poll() is None and not any(cache.glob("compiled/*")):
    time.sleep(0.01)
  process.send_signal(signal.SIGINT)
  try:
    assert process.communicate(timeout=30)[1] == "Interrupted.\n" and process.returncode == 130
  finally:
    process.kill()
  assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


def test_ctrl_c_is_not_lost_in_a_finaliser():
  program = """
import signal, time
from nodereg_jax.cli.main import guarded

class Finalised:
  def __del__(self):
    signal.raise_signal(signal.SIGINT)

signal.signal(signal.SIGINT, signal.default_int_handler)
guarded(lambda: Finalised() and time.sleep(20))
"""
  ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
  assert (ended.returncode, ended.stderr) == (130, "Interrupted.\n")


def test_a_failed_write_keeps_the_earlier_file(tmp_path, monkeypatch):
  def full_disk(_):
    raise OSError(28, "No space left on device")

  storage.write_json(tmp_path / "results.json", 1)
  monkeypatch.setattr(os, "fsync", full_disk)
  with pytest.raises(InputError, match="No space left"):
    storage.write_json(tmp_path / "results.json", 2)
  assert [path.read_text() for path in tmp_path.iterdir()] == ["1\n"]


def test_lists_compare_in_pairs_and_resume(nodereg, tmp_path):
  command = *QUICK, "--regularizer=nodereg", "--seed=3", "--gamma=1e-4,0.5", f"--out={tmp_path}"
  done = nodereg(*command)
  assert (done.returncode, done.stderr) == (0, "")
  first = json.loads((tmp_path / "results.json").read_text())
  a, b = ([run["scores"]["test"]["macro_f1"] for run in cell["runs"]] for cell in first["cells"])
  low, high = 100 * np.array(scipy.stats.ttest_rel(b, a).confidence_interval())
  interval = f"[{low:+.1f}, {high:+.1f}]".replace("-", "−")
  assert interval in (tmp_path / "comparison.md").read_text() and "gamma=0.5" in done.stdout
  next((tmp_path / "cells").iterdir()).unlink()
  nodereg(*command)
  second = json.loads((tmp_path / "results.json").read_text())
  assert second["comparison"] == first["comparison"]
  assert sum(cell in first["cells"] for cell in second["cells"]) == 1  # The other has new timings.
