"""Learns from the labelled nodes of your graph, and classifies them all.

  nodereg fit --nodes=nodes.csv --edges=edges.csv --label=topic --out=result
  nodereg fit --edges=payments.csv --labels=known.csv --positive=fraud --precision=0.9 --out=result
  nodereg fit --graph=network.graphml --label=faction --out=result

Writes the predictions, a report, the nodes to label next and the model into --out. A blank label
means unlabelled. The training flags are rarely needed: what they leave unset is chosen for you.
After a kill, the same command with the same --out resumes.
"""

import dataclasses
import functools

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli import flags as cli
from nodereg_jax.cli import launch
from nodereg_jax.cli.imports import without_collection
from nodereg_jax.config import FORMATS, Decisions, Fitting, Reading
from nodereg_jax.errors import InputError

TABLES = ("predictions", "shortlist", "label_next", "held_out", "suspect_labels", "embeddings")


def define(values: flags.FlagValues) -> None:
  define_table_flags(values)
  cli.define_path("labels", "A table of ids and labels, if those are in no node table.", values)
  cli.define_flags(Reading, values)
  define_output_flags(values, "csv", "Of the tables that are written.")
  description = "How many nodes to recommend for labelling."
  flags.DEFINE_integer("label_next", 50, description, 0, flag_values=values, module_name="nodereg")
  cli.define_training_flags(Fitting, values)
  cli.define_path("out", "The folder to write into. Default: a new one in out/.", values)


def define_table_flags(values: flags.FlagValues) -> None:
  formats = "CSV or TSV (also .gz), .parquet, .xlsx or .json"
  cli.define_path("nodes", f"The node tables, separated by commas: {formats}.", values)
  cli.define_path("edges", "The edge tables, separated by commas, in those formats.", values)
  cli.define_path("graph", "A whole graph in one file: .graphml, .gml, .gexf or .json.", values)


def define_output_flags(values: flags.FlagValues, format: str | None, description: str) -> None:
  cli.define_flags(Decisions, values)
  flags.DEFINE_enum("format", format, FORMATS, description, values, "nodereg")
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
  decisions = dataclasses.asdict(Decisions(**cli.read_flags(Decisions, values)))
  is_first = launch.join(values)
  with without_collection():
    from nodereg_jax.classifier import fit, saving
    from nodereg_jax.cli import outputs
    from nodereg_jax.report import fit_summary, page, spreadsheet, terminal

  run = functools.partial(
    fit, nodes or None, edges or None, labels, config=config, **reading, **decisions
  )
  if not is_first:
    run()
    return 0
  with launch.workspace(values) as (folder, checkpoints):
    path = lambda name: folder / f"{name}.{values.format}"
    names = ["report.html", "summary.json", saving.MODEL_FILE]
    asked = [name for name in TABLES if name != "embeddings" or values.embeddings]
    storage.check_outputs(
      [*map(path, asked), *(folder / name for name in names)],
      [*nodes, *edges, *filter(None, [labels])],
    )
    with terminal.progress_bar("Fitting") as progress:
      text_progress = functools.partial(progress, title="Embedding text")
      result = run(progress=progress, text_progress=text_progress, checkpoints=checkpoints)
    has_sets = result.model.held_out is not None
    tables = {
      "predictions": result.predictions.to_frame(values.coverage if has_sets else None),
      "shortlist": result.shortlist and result.shortlist.nodes,
      "label_next": result.label_next(values.label_next),
      "held_out": result.held_out,
      "suspect_labels": result.suspects,
      "embeddings": spreadsheet.embeddings_frame(result.predictions) if values.embeddings else None,
    }
    frames = {path(name): frame for name, frame in tables.items() if frame is not None}
    others = {
      folder / "report.html": page.report_html(result.summary, values.format).encode(),
      folder / "summary.json": storage.json_bytes(result.summary),
      folder / saving.MODEL_FILE: saving.to_bytes(result.model),
    }
    warnings = outputs.write(frames, values.format, others)
  fit_summary.print_fit(result.summary, result.shortlist.sentence() if result.shortlist else None)
  earlier = (folder / f"{name}.{format}" for name in TABLES for format in FORMATS)
  if stale := [own.name for own in earlier if own not in frames and own.exists()]:
    warnings.append(f"In {folder}, these are not from this model: {', '.join(stale)}.")
  terminal.print_warnings(warnings)
  terminal.console().print(f"Wrote {', '.join(own.name for own in frames | others)} into {folder}")
  return 0
