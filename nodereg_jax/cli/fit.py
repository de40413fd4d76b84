"""Learns from the labelled nodes of your graph, and classifies them all.

  nodereg fit --nodes=nodes.csv --edges=edges.csv --label=topic --out=result
  nodereg fit --edges=payments.csv --labels=known_fraud.csv --out=result
  nodereg fit --graph=network.graphml --label=faction --out=result

Writes predictions.csv, suspect_labels.csv, report.html, summary.json and the model into --out. A
blank label means unlabelled. The training flags are rarely needed: what they leave unset is chosen
for you. After a kill, the same command with the same --out resumes.
"""

import functools

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli import flags as cli
from nodereg_jax.cli import launch
from nodereg_jax.cli.imports import without_collection
from nodereg_jax.config import Fitting, Reading
from nodereg_jax.errors import InputError


def define(values: flags.FlagValues) -> None:
  define_table_flags(values)
  cli.define_path("labels", "A table of ids and labels, if those are in no node table.", values)
  cli.define_flags(Reading, values)
  cli.define_training_flags(Fitting, values)
  cli.define_path("out", "The folder to write into. Default: a new one in out/.", values)


def define_table_flags(values: flags.FlagValues) -> None:
  formats = "CSV or TSV (also .gz), .parquet, .xlsx or .json"
  cli.define_path("nodes", f"The node tables, separated by commas: {formats}.", values)
  cli.define_path("edges", "The edge tables, separated by commas, in those formats.", values)
  cli.define_path("graph", "A whole graph in one file: .graphml, .gml, .gexf or .json.", values)
  flags.DEFINE_bool("embeddings", False, "Also write each node's embedding.", values, "nodereg")


def read_table_flags(values: flags.FlagValues) -> tuple[list[str], list[str]]:
  """The paths of the node tables and of the edge tables. A whole graph is among both."""
  graph = [values.graph] if values.graph else []
  nodes, edges = graph + cli.paths(values.nodes), graph + cli.paths(values.edges)
  if not nodes and not edges:
    raise InputError("This command needs --nodes, --edges or --graph.")
  return nodes, edges


def main(values: flags.FlagValues) -> int:
  (nodes, edges), labels = read_table_flags(values), values.labels or None
  config, reading = cli.read_training_flags(Fitting, values), cli.read_flags(Reading, values)
  is_first = launch.join(values)
  with without_collection():
    from nodereg_jax.classifier import fit, saving
    from nodereg_jax.report import page, spreadsheet, terminal

  run = functools.partial(fit, nodes or None, edges or None, labels, config=config, **reading)
  if not is_first:
    run()
    return 0
  csv = functools.partial(spreadsheet.table_bytes, format="csv")
  writers = {
    "predictions.csv": lambda result: csv(result.predictions.to_frame()),
    "suspect_labels.csv": lambda result: csv(result.suspects),
    "report.html": lambda result: page.report_html(result.summary).encode(),
    "summary.json": lambda result: storage.json_bytes(result.summary),
    saving.MODEL_FILE: lambda result: saving.to_bytes(result.model),
  }
  if values.embeddings:
    writers["embeddings.csv"] = lambda result: csv(spreadsheet.embeddings_frame(result.predictions))
  with launch.workspace(values) as (folder, checkpoints):
    storage.check_outputs(
      [folder / name for name in writers], [*nodes, *edges, *filter(None, [labels])]
    )
    with terminal.progress_bar("Fitting") as progress:
      text_progress = functools.partial(progress, title="Embedding text")
      result = run(progress=progress, text_progress=text_progress, checkpoints=checkpoints)
    storage.write_atomically({folder / name: write(result) for name, write in writers.items()})
  terminal.print_fit(result.summary)
  if not values.embeddings and (folder / "embeddings.csv").exists():
    terminal.print_warnings([f"{folder / 'embeddings.csv'} is not from this model."])
  print(f"Wrote {', '.join(writers)} into {folder}")
  return 0
