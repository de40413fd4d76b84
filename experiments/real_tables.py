"""`fit` on real files as they are, with and without what edge columns and a text model add.

  python -m experiments.real_tables --data_dir=DIR --datasets=bitcoin_otc,aminer

Each run keeps a random draw of the labels, and scores all the others.
"""

import pathlib
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import f1_score

from experiments import runner
from nodereg_jax.classifier import Fitting, fit
from nodereg_jax.errors import InputError, check_name
from nodereg_jax.report.tables import Entry


class Graph(NamedTuple):
  """Files in `tables/<name>/`. `labels` is a share of them, or a number for each class."""

  nodes: str
  edges: tuple[str, ...]
  label: str
  labels: float
  variants: dict[str, dict[str, Any]]


_GRAPHS = {
  "bitcoin_otc": Graph(
    "labels.csv",
    ("ratings.csv",),
    "label",
    0.3,
    {"default": {}, "without ratings and times": {"ignore": ["rating", "time"]}},
  ),
  "aminer": Graph(
    "papers.csv",
    ("paper_author.csv", "paper_reference.csv"),
    "label",
    20,
    {"default": {}},
  ),
  "cora_abstracts": Graph(
    "nodes.csv",
    ("edges.csv",),
    "topic",
    5,
    {"default": {}, "with a text model": {"text_model": "sentence-transformers/all-MiniLM-L6-v2"}},
  ),
}


def main() -> None:
  if not runner.DATA_DIR.value:
    raise InputError("Name the folder that holds tables/ with --data_dir.")
  entries, caption = [], "Macro-F1 in % on the labels that were not drawn, and seconds for fit."
  for name in runner.datasets(*_GRAPHS):
    check_name("dataset", name, _GRAPHS)
    folder = pathlib.Path(runner.DATA_DIR.value).expanduser() / "tables" / name
    for variant in runner.methods(*_GRAPHS[name].variants):
      runs = [_run(folder, _GRAPHS[name], variant, seed) for seed in runner.seeds(10)]
      for column, values in zip(("macro-F1", "seconds"), zip(*runs, strict=True), strict=True):
        entries.append(Entry(name, variant, column).with_values(values))
      runner.save("real_tables", caption, entries)
  runner.publish("real_tables", caption, entries)


def _run(folder: pathlib.Path, graph: Graph, variant: str, seed: int) -> tuple[float, float]:
  check_name("row", variant, graph.variants)
  nodes = pd.read_csv(folder / graph.nodes)
  truth = nodes[graph.label]
  known = truth.dropna()
  if graph.labels < 1:
    drawn = known.sample(frac=graph.labels, random_state=seed)
  else:
    drawn = known.groupby(known).sample(int(graph.labels), random_state=seed)
  nodes[graph.label] = drawn
  edges = [folder / name for name in graph.edges]
  result = fit(
    nodes, edges, label=graph.label, config=Fitting(seed=seed), **graph.variants[variant]
  )
  rest = np.setdiff1d(known.index, drawn.index)
  score = f1_score(truth[rest], result.predictions.labels[rest], average="macro")
  return 100 * score, result.summary["seconds"]


if __name__ == "__main__":
  runner.launch(main)
