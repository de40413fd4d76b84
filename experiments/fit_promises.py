"""How often `fit`'s intervals, prediction sets and thresholds hold, on the suite of real graphs.

python -m experiments.fit_promises --data_dir=DIR --part=test --seed=200
"""

import itertools

import pandas as pd

from experiments import runner, suite
from experiments.rivals.promises import COVERAGE, PROMISES, Case, check_promises
from nodereg_jax.report.tables import Entry

_CAPTION = "In %, with a random 5% of the nodes labelled, on nodes whose labels were not drawn."


def main() -> None:
  draws = itertools.product(suite.graphs(), runner.seeds(5))
  cases = [Case(suite.PART.value, seed, graph) for graph, seed in draws]
  scores = suite.scores("fit_promises", cases, check_promises)
  runner.publish("fit_promises", _CAPTION, _entries(scores))


def _entries(scores: pd.DataFrame) -> list[Entry]:
  holds = lambda name: scores[name].between(scores[f"{name}_low"], scores[f"{name}_high"])
  shares = {
    "The 95% interval holds the accuracy": holds("accuracy"),
    "The 95% interval holds the macro-F1": holds("macro_f1"),
    f"Sets for {COVERAGE:.0%} hold the class": scores.set_coverage,
    "The same in each class that has a threshold of its own": scores.class_coverage.dropna(),
    "Confidence is within 6 points of the accuracy": abs(scores.confidence - scores.accuracy)
    < 0.06,
    "The score is reweighted": scores.is_corrected,
    "A column, duplicates or the score is warned of": scores.alarms > 0,
  }
  rows = {name: (own.mean(), len(own)) for name, own in shares.items()}
  for name in PROMISES:
    kept, given = (scores[f"{name}_{what}"].sum() for what in ("kept", "given"))
    rows[f"A threshold keeps its {name}"] = kept / max(given, 1), given
  return [
    entry
    for name, (share, count) in rows.items()
    for entry in (Entry("", name, "%", 100 * share), Entry("", name, "Of", float(count), digits=0))
  ]


if __name__ == "__main__":
  runner.launch(main)
