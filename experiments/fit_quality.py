"""Scores `fit` and its rivals on a suite of real graphs, with few labels and with many.

  python -m experiments.fit_quality --data_dir=DIR
  python -m experiments.fit_quality --data_dir=DIR --part=test --seed=100 --checkout=OTHER

Each case is added to a CSV file when it finishes, so the same command resumes. After a change to
`fit`, delete its rows or name other --cases. Validation scores cover the development graphs alone.
"""

import functools
import itertools

import pandas as pd
from absl import flags

from experiments import runner, suite
from experiments.rivals.cases import METHODS, RIVALS, Case, score_case
from experiments.rivals.graphs import HELD_OUT, REGIMES
from nodereg_jax.errors import InputError, check_name
from nodereg_jax.report.tables import Entry

_REGIMES = flags.DEFINE_list("regimes", list(REGIMES), "The kinds of draw of the labels.")
_CHECKOUT = flags.DEFINE_string(
  "checkout", None, "Also score the fit in this folder, as other_fit."
)
_CAPTION = "Scores in % on the nodes whose labels were not drawn."


def main() -> None:
  score = functools.partial(score_case, checkout=_CHECKOUT.value)
  runner.publish("fit_quality", _CAPTION, _entries(suite.scores("fit_quality", _cases(), score)))


def _cases() -> list[Case]:
  has_other = _CHECKOUT.value or not runner.TRAIN.value
  methods = runner.methods(*(name for name in METHODS if name != "other_fit" or has_other))
  if "other_fit" in methods and not has_other:
    raise InputError("other_fit needs the folder of another checkout, as --checkout.")
  for kind, names, known in (("regime", _REGIMES.value, REGIMES), ("method", methods, METHODS)):
    for name in names:
      check_name(kind, name, known)
  combinations = itertools.product(runner.seeds(2), suite.graphs(), _REGIMES.value, methods)
  return [Case(suite.PART.value, *combination) for combination in combinations]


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
