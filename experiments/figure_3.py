"""The NodeReg paper's Figure 3: accuracy against the signal-to-noise ratio and the sample size.

  python -m experiments.figure_3

Each arm is also shown with the rate that does best on validation graphs, chosen on other seeds.
"""

import itertools

import numpy as np
from absl import flags

from experiments import runner
from nodereg_jax.cli.flags import ListOf
from nodereg_jax.report import figures
from nodereg_jax.report.tables import Entry
from nodereg_jax.scenarios.cells import Results
from nodereg_jax.scenarios.grid import configured, paired_difference, scores_by_seed

_SAMPLES: flags.FlagHolder = flags.DEFINE(ListOf(int), "samples", "100,250,600", "Training nodes.")
_RATIOS: flags.FlagHolder = flags.DEFINE(
  ListOf(float), "snr", "0,0.05,0.1,0.15,0.25", "Signal-to-noise ratios."
)
_RATES = (0.03, 0.3, 3.0, 3e-4, 3e-6)
_ARMS = {
  "Plain": ("erm", False),
  "NodeReg": ("erm+nodereg", False),
  "Plain, tuned rate": ("erm", True),
  "NodeReg, tuned rate": ("erm+nodereg", True),
}
_SETS = {"test": "The paper's test", "independent": "An independent graph"}
_CAPTION = "Accuracy in %, mean ± sd, and NodeReg's paired difference with its 95% interval."


def main() -> None:
  entries = []
  for samples, snr in itertools.product(_SAMPLES.value, _RATIOS.value):
    found = {arm: _run(*how, samples=samples, snr=snr) for arm, how in _ARMS.items()}
    for part, section in _SETS.items():
      entries += _row(section, f"{samples} nodes, SNR {snr:g}", part, found)
  runner.publish("figure_3", _CAPTION, entries)
  _draw(entries)


def _run(row: str, is_tuned: bool, **data: float) -> Results | None:
  config = runner.experiment(row, "generated", scenario="noise", runs=20, **data)
  trials = [configured(config, {"learning_rate": rate}) for rate in _RATES]
  best = runner.best_on_validation(trials, "accuracy", runs=12) if is_tuned else config
  return runner.results(best) if best else None


def _row(section: str, row: str, part: str, found: dict[str, Results | None]) -> list[Entry]:
  entries, scores = [], []
  for arm, own in found.items():
    entry = Entry(section, row, arm, note=runner.NOT_RUN)
    entries.append(entry.with_values(runner.percent(part, "accuracy")(own), own) if own else entry)
    scores.append(scores_by_seed(own, part, "accuracy") if own else {})
    if arm.startswith("NodeReg"):
      entry = Entry(section, row, arm.replace("NodeReg", "Difference"))
      entries.append(entry.with_difference(paired_difference(scores[-1], scores[-2])))
  return entries


def _draw(entries: list[Entry]) -> None:
  figure, axes = figures.panels(
    "Accuracy (%) when a weak signal hides in strong noise; 50 is chance. The paper's test nodes\n"
    "link to the training nodes and inherit their noise; an independent graph does not.",
    len(_SETS), len(_ARMS), (2.9, 2.3), sharex=True, sharey=True,
  )  # fmt: skip
  for panel, (section, arm) in zip(
    axes.flat, itertools.product(_SETS.values(), _ARMS), strict=True
  ):
    own = [entry for entry in entries if (entry.section, entry.column) == (section, arm)]
    grid = np.array([entry.mean for entry in own], float).reshape(len(_SAMPLES.value), -1)
    panel.imshow(grid, "RdBu", vmin=-50, vmax=150, origin="lower", aspect="auto")
    for ((y, x), mean), entry in zip(np.ndenumerate(grid), own, strict=True):
      text = "" if np.isnan(mean) else f"{mean:.0f}" + "*" * bool(entry.note)
      panel.text(x, y, text, ha="center", va="center")
    panel.set_title(f"{section}\n{arm}", size="medium")
    panel.set_xticks(range(grid.shape[1]), [f"{snr:g}" for snr in _RATIOS.value])
    panel.set_yticks(range(len(grid)), _SAMPLES.value)
  figure.supxlabel("Signal-to-noise ratio. * Some runs diverged, and are left out.", size="medium")
  figure.supylabel("Training nodes", size="medium")
  figures.save(figure, runner.output("figure_3.png"))


if __name__ == "__main__":
  runner.launch(main)
