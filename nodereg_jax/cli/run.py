"""Trains a method on a benchmark graph under a published protocol, and scores it.

  nodereg run --dataset=cora --method=bim --regularizer=nodereg --out=out/cora
  nodereg run --dataset=cora --method=erm,bim --regularizer=none,nodereg --gamma=1e-4,0.1

A setting that no flag gives comes from the method, or else from the protocol. Lists run every
combination and compare them; the same command with the same --out resumes after a stop.
"""

import dataclasses
import pathlib
from typing import Any

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli.flags import (
  define_path,
  define_training_flags,
  read_flags,
  read_method_options,
)
from nodereg_jax.config import Experiment, Settings


def define(values: flags.FlagValues) -> None:
  define_training_flags(Experiment, values, lists=True)
  define_path("out", "The folder for results.json. Default: a new one in out/.", values)


def main(values: flags.FlagValues) -> int:
  given = read_flags(Experiment, values) | read_flags(Settings, values)
  axes = {name: value if isinstance(value, list) else [value] for name, value in given.items()}
  axes |= {name: text.split(",") for name, text in read_method_options(values).items()}
  if values.scenario == "noise":
    axes.setdefault("regularizer", ["none", "nodereg"])
  from nodereg_jax.scenarios.grid import expand

  points = expand(axes)
  with storage.output_folder(values.out) as folder:
    finished = _run_grid(points, folder) if points[1:] else _run_one(points[0].config, folder)
  print(f"Wrote {folder / 'results.json'}")
  return 0 if finished else 1


def _run_one(config: Experiment, folder: pathlib.Path) -> bool:
  from nodereg_jax.report import terminal
  from nodereg_jax.scenarios import run_experiment

  with terminal.progress_bar("Training") as progress:
    results = run_experiment(config, progress=progress)
  try:
    storage.write_json(folder / "results.json", results)
  finally:  # A full disk must not cost the scores, nor a closed pipe the file.
    terminal.print_results(results)
  return bool(results["summary"])


def _run_grid(points: list[Any], folder: pathlib.Path) -> bool:
  from nodereg_jax.report import comparison, tables, terminal
  from nodereg_jax.scenarios.cells import Cells
  from nodereg_jax.scenarios.experiment import RESULTS_FORMAT

  store, cells = Cells(folder / "cells"), []
  for point in points:  # A missing dataset ends the command now, not hours in.
    store.saved(point.config)
  for index, point in enumerate(points):
    with terminal.progress_bar(f"Experiment {index + 1} of {len(points)}") as progress:
      cells.append(store.results(point.config, progress))
  entries = comparison.compare(points, cells)
  try:
    figures = [dataclasses.asdict(entry) for entry in entries]
    results = {"format_version": RESULTS_FORMAT, "cells": cells, "comparison": figures}
    storage.write_json(folder / "results.json", results)
    tables.write(folder / "comparison", comparison.CAPTION, entries)
  finally:
    terminal.print_entries(entries)
    print(comparison.CAPTION)
  return any(cell["summary"] for cell in cells)
