"""Times one set-up in a process of its own. Takes a JSON request and prints a JSON answer."""

import importlib
import json
import sys
import time
from typing import Any

from experiments.benchmark.process import peak_megabytes, wait_for_turn
from experiments.benchmark.workload import load_workload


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

  def milliseconds(runs: int) -> float:
    start = time.perf_counter()
    job(runs, epochs)
    return 1000 * (time.perf_counter() - start) / (runs * epochs)

  repeats = range(1 if device == "cpu" else 2)  # A waiting GPU has lowered its clock.
  per_epoch = {runs: min(milliseconds(runs) for _ in repeats) for runs in request["timed_runs"]}
  return {
    "finished": finished,
    "device": device,
    "peak_mb": peak,
    "val_accuracy": sum(accuracies) / len(accuracies),
    "ms_by_runs": per_epoch,
  }


if __name__ == "__main__":
  print(json.dumps(measure(json.loads(sys.argv[1]))))
