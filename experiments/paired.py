"""Tables in which some rows stand beside the rows that they are compared with."""

from collections.abc import Mapping, Sequence

from experiments import runner
from nodereg_jax.config import Experiment
from nodereg_jax.report.tables import Entry
from nodereg_jax.scenarios.grid import paired_difference, scores_by_seed

CAPTION = "mean ± sd. Differences are over runs paired by seed, with their 95% intervals."


def score(
  section: str, row: str, column: str, config: Experiment | None, part: str = "test"
) -> Entry:
  """The scenario's headline score, in %."""
  entry, found = Entry(section, row, column, note=runner.NOT_RUN), config and runner.results(config)
  return (
    entry.with_values(runner.percent(part, found["dataset"]["score"])(found), found)
    if found
    else entry
  )


def side_by_side(section: str, row: str, arms: Mapping[str, Experiment]) -> list[Entry]:
  """Two experiments by their columns' titles, and the second's gain over the first."""
  scores = [score(section, row, title, config) for title, config in arms.items()]
  return [*scores, difference(section, row, "Difference", list(arms.values())[::-1])]


def difference(
  section: str, row: str, column: str, configs: Sequence[Experiment | None], part: str = "test"
) -> Entry:
  """The first experiment's score minus the second's."""
  entry, scores = Entry(section, row, column, note=runner.NOT_RUN), list[Mapping[int, float]]()
  for config in configs:
    if not (found := config and runner.results(config)):
      return entry
    scores.append(scores_by_seed(found, part, found["dataset"]["score"]))
  return entry.with_difference(paired_difference(*scores))
