"""Time and memory of `fit` and `predict` on generated graphs of extreme shapes.

  python -m experiments.fit_costs --shapes=tiny,dense
  python -m experiments.fit_costs --shapes=products --interface=python --method=erm --nocached

Each is a fresh process: first with no compiled programs, then with those of the first.
"""

import os
import pathlib
import subprocess
import sys
import tempfile
import time
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from absl import flags

from experiments import runner
from experiments.benchmark.graphs import SHAPES, generate
from experiments.benchmark.process import ask, peak_megabytes
from nodereg_jax.errors import InputError, check_name
from nodereg_jax.report import terminal
from nodereg_jax.report.tables import Entry

_SHAPES = flags.DEFINE_list("shapes", list(SHAPES)[:-1], f"Among {', '.join(SHAPES)}.")
_INTERFACE = flags.DEFINE_enum(
  "interface", "command", ["command", "python"], "CSV files or arrays."
)
_METHOD = flags.DEFINE_string("method", "auto", "For fit.")
_TIME_LIMIT = flags.DEFINE_float("time_limit", None, "For fit.")
_CACHED = flags.DEFINE_bool("cached", True, "Also time a second process.")
_DIGITS = {"accuracy": 3, "fit": 1, "predict": 1, "read": 1}


def main() -> None:
  entries = []
  config = {"method": _METHOD.value} | (
    {"time_limit": _TIME_LIMIT.value} if _TIME_LIMIT.value else {}
  )
  for shape in _SHAPES.value:
    check_name("shape", shape, SHAPES)
  for shape in _SHAPES.value:
    with tempfile.TemporaryDirectory() as folder:
      for state in ("cold", "cached")[: 1 + _CACHED.value]:
        if _INTERFACE.value == "python":
          found = ask("fit_worker", {"shape": shape, "config": config}, folder)
        else:
          found = _commands(shape, config, pathlib.Path(folder))
        if "error" in found:
          raise InputError(found["error"])
        terminal.print_warnings(found.pop("warnings", ()))
        entries += [
          Entry(state, shape, name, value, digits=_DIGITS.get(name, 0))
          for name, value in found.items()
        ]
    runner.save("fit_costs", "", entries)
  runner.publish("fit_costs", "Seconds, and peak memory in MB.", entries)


def _commands(shape: str, config: dict[str, Any], folder: pathlib.Path) -> dict[str, Any]:
  if not (folder / "nodes.csv").exists():
    _write_tables(shape, folder)

  def command(*arguments: str) -> tuple[float, float]:
    tables = f"--nodes={folder}/nodes.csv", f"--edges={folder}/edges.csv"
    environment, start = (
      os.environ | {"JAX_COMPILATION_CACHE_DIR": str(folder)},
      time.perf_counter(),
    )
    process = subprocess.Popen(
      [sys.executable, "-m", "nodereg_jax", *arguments, *tables],
      env=environment,
      stdout=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
      raise InputError(f"{arguments[0]} failed on {shape}.")
    return time.perf_counter() - start, peak_megabytes(usage)

  seconds, peak = command("fit", f"--out={folder}/fit", *(f"--{k}={v}" for k, v in config.items()))
  predicting, _ = command("predict", f"--model={folder}/fit", f"--out={folder}/predictions.csv")
  reading = ask("read_worker", {"folder": str(folder)}, str(folder))
  return {"fit": seconds, "peak_mb": peak, "predict": predicting} | reading


def _write_tables(shape: str, folder: pathlib.Path) -> None:
  graph = generate(SHAPES[shape])
  features = (
    sp.csr_array(graph.features).astype(np.int8).toarray()
    if sp.issparse(graph.features)
    else np.round(graph.features, 3)
  )
  nodes = pd.DataFrame(features).add_prefix("x")
  nodes.insert(0, "label", np.where(graph.known < 0, "", np.char.add("c", graph.known.astype(str))))
  nodes.to_csv(folder / "nodes.csv", index_label="id")
  pd.DataFrame(graph.edges.T, columns=["source", "target"]).to_csv(
    folder / "edges.csv", index=False
  )


if __name__ == "__main__":
  runner.launch(main)
