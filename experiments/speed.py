"""Times the same training in nodereg_jax and in PyTorch, each set-up in a fresh process.

  python -m experiments.speed --datasets=cora,pubmed --backbone=gcn --data_dir=DIR

PyTorch's set-ups:
  pyg        Stock PyG layers, an edge list, dense features.
  csr        By hand: CSR products with kept transposes, sparse features, cheap dropout, fused Adam.
  rewritten  csr with our algebra: a stored ÂX, and one first layer for training and evaluation.
  compiled   rewritten under torch.compile.
  threads    rewritten with the runs side by side on threads (CPU).
  captured, compiled_captured   As a replayed CUDA graph (GPU).

For CaNet, `pyg` already stacks the experts, aggregates once with CSR and validates on the labelled
copies alone; `csr` and `rewritten` are one and the same.
"""

import importlib.util
import tempfile
import time
from collections.abc import Sequence
from typing import Any

from absl import app, flags

from experiments.benchmark.process import answer, ask, start, warmed_up
from nodereg_jax import storage
from nodereg_jax.cli.main import guarded
from nodereg_jax.data import DATASETS
from nodereg_jax.errors import InputError, check_name
from nodereg_jax.report import terminal

_OURS = "nodereg_jax"
_EVERYWHERE = (_OURS, "pyg", "csr", "rewritten", "compiled")
_ON_CPU, _ON_GPU = ("threads",), ("captured", "compiled_captured")

_DATASETS = flags.DEFINE_list("datasets", "cora,pubmed,computers,arxiv", "The graphs.")
_BACKBONE = flags.DEFINE_enum(
  "backbone", "gcn", ["gcn", "gat", "canet"], "The network; canet is under shift."
)
_SETUPS = flags.DEFINE_list("setups", None, "Default: all that suit the device.")
_RUNS = flags.DEFINE_integer("runs", 5, "Runs per command.", lower_bound=1)
_OTHER_RUNS = flags.DEFINE_list(
  "other_runs", "1", "Further numbers of runs to time nodereg_jax at."
)
_EPOCHS = flags.DEFINE_integer(
  "epochs", None, "Default: 200, on arXiv 30; with --together, five times that.", lower_bound=1
)
_TOGETHER = flags.DEFINE_bool(
  "together", False, "Warm all set-ups up at once, then time only their epochs, in turns."
)
_DATA_DIR = flags.DEFINE_string("data_dir", None, "Read datasets from here; default: download.")
_OUT = flags.DEFINE_string("out", None, "The folder for speed.json. Default: a new one in out/.")


def main(_: Sequence[str]) -> None:
  for dataset in _DATASETS.value:
    check_name("dataset", dataset, DATASETS)
  for setup in _SETUPS.value or ():
    check_name("set-up", setup, _EVERYWHERE + _ON_CPU + _ON_GPU)
  if _SETUPS.value != [_OURS] and not importlib.util.find_spec("torch_geometric"):
    raise InputError("The comparison needs PyTorch and PyG: pip install '.[torch]'.")
  with storage.output_folder(_OUT.value) as folder:
    results = _compare_together() if _TOGETHER.value else {}
    for dataset in _DATASETS.value:
      rows = results[dataset] = results.get(dataset) or _compare(dataset)
      storage.write_json(folder / "speed.json", {"backbone": _BACKBONE.value, "datasets": results})
      _print(dataset, rows)


def _compare(dataset: str) -> dict[str, dict[str, Any]]:
  first, *others = _SETUPS.value or _EVERYWHERE
  rows = {first: _time(dataset, first)}
  if "error" in rows[first]:
    raise InputError(rows[first]["error"])
  if not _SETUPS.value:
    others += _ON_CPU if rows[first]["device"] == "cpu" else _ON_GPU
  return rows | {setup: _time(dataset, setup) for setup in others}


def _compare_together() -> dict[str, dict[str, dict[str, Any]]]:
  setups = _SETUPS.value or _EVERYWHERE + _ON_GPU
  requests = [_request(dataset, setup) for dataset in _DATASETS.value for setup in setups]
  results: dict[str, dict[str, dict[str, Any]]] = {dataset: {} for dataset in _DATASETS.value}
  with tempfile.TemporaryDirectory() as cache:
    workers = [start("worker", own | {"runs": own["timed_runs"][0]}, cache) for own in requests]
    for own, worker, said in zip(requests, workers, list(map(warmed_up, workers)), strict=True):
      found = answer(worker, said)
      results[own["dataset"]][own["setup"]] = _row(own, found, found)
  return results


def _request(dataset: str, setup: str) -> dict[str, Any]:
  # Runs that merely follow each other cost the same each, so one is enough to time.
  runs = _RUNS.value if setup in (_OURS, "threads") else 1
  # Enough to outweigh the start of a run, which on a GPU takes more of them.
  epochs = (30 if dataset == "arxiv" else 200) * (5 if _TOGETHER.value else 1)
  return {
    "timed_runs": [runs, *(map(int, _OTHER_RUNS.value) if setup == _OURS else ())],
    "dataset": dataset,
    "setup": setup,
    "backbone": _BACKBONE.value,
    "runs": _RUNS.value,
    "epochs": _EPOCHS.value or epochs,
    "data_dir": _DATA_DIR.value,
  }


def _time(dataset: str, setup: str) -> dict[str, Any]:
  """One command with an empty compilation cache, and, if it compiles, one with that cache."""
  request, compiles = _request(dataset, setup), setup == _OURS or "compiled" in setup
  with tempfile.TemporaryDirectory() as cache:
    cold = _command(request | ({"timed_runs": []} if compiles else {}), cache)
    warm = _command(request, cache) if compiles else cold
  return _row(request, cold, warm)


def _row(request: dict[str, Any], cold: dict[str, Any], warm: dict[str, Any]) -> dict[str, Any]:
  if "error" in cold or "error" in warm:
    return {"error": cold.get("error") or warm["error"]}
  return {
    "device": warm["device"],
    "runs": request["runs"],
    "epochs": request["epochs"],
    "ms_per_epoch": warm["ms_by_runs"][str(request["timed_runs"][0])],
    "ms_by_runs": warm["ms_by_runs"],
    "start_ms_by_runs": warm["start_ms_by_runs"],
    "cold_seconds": cold.get("seconds"),
    "cached_seconds": warm.get("seconds"),
    "peak_mb": cold["peak_mb"],
    "cached_peak_mb": warm["peak_mb"],
    "val_accuracy": None if request["dataset"] == "arxiv" else warm["val_accuracy"],
  }


def _command(request: dict[str, Any], cache: str) -> dict[str, Any]:
  started = time.time()
  found = ask("worker", request, cache)
  return found if "error" in found else found | {"seconds": found["finished"] - started}


def _print(dataset: str, rows: dict[str, dict[str, Any]]) -> None:
  out = terminal.console()
  timed = {setup: row for setup, row in rows.items() if "error" not in row}
  first = next(iter(timed.values()))
  out.print(
    f"{_BACKBONE.value} + NodeReg on {dataset}, {first['device']}, "
    f"{first['runs']} runs of {first['epochs']} epochs"
  )
  table = terminal.table("Set-up", "ms/epoch", "Cold s", "Cached s", "Peak MB", "Val. %")
  for setup, row in timed.items():
    table.add_row(
      setup,
      f"{row['ms_per_epoch']:.3g}" if row["ms_per_epoch"] < 100 else f"{row['ms_per_epoch']:.0f}",
      *(f"{row[key]:.1f}" if row[key] else "-" for key in ("cold_seconds", "cached_seconds")),
      f"{row['peak_mb']:.0f}",
      "-" if row["val_accuracy"] is None else f"{100 * row['val_accuracy']:.1f}",
    )
  out.print(table)
  for setup in rows.keys() - timed.keys():
    out.print(f"{setup} failed: {rows[setup]['error']}")
  if ours := timed.pop(_OURS, None):
    by_runs = ", ".join(f"{ms:.3g} at {runs}" for runs, ms in ours["ms_by_runs"].items())
    out.print(f"{_OURS}, ms per epoch and run by number of runs: {by_runs}")
    if timed:
      fastest = min(timed, key=lambda setup: timed[setup]["ms_per_epoch"])
      ratio = timed[fastest]["ms_per_epoch"] / ours["ms_per_epoch"]
      out.print(f"{ratio:.1f}× the speed of PyTorch's fastest set-up, {fastest}\n")


if __name__ == "__main__":
  guarded(lambda: app.run(main))
