import json
import subprocess
import sys
import time

from tests.processes import free_address, run_together

RUN = "nodereg_jax", "run", "--method=erm", "--runs=1", "--hidden=4"


def test_a_killed_command_resumes_to_the_same_result(tmp_path):
  command = *RUN, "--epochs=4000", "--checkpoint_seconds=0"
  killed = subprocess.Popen([sys.executable, "-m", *command, f"--out={tmp_path}/resumed"])
  while killed.poll() is None and not any(tmp_path.glob("resumed/checkpoints/*.checkpoint")):
    time.sleep(0.01)
  killed.kill()
  assert killed.wait() < 0
  run_together(*([*command, f"--out={tmp_path}/{name}"] for name in ("resumed", "whole")))
  resumed, whole = (json.loads(path.read_text()) for path in tmp_path.glob("*/results.json"))
  assert resumed["runs"] == whole["runs"] and not any(tmp_path.glob("*/checkpoints"))


def test_of_two_sharded_processes_only_the_first_writes(tmp_path, monkeypatch):
  monkeypatch.setenv("JAX_PLATFORMS", "cpu")  # Two processes cannot shard over one GPU.
  shared = "--epochs=9,10", "--shard_graph", "--checkpoint_seconds=0", "--num_processes=2"
  shared += (f"--coordinator_address={free_address()}",)
  outputs = run_together(
    *([*RUN, *shared, f"--process_id={i}", f"--out={tmp_path}/{i}"] for i in (0, 1))
  )
  assert [path.name for path in tmp_path.iterdir()] == ["0"]
  assert ["Macro-F1" in output for output in outputs] == [True, False]
  cells = json.loads((tmp_path / "0/results.json").read_text())["cells"]
  assert [(cell["device"]["count"], bool(cell["summary"])) for cell in cells] == [(2, True)] * 2
