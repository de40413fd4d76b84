"""Classifies a graph with the model that `nodereg fit` saved.

  nodereg predict --model=result --nodes=nodes.csv --edges=edges.csv --out=predictions.csv

The graph may be the training graph with new nodes, or a different one with the same columns.
"""

import functools
import pathlib

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli import flags as cli
from nodereg_jax.cli.fit import define_output_flags, define_table_flags, read_table_flags
from nodereg_jax.cli.imports import without_collection
from nodereg_jax.config import FORMATS, Decisions, Reading
from nodereg_jax.errors import InputError

_FIXED_BY_THE_MODEL = (
  "label", "directed", "unlabelled", "case_sensitive", "split", "bipartite",
  "numeric", "categorical", "text", "ignore",
)  # fmt: skip


def define(values: flags.FlagValues) -> None:
  define_model_flags(values)
  define_output_flags(values, None, "Of the tables that are written. Default: by --out's ending.")
  cli.define_path("out", "The file to write. A shortlist and embeddings go beside it.", values)


def define_model_flags(values: flags.FlagValues) -> None:
  """A model, and the tables to apply it to."""
  define_table_flags(values)
  cli.define_flags(Reading, values, unset=True, skip=_FIXED_BY_THE_MODEL)
  cli.define_path("model", "The folder that fit wrote.", values)


def main(values: flags.FlagValues) -> int:
  cli.require(values, "model", "out")
  (nodes, edges), reading = read_table_flags(values), cli.read_flags(Reading, values)
  decisions = Decisions(**cli.read_flags(Decisions, values))
  with without_collection():
    from nodereg_jax.classifier import saving
    from nodereg_jax.classifier.shortlist import asked_class
    from nodereg_jax.cli import outputs
    from nodereg_jax.report import spreadsheet, terminal

  out = pathlib.Path(values.out).expanduser()
  format = _format_of(out, values.format)
  inputs = [*nodes, *edges, str(saving.model_path(values.model))]
  storage.check_outputs([out], inputs)
  model = saving.load(values.model)
  positive = asked_class(model.classes, model.label_counts, decisions)
  is_asked = {"shortlist": positive is not None, "embeddings": values.embeddings}
  beside = {name: out.parent / f"{out.stem}_{name}.{format}" for name in is_asked if is_asked[name]}
  storage.check_outputs(beside.values(), inputs)
  with storage.output_folder(out.parent):
    with terminal.progress_bar("Predicting") as progress:
      text_progress = functools.partial(progress, title="Embedding text")
      predictions = model.predict(
        nodes or None, edges or None, text_progress=text_progress, **reading
      )
    tables, warnings = {out: predictions.to_frame(decisions.coverage)}, list(predictions.notes)
    if positive is not None:
      shortlist = predictions.shortlist(
        model.classes[positive], precision=decisions.precision, recall=decisions.recall
      )
      tables[beside["shortlist"]] = shortlist.nodes
      warnings += shortlist.notes
    if values.embeddings:
      tables[beside["embeddings"]] = spreadsheet.embeddings_frame(predictions)
    warnings += outputs.write(tables, format)
  terminal.print_warnings(warnings)
  if positive is not None:
    terminal.console().print(f"Shortlist: {shortlist.sentence()}")
  written = ", ".join(map(str, tables))
  terminal.console().print(f"Classified {len(predictions.ids):,} nodes. Wrote {written}")
  return 0


def _format_of(out: pathlib.Path, asked: str | None) -> str:
  if out.suffix in (".json", ".html", ".msgpack"):  # What else lies in a model's folder.
    raise InputError(f"--out is a CSV or Parquet file, and cannot end in {out.suffix}.")
  if out.stem in ("suspect_labels", "held_out", "label_next"):
    raise InputError(f"{out.name} is fit's; choose another --out.")
  ending = out.suffix.removeprefix(".").lower()
  if asked and ending in FORMATS and ending != asked:
    raise InputError(f"--format is {asked}, but --out ends in {out.suffix}.")
  return asked or (ending if ending in FORMATS else "csv")
