"""Learns from the labelled nodes of your graph, and classifies them all.

  nodereg fit --nodes=nodes.csv --edges=edges.csv --label=topic --out=result

Writes predictions.csv, suspect_labels.csv, report.html, summary.json and the model into --out. A
blank label means unlabelled. The training flags are rarely needed: what they leave unset is chosen
for you. After a kill, the same command with the same --out resumes.
"""

import functools

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli import flags as cli
from nodereg_jax.cli import launch
from nodereg_jax.config import Fitting, Reading


def define(values: flags.FlagValues) -> None:
  define_table_flags(values)
  cli.define_flags(Reading, values)
  cli.define_training_flags(Fitting, values)
  cli.define_path("out", "The folder to write into. Default: a new one in out/.", values)


def define_table_flags(values: flags.FlagValues) -> None:
  cli.define_path("nodes", "The node table: CSV or TSV (also .gz), .parquet or .xlsx.", values)
  cli.define_path("edges", "The edge table, in any of those formats.", values)
  flags.DEFINE_bool("embeddings", False, "Also write each node's embedding.", values, "nodereg")


def main(values: flags.FlagValues) -> int:
  cli.require(values, "nodes", "edges")
  config, reading = cli.read_training_flags(Fitting, values), cli.read_flags(Reading, values)
  is_first = launch.join(values)
  from nodereg_jax.classifier import fit, saving
  from nodereg_jax.report import page, spreadsheet, terminal

  run = functools.partial(fit, values.nodes, values.edges, config=config, **reading)
  if not is_first:
    run()
    return 0
  writers = {
    "predictions.csv": lambda result: spreadsheet.predictions_csv(result.predictions),
    "suspect_labels.csv": lambda result: spreadsheet.suspects_csv(result.suspects),
    "report.html": lambda result: page.report_html(result.summary).encode(),
    "summary.json": lambda result: storage.json_bytes(result.summary),
    saving.MODEL_FILE: lambda result: saving.to_bytes(result.model),
  }
  if values.embeddings:
    writers["embeddings.csv"] = lambda result: spreadsheet.embeddings_csv(result.predictions)
  with launch.workspace(values) as (folder, checkpoints):
    storage.check_outputs([folder / name for name in writers], [values.nodes, values.edges])
    with terminal.progress_bar("Fitting") as progress:
      result = run(progress=progress, checkpoints=checkpoints)
    storage.write_atomically({folder / name: write(result) for name, write in writers.items()})
  terminal.print_fit(result.summary)
  if not values.embeddings and (folder / "embeddings.csv").exists():
    terminal.print_warnings([f"{folder / 'embeddings.csv'} is not from this model."])
  print(f"Wrote {', '.join(writers)} into {folder}")
  return 0
