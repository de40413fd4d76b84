"""Trains a method on a benchmark graph under a published protocol, and scores it.

  nodereg run --dataset=cora --method=bim --regularizer=nodereg --out=out/cora

A setting that no flag gives comes from the method, or else from the protocol.
"""

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli.flags import define_path, define_training_flags, read_training_flags
from nodereg_jax.config import Experiment


def define(values: flags.FlagValues) -> None:
  define_training_flags(Experiment, values)
  define_path("out", "The folder for results.json. Default: a new one in out/.", values)


def main(values: flags.FlagValues) -> int:
  config = read_training_flags(Experiment, values)
  from nodereg_jax.report import terminal
  from nodereg_jax.scenarios import run_experiment

  with storage.output_folder(values.out) as folder:
    with terminal.progress_bar("Training") as progress:
      results = run_experiment(config, progress=progress)
    try:
      storage.write_json(folder / "results.json", results)
    finally:  # A full disk must not cost the scores, nor a closed pipe the file.
      terminal.print_results(results)
  print(f"Wrote {folder / 'results.json'}")
  return 0 if results["summary"] else 1
