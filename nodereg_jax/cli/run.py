"""Trains a method on a benchmark graph under a published protocol, and scores it.

  nodereg run --dataset=cora --method=bim --regularizer=nodereg --out=out/cora
  nodereg run --dataset=cora --method=erm,bim --regularizer=none,nodereg --gamma=1e-4,0.1

A setting that no flag gives comes from the method, or else from the protocol. Lists run every
combination and compare them. After a stop, the same command with the same --out resumes.
"""

import dataclasses
import pathlib
from typing import Any

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli import launch
from nodereg_jax.cli.flags import (
  define_path,
  define_training_flags,
  read_flags,
  read_method_options,
)
from nodereg_jax.cli.imports import without_collection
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
  is_first = launch.join(values)
  with without_collection():
    from nodereg_jax.scenarios.grid import expand

  points = expand(axes)
  if not is_first:
    _follow(points)
    return 0
  with launch.workspace(values) as (folder, checkpoints):
    if points[1:]:
      finished = _run_grid(points, folder, checkpoints.seconds)
    else:
      finished = _run_one(points[0].config, folder, checkpoints)
  print(f"Wrote {folder / 'results.json'}")
  return 0 if finished else 1


def _follow(points: list[Any]) -> None:
  """What every process but the first does."""
  from nodereg_jax.scenarios import run_experiment
  from nodereg_jax.scenarios.cells import Cells

  if points[1:]:
    store = Cells(pathlib.Path())  # The first process reads and writes for it.
    for point in points:
      store.results(point.config)
  else:
    run_experiment(points[0].config)


def _run_one(config: Experiment, folder: pathlib.Path, checkpoints: storage.Checkpoints) -> bool:
  from nodereg_jax.report import terminal
  from nodereg_jax.scenarios import run_experiment

  with terminal.progress_bar("Training") as progress:
    results = run_experiment(config, progress=progress, checkpoints=checkpoints)
  try:
    storage.write_json(folder / "results.json", results)
  finally:  # A full disk must not cost the scores, nor a closed pipe the file.
    terminal.print_results(results)
  return bool(results["summary"])


def _run_grid(points: list[Any], folder: pathlib.Path, checkpoint_seconds: float) -> bool:
  from nodereg_jax.report import comparison, tables, terminal
  from nodereg_jax.scenarios.cells import Cells
  from nodereg_jax.scenarios.experiment import RESULTS_FORMAT

  store, cells = Cells(folder / "cells", checkpoint_seconds), []
  for point in points:  # A missing dataset ends the command now, not hours in.
    store.dataset(point.config.dataset, point.config.data_dir)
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
