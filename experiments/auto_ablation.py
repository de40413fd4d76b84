"""Macro-F1 of `auto` under the redrawn protocol: whole, without each ingredient, and as `fit`.

python -m experiments.auto_ablation --data_dir=DIR
"""

from collections.abc import Sequence
from typing import Any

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

_VARIANTS: dict[str, dict[str, Any]] = {
  "auto": {},
  "no_pseudo_labels": {"method_options": {"double_balancing.weight": 0}},
  "weak_decay": {"settings": {"weight_decay": 5e-4}},
  "plain_correction": {"method_options": {"balanced_softmax.strength": 1}},
  "no_smoothing": {"method_options": {"smoothing.share": 0}},
  "no_nodereg": {"regularizer_weight": 0.0},
}

_DATASETS = flags.DEFINE_list("datasets", "cora,citeseer,pubmed,computers", "The columns.")
_ROWS = flags.DEFINE_list("variants", [*_VARIANTS, "fit"], "The rows.")
_PART = flags.DEFINE_enum("part", "test", ["val", "test"], "The nodes to score.")
_RUNS = flags.DEFINE_integer("runs", 4, "Draws of the minorities' labels.", lower_bound=2)
_SEED = flags.DEFINE_integer("seed", 0, "The first draw's seed.")
_DATA_DIR = flags.DEFINE_string("data_dir", None, "Read datasets from here; default: download.")


def main(_: Sequence[str]) -> None:
  for variant in _ROWS.value:
    check_name("variant", variant, [*_VARIANTS, "fit"])
  use_compilation_cache()
  datasets = [load_dataset(name, _DATA_DIR.value) for name in _DATASETS.value]
  print("| Variant |", " | ".join(_DATASETS.value), "|\n|---|" + "---|" * len(datasets))
  for variant in _ROWS.value:
    columns = (100 * np.array(_macro_f1(variant, dataset)) for dataset in datasets)
    cells = (f"{runs.mean():.1f} ± {runs.std(ddof=1):.1f}" for runs in columns)
    print(f"| {variant} |", " | ".join(cells), "|", flush=True)


def _macro_f1(variant: str, dataset: Dataset) -> list[float]:
  if variant == "fit":
    return [_fit_alone(dataset, _SEED.value + run) for run in range(_RUNS.value)]
  config = Experiment(protocol="redrawn", runs=_RUNS.value, seed=_SEED.value, **_VARIANTS[variant])
  runs = run_experiment(config, dataset=dataset)["runs"]
  return [run["scores"][_PART.value]["macro_f1"] for run in runs]


def _fit_alone(dataset: Dataset, seed: int) -> float:
  """`fit` sees the training labels and no validation set."""
  split, known = redrawn_split(dataset, 0.1, seed), np.full(len(dataset.labels), -1)
  known[split.train] = dataset.labels[split.train]
  predictions = fit(
    dataset.features, dataset.adjacency, known, config=Fitting(seed=seed)
  ).predictions
  nodes = getattr(split, _PART.value)
  logits = np.log(predictions.probabilities + 1e-30)
  return score(logits, Labels.of(nodes, dataset.labels[nodes]))["macro_f1"]


if __name__ == "__main__":
  guarded(lambda: app.run(main))
