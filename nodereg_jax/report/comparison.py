"""A grid's experiments side by side, each with its paired difference from the first."""

from collections.abc import Sequence

from nodereg_jax.report.names import SCORES, SETS, describe_data
from nodereg_jax.report.tables import Entry
from nodereg_jax.scenarios.cells import Results
from nodereg_jax.scenarios.grid import DECIDE_THE_SPLIT, Point, paired_difference, scores_by_seed

CAPTION = (
  "Scores in %, mean ± sd. The difference is from the first row, over runs paired by seed, with "
  "its 95% confidence interval."
)
_COMPARED = {"shift": "ood", "noise": "independent"}


def compare(points: Sequence[Point], cells: Sequence[Results]) -> list[Entry]:
  """One section for each split, since only runs on one split can be paired."""
  entries, firsts = [], dict[str, Results]()
  for (config, values), results in zip(points, cells, strict=True):
    section = describe_data(results)
    named = {name: value for name, value in values.items() if name not in DECIDE_THE_SPLIT}
    row = " ".join(
      str(value) if name == "method" else f"{name}={value}" for name, value in named.items()
    )
    row = row or config.method
    score, compared = results["dataset"]["score"], _COMPARED.get(config.scenario, "test")
    for part in dict.fromkeys(("val", "test", compared)):
      scores, column = scores_by_seed(results, part, score), f"{SETS[part]}, {SCORES[score]}"
      percent = (100 * value for value in scores.values())
      entries.append(Entry(section, row, column).with_values(percent, results))
    if (first := firsts.setdefault(section, results)) is not results:
      difference = paired_difference(scores, scores_by_seed(first, part, score))
      entries.append(
        Entry(section, row, f"Difference on {SETS[part].lower()}").with_difference(difference)
      )
  return entries
