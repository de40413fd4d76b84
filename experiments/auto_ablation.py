"""Macro-F1 of `auto` under the redrawn protocol: as `fit`, and with the validation set as `run`.

python -m experiments.auto_ablation --data_dir=DIR
"""

from collections.abc import Sequence

import numpy as np
from absl import app, flags

from nodereg_jax.classifier import Fitting, fit
from nodereg_jax.cli.main import guarded, use_compilation_cache
from nodereg_jax.data import Dataset, load_dataset
from nodereg_jax.errors import check_name
from nodereg_jax.scenarios import Experiment, run_experiment
from nodereg_jax.scenarios.imbalance_splits import redrawn_split
from nodereg_jax.scenarios.scoring import score
from nodereg_jax.training import Labels

_VARIANTS = ("fit", "auto", "fit_balanced")  # The last optimises balanced accuracy.

_DATASETS = flags.DEFINE_list("datasets", "cora,citeseer,pubmed,computers", "The columns.")
_ROWS = flags.DEFINE_list("variants", list(_VARIANTS), "The rows.")
_PART = flags.DEFINE_enum("part", "test", ["val", "test"], "The nodes to score.")
_RUNS = flags.DEFINE_integer("runs", 10, "Draws of the minorities' labels.", lower_bound=2)
_SEED = flags.DEFINE_integer("seed", 0, "The first draw's seed.")
_DATA_DIR = flags.DEFINE_string("data_dir", None, "Read datasets from here; default: download.")


def main(_: Sequence[str]) -> None:
  for variant in _ROWS.value:
    check_name("variant", variant, list(_VARIANTS))
  use_compilation_cache()
  datasets = [load_dataset(name, _DATA_DIR.value) for name in _DATASETS.value]
  print("| Variant |", " | ".join(_DATASETS.value), "|\n|---|" + "---|" * len(datasets))
  for variant in _ROWS.value:
    columns = (100 * np.array(_macro_f1(variant, dataset)) for dataset in datasets)
    cells = (f"{runs.mean():.1f} ± {runs.std(ddof=1):.1f}" for runs in columns)
    print(f"| {variant} |", " | ".join(cells), "|", flush=True)


def _macro_f1(variant: str, dataset: Dataset) -> list[float]:
  if variant != "auto":
    optimize = "balanced_accuracy" if variant == "fit_balanced" else None
    seeds = range(_SEED.value, _SEED.value + _RUNS.value)
    return [_fit_alone(dataset, Fitting(seed=seed, optimize=optimize)) for seed in seeds]
  config = Experiment(protocol="redrawn", runs=_RUNS.value, seed=_SEED.value)
  runs = run_experiment(config, dataset=dataset)["runs"]
  return [run["scores"][_PART.value]["macro_f1"] for run in runs]


def _fit_alone(dataset: Dataset, config: Fitting) -> float:
  """`fit` sees the training labels and no validation set."""
  split, known = redrawn_split(dataset, 0.1, config.seed), np.full(len(dataset.labels), -1)
  known[split.train] = dataset.labels[split.train]
  predictions = fit(dataset.features, dataset.adjacency, known, config=config).predictions
  nodes = getattr(split, _PART.value)
  logits = np.log(predictions.probabilities + 1e-30)
  return score(logits, Labels.of(nodes, dataset.labels[nodes]), predictions.chosen)["macro_f1"]


if __name__ == "__main__":
  guarded(lambda: app.run(main))
