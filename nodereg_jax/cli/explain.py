"""Shows the columns and neighbours that moved one node's prediction.

  nodereg explain --model=result --nodes=nodes.csv --edges=edges.csv --node=ID

Each is taken away in turn, and the node is predicted again: a column's value is replaced with
other nodes' values, and a neighbour loses its edges to the node.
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
  text = functools.partial(flags.DEFINE_string, flag_values=values, module_name="nodereg")
  text("node", None, "The id of the node to explain.")
  text("positive", None, "The class to explain. Default: the predicted one.")
  cli.define_path("out", "A .json file to write the explanation to.", values)


def main(values: flags.FlagValues) -> int:
  cli.require(values, "model", "node")
  (nodes, edges), reading = read_table_flags(values), cli.read_flags(Reading, values)
  out = values.out and pathlib.Path(values.out).expanduser()
  with without_collection():
    from nodereg_jax.classifier import explain, saving
    from nodereg_jax.cli import outputs
    from nodereg_jax.report import terminal
    from nodereg_jax.report.explanation import print_explanation

  if out:
    outputs.check_json(out, [*nodes, *edges])
  model = saving.load(values.model)
  with terminal.progress_bar("Explaining") as progress:
    result = explain(
      model,
      nodes or None,
      edges or None,
      node=values.node,
      positive=values.positive,
      text_progress=functools.partial(progress, title="Embedding text"),
      **reading,
    )
  warnings = list(result.notes)
  if out:
    warnings += storage.write_atomically({out: storage.json_bytes(result.describe())})
  print_explanation(result)
  terminal.print_warnings(warnings)
  if out:
    terminal.console().print(f"Wrote {out}")
  return 0
