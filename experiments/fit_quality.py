"""Scores `fit` and its rivals on a suite of real graphs, with few labels and with many.

  python -m experiments.fit_quality --data_dir=DIR
  python -m experiments.fit_quality --data_dir=DIR --part=test --seed=100 --checkout=OTHER

Each case is added to a CSV file when it finishes, so the same command resumes. After a change to
`fit`, delete its rows or name other --cases. Validation scores cover the development graphs alone.
"""

import functools
import itertools
import multiprocessing
import pathlib
from collections.abc import Sequence
from concurrent import futures

import pandas as pd
from absl import flags

from experiments import runner
from experiments.rivals.cases import METHODS, RIVALS, Case, score_case
from experiments.rivals.graphs import DEVELOPMENT, GRAPHS, HELD_OUT, REGIMES
from nodereg_jax.errors import InputError, check_name
from nodereg_jax.report.tables import Entry

_PART = flags.DEFINE_enum("part", "val", ["val", "test"], "The nodes to score.")
_REGIMES = flags.DEFINE_list("regimes", list(REGIMES), "The kinds of draw of the labels.")
_CHECKOUT = flags.DEFINE_string(
  "checkout", None, "Also score the fit in this folder, as other_fit."
)
_WORKERS = flags.DEFINE_integer("workers", 1, "Cases to run side by side.", lower_bound=1)
_CASES = flags.DEFINE_string("cases", None, "That file. Default: fit_quality_cases.csv in --out.")
_CAPTION = "Scores in % on the nodes whose labels were not drawn."
flags.FLAGS.set_default("seed", 1)  # Seed 0 draws exactly the nodes that Minesweeper mined with it.


def main() -> None:
  cases = _cases()
  file = pathlib.Path(_CASES.value or runner.output("fit_quality_cases.csv")).expanduser()
  if runner.TRAIN.value:
    done = set(_saved(file)[list(Case._fields)].itertuples(index=False))
    _run([case for case in cases if case not in done], file)
  scores = pd.DataFrame(cases).merge(_saved(file))
  if scores.empty:
    raise InputError(f"None of these cases is saved in {file}.")
  runner.publish("fit_quality", _CAPTION, _entries(scores))


def _cases() -> list[Case]:
  graphs = runner.datasets(*(DEVELOPMENT if _PART.value == "val" else GRAPHS))
  has_other = _CHECKOUT.value or not runner.TRAIN.value
  methods = runner.methods(*(name for name in METHODS if name != "other_fit" or has_other))
  for kind, names, known in (
    ("dataset", graphs, GRAPHS),
    ("regime", _REGIMES.value, REGIMES),
    ("method", methods, METHODS),
  ):
    for name in names:
      check_name(kind, name, known)
  combinations = itertools.product(runner.seeds(2), graphs, _REGIMES.value, methods)
  return [Case(_PART.value, *combination) for combination in combinations]


def _saved(file: pathlib.Path) -> pd.DataFrame:
  return pd.read_csv(file) if file.exists() else pd.DataFrame(columns=Case._fields)


def _run(cases: Sequence[Case], file: pathlib.Path) -> None:
  if cases and not runner.DATA_DIR.value:
    raise InputError("Name the folder that holds the suite with --data_dir.")
  if any(case.method == "other_fit" for case in cases) and not _CHECKOUT.value:
    raise InputError("other_fit needs the folder of another checkout, as --checkout.")
  folder = pathlib.Path(runner.DATA_DIR.value or ".").expanduser()
  score = functools.partial(score_case, folder=folder, checkout=_CHECKOUT.value)
  pool = futures.ProcessPoolExecutor(_WORKERS.value, multiprocessing.get_context("spawn"))
  try:
    jobs = {pool.submit(score, case): case for case in cases}
    for job in futures.as_completed(jobs):
      row = pd.DataFrame([jobs[job]._asdict() | job.result()]).round(4)
      row.to_csv(file, mode="a", header=not file.exists(), index=False)
      print(*jobs[job], flush=True)
  finally:
    pool.shutdown(wait=False, cancel_futures=True)


def _entries(scores: pd.DataFrame) -> list[Entry]:
  """Means over the draws. The best rival is picked for each graph and regime, in hindsight."""
  keys = ["graph", "regime"]
  f1 = 100 * scores.pivot_table("macro_f1", keys, "method", sort=False)
  if rivals := [name for name in RIVALS if name in f1]:
    f1["best rival"] = f1[rivals].max(axis=1, skipna=False)
  by_graph = f1.groupby("graph", sort=False).mean(skipna=False)
  is_held_out = by_graph.index.isin(HELD_OUT)
  means = {
    "All graphs": by_graph,
    "Development graphs": by_graph[~is_held_out],
    "Held-out graphs": by_graph[is_held_out],
    **{REGIMES[regime]: rows for regime, rows in f1.groupby("regime", sort=False)},
  }
  tables = {
    "Mean macro-F1": pd.DataFrame({k: v.mean(skipna=False) for k, v in means.items()}).T,
    "Macro-F1 over the regimes": by_graph,
  }
  ours = scores[scores.method == "fit"]
  ours = 100 * ours.groupby(keys, sort=False)[["accuracy", "confidence", "majority", "auc"]].mean()
  for regime, rows in f1.join(ours.add_prefix("fit: ")).groupby("regime", sort=False):
    tables[REGIMES[regime]] = rows.droplevel("regime")
  return [
    Entry(section, row, column, value)
    for section, table in tables.items()
    for (row, column), value in table.astype(float).stack().dropna().items()
  ]


if __name__ == "__main__":
  runner.launch(main)
