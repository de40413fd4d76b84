"""Scores the model that `nodereg fit` saved on your own test labels.

  nodereg evaluate --model=result --nodes=nodes.csv --edges=edges.csv --labels=test.csv

Without --labels, the labels are those of the node table. With a split column, only the test part
is scored. Labels that the model was trained on are never scored.
"""

import functools
import pathlib

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli import flags as cli
from nodereg_jax.cli.fit import read_table_flags
from nodereg_jax.cli.imports import without_collection
from nodereg_jax.cli.predict import define_model_flags
from nodereg_jax.config import Reading


def define(values: flags.FlagValues) -> None:
  define_model_flags(values)
  cli.define_path("labels", "A table of ids and labels, if those are in no node table.", values)
  cli.define_flags(Reading, values, skip=set(vars(Reading())) - {"label", "split", "unlabelled"})
  cli.define_path("out", "A .json file to write the scores to.", values)


def main(values: flags.FlagValues) -> int:
  cli.require(values, "model")
  (nodes, edges), reading = read_table_flags(values), cli.read_flags(Reading, values)
  labels, out = values.labels or None, values.out and pathlib.Path(values.out).expanduser()
  with without_collection():
    from nodereg_jax.classifier import evaluate, saving
    from nodereg_jax.cli import outputs
    from nodereg_jax.report import fit_summary, terminal

  if out:
    outputs.check_json(out, [*nodes, *edges, *filter(None, [labels])])
  model = saving.load(values.model)
  with terminal.progress_bar("Predicting") as progress:
    text_progress = functools.partial(progress, title="Embedding text")
    result = evaluate(
      model, nodes or None, edges or None, labels, text_progress=text_progress, **reading
    )
  warnings = list(result.warnings)
  if out:
    warnings += storage.write_atomically({out: storage.json_bytes(result.summary)})
  fit_summary.print_scores("Test labels, %", result.test)
  terminal.print_warnings(warnings)
  terminal.console().print(result.headline + (f" Wrote {out}" if out else ""))
  return 0
