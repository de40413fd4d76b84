"""What 50 recommended labels gain over 50 random ones, from 5 labels a class, on the suite.

python -m experiments.label_loop --data_dir=DIR --part=test --seed=200
"""

import itertools

import pandas as pd
import scipy.stats

from experiments import runner, suite
from experiments.rivals.promises import Case, label_a_batch
from nodereg_jax.report.tables import Entry

_CAPTION = "In %. Differences are over paired draws, with 95% intervals over the graphs."
_ARMS = ("start", "random", "recommended")


def main() -> None:
  draws = itertools.product(suite.graphs(), runner.seeds(3))
  cases = [Case(suite.PART.value, seed, graph) for graph, seed in draws]
  scores = suite.scores("label_loop", cases, label_a_batch)
  runner.publish("label_loop", _CAPTION, _entries(scores))


def _entries(scores: pd.DataFrame) -> list[Entry]:
  means = 100 * scores.drop(columns=["part", "seed"]).groupby("graph", sort=False).mean()
  f1 = means[[f"{arm}_macro_f1" for arm in _ARMS]].set_axis(_ARMS, axis=1)
  f1.loc["All graphs"] = f1.mean()
  entries = [Entry("Macro-F1", graph, arm, value) for (graph, arm), value in f1.stack().items()]
  gains = means.recommended_macro_f1 - means.random_macro_f1
  entries.append(_difference("Macro-F1", "All graphs", "gain", gains))
  for arm, kind in itertools.product(_ARMS, ("reported", "unweighted", "confidence")):
    errors = means[f"{arm}_{kind}"] - means[f"{arm}_accuracy"]
    entries.append(_difference("Less the true accuracy", arm, kind, errors))
  return entries


def _difference(section: str, row: str, column: str, values: pd.Series) -> Entry:
  mean = values.mean()
  if len(values) < 2:
    return Entry(section, row, column, mean)
  low, high = scipy.stats.t.interval(0.95, len(values) - 1, mean, values.sem())
  return Entry(section, row, column, mean, low=low, high=high)


if __name__ == "__main__":
  runner.launch(main)
