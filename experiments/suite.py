"""Running cases on the suite of real graphs. Each is added to a CSV file, so a command resumes."""

import functools
import multiprocessing
import pathlib
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

import pandas as pd
from absl import flags

from experiments import runner
from experiments.rivals.graphs import DEVELOPMENT, GRAPHS
from nodereg_jax.errors import InputError, check_name

PART = flags.DEFINE_enum("part", "val", ["val", "test"], "The nodes to score.")
_WORKERS = flags.DEFINE_integer("workers", 1, "Cases to run side by side.", lower_bound=1)
_CASES = flags.DEFINE_string("cases", None, "The file of finished cases. Default: one in --out.")
flags.FLAGS.set_default("seed", 1)  # Seed 0 draws exactly the nodes that Minesweeper mined with it.


def graphs() -> Sequence[str]:
  """Validation scores cover the development graphs alone."""
  names = runner.datasets(*(DEVELOPMENT if PART.value == "val" else GRAPHS))
  for name in names:
    check_name("dataset", name, GRAPHS)
  return names


def scores(name: str, cases: Sequence[Any], score: Callable[..., dict[str, Any]]) -> pd.DataFrame:
  """A row for each case, which is a named tuple: its fields, and `score(case, folder=...)`."""
  file = pathlib.Path(_CASES.value or runner.output(f"{name}_cases.csv")).expanduser()
  fields = list(cases[0]._fields)
  saved = lambda: pd.read_csv(file) if file.exists() else pd.DataFrame(columns=fields)
  done = set(saved()[fields].itertuples(index=False))
  if runner.TRAIN.value and (left := [case for case in cases if case not in done]):
    _run(left, score, file)
  found = pd.DataFrame(cases).merge(saved())
  if found.empty:
    raise InputError(f"None of these cases is saved in {file}.")
  return found


def _run(cases: Sequence[Any], score: Callable[..., dict[str, Any]], file: pathlib.Path) -> None:
  if not runner.DATA_DIR.value:
    raise InputError("Name the folder that holds the suite with --data_dir.")
  score = functools.partial(score, folder=pathlib.Path(runner.DATA_DIR.value).expanduser())
  pool = futures.ProcessPoolExecutor(_WORKERS.value, multiprocessing.get_context("spawn"))
  try:
    jobs = {pool.submit(score, case): case for case in cases}
    for job in futures.as_completed(jobs):
      row = pd.DataFrame([jobs[job]._asdict() | job.result()]).round(4)
      row.to_csv(file, mode="a", header=not file.exists(), index=False)
      print(*jobs[job], flush=True)
  finally:
    pool.shutdown(wait=False, cancel_futures=True)
