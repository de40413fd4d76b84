"""Trains a method on a benchmark graph under a published protocol, and scores it.

  nodereg run --dataset=cora --method=bim --regularizer=nodereg --out=out/cora

A setting that no flag gives comes from the method, or else from the protocol.
"""

from typing import Any

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli.flags import define_flags, read_flags
from nodereg_jax.config import Experiment, Settings
from nodereg_jax.errors import InputError


def define(values: flags.FlagValues) -> None:
  define_flags(Experiment, values)
  define_flags(Settings, values, unset=True)
  where: dict[str, Any] = {"flag_values": values, "module_name": "nodereg"}
  flags.DEFINE_multi_string(
    "method_option", [], "A method's hyperparameter, such as bim.confidence=0.6.", **where
  )
  flags.DEFINE_string(
    "out", None, "The folder for results.json. Default: a new one in out/.", **where
  )


def main(values: flags.FlagValues) -> int:
  config = Experiment(
    **read_flags(Experiment, values),
    settings=read_flags(Settings, values),
    method_options=dict(map(_name_and_value, values.method_option)),
  )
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


def _name_and_value(option: str) -> tuple[str, str]:
  name, equals, value = option.partition("=")
  if not equals:
    raise InputError(f"--method_option takes method.name=value, not {option!r}.")
  return name, value
