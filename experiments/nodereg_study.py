"""Does NodeReg help under imbalance? Paired runs with and without it, untuned and tuned.

  python -m experiments.nodereg_study --datasets=cora --methods=erm,bim

Each tuned arm tries the same number of settings on the same validation seeds, and keeps its best.
Only then are the arms compared on the test set, on fresh seeds.
"""

import dataclasses
import itertools
import statistics
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from absl import flags

from experiments import runner
from nodereg_jax.config import Experiment
from nodereg_jax.report.tables import Entry
from nodereg_jax.scenarios.cells import Results
from nodereg_jax.scenarios.grid import configured, paired_difference, scores_by_seed
from nodereg_jax.scenarios.imbalance import PROTOCOLS

_TRIALS = flags.DEFINE_integer("trials", 12, "Settings that each tuned arm tries.", lower_bound=1)
_METHODS = ("erm", "balanced_softmax", "bim", "bim+balanced_softmax")
_TUNING_RUNS = 2
_TUNED_STAGE_EPOCHS = 150  # BIM has seven stages.

_NETWORK = {
  "learning_rate": (0.02, 0.08, 0.2),
  "weight_decay": (1e-5, 5e-4),
  "dropout": (0.2, 0.5),
}
_BIM = {"bim.confidence": (0.5, 0.7, 0.85)}
_TERM = {
  "nodereg.weight": (0.1, 0.3, 1.0, 4.0),
  "nodereg.start": (0, 50),
  "nodereg.gamma": (1e-5, 1e-3),
}
_TUNED_ARMS = {"tuned, on the logits": "logits", "tuned, on the hidden layer": "hidden"}
_CAPTION = (
  "Test macro-F1 in %, mean ± sd, and NodeReg's paired difference with its 95% interval. "
  "Norms: the minority classes' mean norm as a percentage of the majority classes'."
)


def main() -> None:
  entries: list[Entry] = []
  for name in runner.datasets("cora", "citeseer"):
    for method in runner.unregularized(runner.methods(*_METHODS)):
      for arm, without, with_term in _arms(name, method):
        entries += _compare(name, f"{method}, {arm}", without, with_term)
  runner.publish("nodereg_study", _CAPTION, entries)


def _arms(name: str, method: str) -> Iterator[tuple[str, Experiment | None, Experiment | None]]:
  # Plain BIM keeps the paper's one split, where the claim was made; the rest draw new labels.
  protocol = "paper" if method == "bim" else "redrawn"
  settings = dataclasses.asdict(PROTOCOLS["paper"].settings)
  base = runner.experiment(method, name, protocol=protocol, runs=20, seed=40, **settings)
  is_staged = "bim" in method.split("+")
  if method == "bim" or not is_staged:
    yield "as in the paper", base, configured(base, {"regularizer": "nodereg"})
  if is_staged:
    base = configured(base, {"epochs": min(base.settings["epochs"], _TUNED_STAGE_EPOCHS)})
  trials = [configured(base, v) for v in _draws(_NETWORK | (_BIM if is_staged else {}), seed=0)]
  without = runner.best_on_validation(trials, "macro_f1", _TUNING_RUNS)
  for arm, on in list(_TUNED_ARMS.items())[: 1 if is_staged else None]:
    terms = ({**v, "regularizer": "nodereg", "nodereg.on": on} for v in _draws(_TERM, seed=1))
    yield (
      arm,
      without,
      runner.best_on_validation(list(map(configured, trials, terms)), "macro_f1", _TUNING_RUNS),
    )


def _draws(space: Mapping[str, tuple], seed: int) -> list[dict[str, Any]]:
  """Combinations in a random order, none of them twice before all have come."""
  combinations = list(itertools.product(*space.values()))
  order = np.resize(np.random.default_rng(seed).permutation(len(combinations)), _TRIALS.value)
  return [dict(zip(space, combinations[index], strict=True)) for index in order]


def _compare(section: str, row: str, *configs: Experiment | None) -> list[Entry]:
  without, with_term = (config and runner.results(config) for config in configs)
  if not (without and with_term):
    return [Entry(section, row, "Without", note=runner.NOT_RUN)]
  arms = {"Without": without, "With": with_term}
  f1 = runner.percent("test", "macro_f1")
  scores = (scores_by_seed(found, "test", "macro_f1") for found in (with_term, without))
  return [
    *(Entry(section, row, arm).with_values(f1(found), found) for arm, found in arms.items()),
    Entry(section, row, "Difference").with_difference(paired_difference(*scores)),
    *(
      Entry(f"{section}: norms", row, f"{arm}, {title}").with_values(_norms(found, part), found)
      for part, title in (("train", "training nodes"), ("test", "test nodes"))
      for arm, found in arms.items()
    ),
    *(Entry(f"{section}: settings", row, arm, note=_chosen(found)) for arm, found in arms.items()),
  ]


def _norms(found: Results, part: str) -> Iterator[float]:
  counts = np.array(found["dataset"]["train_labels"])
  for norms in map(np.array, scores_by_seed(found, part, "mean_norm").values()):
    minority, majority = norms[counts < counts.max()], norms[counts == counts.max()]
    yield 100 * statistics.fmean(minority) / statistics.fmean(majority)


def _chosen(found: Results) -> str:
  config = found["config"]
  values = config["settings"] | {
    f"{part}.{name}": value
    for part, options in config["method_options"].items()
    for name, value in options.items()
  }
  return " ".join(f"{name}={values[name]:g}" for name in _NETWORK | _BIM | _TERM if name in values)


if __name__ == "__main__":
  runner.launch(main)
