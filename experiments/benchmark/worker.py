"""Times one set-up in a process of its own. Takes a JSON request and prints a JSON answer."""

import importlib
import json
import sys
import time
from typing import Any

from experiments.benchmark.process import peak_megabytes, wait_for_turn
from experiments.benchmark.workload import load_workload

_START_EPOCHS = 3  # Those that precede the capture of a CUDA graph.


def measure(request: dict[str, Any]) -> dict[str, Any]:
  setup, epochs = request["setup"], request["epochs"]
  work = load_workload(request["dataset"], request["backbone"], request["data_dir"])
  framework = "in_jax" if setup == "nodereg_jax" else "in_torch"
  module = importlib.import_module(f"experiments.benchmark.{framework}")
  job = module.make_job(work, setup)
  accuracies = job(request["runs"], epochs)
  finished = time.time()
  device, device_bytes = module.device()
  peak = device_bytes / 2**20 or peak_megabytes()

  for runs in request["timed_runs"] if setup == "nodereg_jax" else ():
    job(runs, 1)  # On an accelerator another number of runs compiles again.
  wait_for_turn()

  def ms_per_run(runs: int, epochs: int) -> float:
    times = []
    for _ in range(1 if device == "cpu" else 2):  # A waiting GPU has lowered its clock.
      start = time.perf_counter()
      job(runs, epochs)
      times.append(time.perf_counter() - start)
    return 1000 * min(times) / runs

  per_epoch = {runs: ms_per_run(runs, epochs) / epochs for runs in request["timed_runs"]}
  # On a GPU, laying the graph out or capturing an epoch can take as long as many epochs.
  starts = {runs: ms_per_run(runs, _START_EPOCHS) for runs in per_epoch if device != "cpu"}
  return {
    "finished": finished,
    "device": device,
    "peak_mb": peak,
    "val_accuracy": sum(accuracies) / len(accuracies),
    "ms_by_runs": per_epoch,
    "start_ms_by_runs": starts,
  }


if __name__ == "__main__":
  print(json.dumps(measure(json.loads(sys.argv[1]))))
