"""A grid's experiments side by side, each with its paired difference from the first."""

from collections.abc import Sequence

from nodereg_jax.report.tables import Entry
from nodereg_jax.scenarios.cells import Results
from nodereg_jax.scenarios.grid import DECIDE_THE_SPLIT, Point, paired_difference, scores_by_seed

CAPTION = (
  "Scores in %, mean ± sd. The difference is from the first row, over runs paired by seed, with "
  "its 95% confidence interval."
)
_COLUMNS = {
  "Validation F1": ("val", "macro_f1"),
  "Test accuracy": ("test", "accuracy"),
  "Test F1": ("test", "macro_f1"),
}


def compare(points: Sequence[Point], cells: Sequence[Results]) -> list[Entry]:
  """One section for each split, since only runs on one split can be paired."""
  entries, firsts = [], dict[str, Results]()
  for (config, values), results in zip(points, cells, strict=True):
    generated = " (a generated graph, not real data)" * results["dataset"]["generated"]
    section = f"{config.dataset}{generated}, {config.protocol}, ratio {config.imbalance_ratio}"
    named = {name: value for name, value in values.items() if name not in DECIDE_THE_SPLIT}
    row = " ".join(
      str(value) if name == "method" else f"{name}={value}" for name, value in named.items()
    )
    row = row or config.method
    for column, (part, score) in _COLUMNS.items():
      scores = scores_by_seed(results, part, score)
      percent = (100 * value for value in scores.values())
      entries.append(Entry(section, row, column).with_values(percent, results))
    if (first := firsts.setdefault(section, results)) is not results:
      difference = paired_difference(scores, scores_by_seed(first, part, score))
      entries.append(Entry(section, row, "Difference").with_difference(difference))
  return entries
