"""Scores `fit` and its rivals on the unlabelled nodes of graphs of different kinds.

python -m experiments.fit_quality --data_dir=DIR
"""

from collections.abc import Sequence

import numpy as np
from absl import app, flags
from sklearn.metrics import f1_score

from experiments.rivals import baselines
from experiments.rivals.graphs import CHECK, DEVELOPMENT
from nodereg_jax.classifier import Fitting, fit
from nodereg_jax.cli.main import guarded, use_compilation_cache
from nodereg_jax.errors import check_name

_CASES = DEVELOPMENT | CHECK
_RIVALS = {
  "pyg": baselines.pyg,
  "boosting": baselines.boosting,
  "propagation": baselines.label_propagation,
}

_GRAPHS = flags.DEFINE_list("graphs", list(CHECK), f"Among {', '.join(_CASES)}.")
_METHODS = flags.DEFINE_list("methods", ["fit", *_RIVALS], "What to score.")
_RUNS = flags.DEFINE_integer("runs", 2, "Draws of the labels.", lower_bound=1)
_SEED = flags.DEFINE_integer("seed", 0, "The first draw's seed.")
_DATA_DIR = flags.DEFINE_string("data_dir", None, "Read datasets from here.")


def main(_: Sequence[str]) -> None:
  for name in _GRAPHS.value:
    check_name("graph", name, _CASES)
  for name in _METHODS.value:
    check_name("method", name, ["fit", *_RIVALS])
  use_compilation_cache()
  for index, name in enumerate(_GRAPHS.value):
    runs = [_score(name, _SEED.value + run) for run in range(_RUNS.value)]
    if not index:
      print("| Graph |", " | ".join(runs[0]), "|\n|---|" + "---|" * len(runs[0]))
    means = (100 * np.mean([run[column] for run in runs], axis=0) for column in runs[0])
    cells = (" / ".join(f"{value:.1f}" for value in mean) for mean in means)
    print(f"| {name} |", " | ".join(cells), "|", flush=True)


def _score(name: str, seed: int) -> dict[str, list[float]]:
  """Each method's macro-F1 and accuracy, and how well `fit` judges itself."""
  make, share = _CASES[name]
  dataset, rng = make(_DATA_DIR.value, seed), np.random.default_rng(seed)
  known = np.full(len(dataset.labels), -1)
  for label in range(dataset.num_classes):
    members = rng.permutation(np.flatnonzero(dataset.labels == label))
    known[members[: max(2, round(share * len(members)))]] = label
  truth, row, judged = dataset.labels[known < 0], {}, {}
  for method in _METHODS.value:
    if method == "fit":
      result = fit(dataset.features, dataset.adjacency, known, config=Fitting(seed=seed))
      predicted, confidence = result.predictions.labels, result.predictions.confidence
      claimed = result.summary["held_out"]["scores"]["accuracy"]
      judged = {"reported accuracy / mean confidence": [claimed, confidence[known < 0].mean()]}
    else:
      predicted = _RIVALS[method](dataset, known)
    predicted = predicted[known < 0]
    row[method] = [f1_score(truth, predicted, average="macro"), np.mean(truth == predicted)]
  return row | judged


if __name__ == "__main__":
  guarded(lambda: app.run(main))
