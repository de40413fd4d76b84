"""Classifies a graph with the model that `nodereg fit` saved.

  nodereg predict --model=result --nodes=nodes.csv --edges=edges.csv --out=predictions.csv

The graph may be the training graph with new nodes, or a different one with the same columns.
"""

import functools
import pathlib
from collections.abc import Callable

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli import flags as cli
from nodereg_jax.cli.fit import define_table_flags, read_table_flags
from nodereg_jax.cli.imports import without_collection
from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError

_FIXED_BY_THE_MODEL = (
  "label", "directed", "unlabelled", "case_sensitive", "split", "bipartite",
  "numeric", "categorical", "text", "ignore",
)  # fmt: skip


def define(values: flags.FlagValues) -> None:
  define_table_flags(values)
  cli.define_flags(Reading, values, unset=True, skip=_FIXED_BY_THE_MODEL)
  cli.define_path("model", "The folder that fit wrote.", values)
  cli.define_path("out", "The CSV file to write. Embeddings go beside it.", values)


def main(values: flags.FlagValues) -> int:
  cli.require(values, "model", "out")
  (nodes, edges), reading = read_table_flags(values), cli.read_flags(Reading, values)
  with without_collection():
    from nodereg_jax.classifier import Predictions, saving
    from nodereg_jax.report import spreadsheet, terminal

  out = pathlib.Path(values.out).expanduser()
  if out.suffix in (".json", ".html", ".msgpack"):  # What else lies in a model's folder.
    raise InputError(f"--out is a CSV file, and cannot end in {out.suffix}.")
  if out.name == "suspect_labels.csv":
    raise InputError("suspect_labels.csv is fit's; choose another --out.")
  writers: dict[pathlib.Path, Callable] = {out: Predictions.to_frame}
  if values.embeddings:
    writers[out.parent / f"{out.stem}_embeddings.csv"] = spreadsheet.embeddings_frame
  storage.check_outputs(writers, [*nodes, *edges, saving.model_path(values.model)])
  with storage.output_folder(out.parent):
    model = saving.load(values.model)
    with terminal.progress_bar("Predicting") as progress:
      text_progress = functools.partial(progress, title="Embedding text")
      predictions = model.predict(
        nodes or None, edges or None, text_progress=text_progress, **reading
      )
    storage.write_atomically(
      {path: spreadsheet.table_bytes(frame(predictions), "csv") for path, frame in writers.items()}
    )
  terminal.print_warnings(predictions.notes)
  print(f"Classified {len(predictions.ids):,} nodes. Wrote {', '.join(map(str, writers))}")
  return 0
