"""One case of the suite: a method's scores on one draw of one graph's labels."""

import pathlib
import time
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from experiments.rivals import baselines
from experiments.rivals.graphs import cached_graph, draw_labels
from experiments.rivals.other_checkout import fit_in
from nodereg_jax.classifier import Fitting, fit
from nodereg_jax.cli.main import use_compilation_cache
from nodereg_jax.data import Dataset

RIVALS = ("gnn", "forest", "boosting", "label_propagation")
METHODS = ("fit", "other_fit", *RIVALS)


class Case(NamedTuple):
  """`part` is `val` or `test`."""

  part: str
  seed: int
  graph: str
  regime: str
  method: str


def score_case(case: Case, folder: pathlib.Path, checkout: str | None) -> dict[str, Any]:
  """Scores as fractions, and the seconds that the method took."""
  draw = draw_labels(cached_graph(case.graph, folder), case.regime, case.seed, folder)
  start = time.perf_counter()
  classes, probabilities, predicted = _predict(case, draw.training, checkout)
  seconds, nodes = time.perf_counter() - start, draw.parts[case.part]
  truth, probabilities, predicted = draw.truth[nodes], probabilities[nodes], predicted[nodes]
  confidence = probabilities[np.arange(len(nodes)), np.searchsorted(classes, predicted)]
  is_binary = len(classes) == len(np.unique(truth)) == 2
  return {
    "macro_f1": f1_score(truth, predicted, labels=np.unique(truth), average="macro"),
    "accuracy": float(np.mean(truth == predicted)),
    "auc": roc_auc_score(truth, probabilities[:, 1]) if is_binary else None,
    "confidence": float(confidence.mean()),
    "majority": float(np.bincount(truth).max() / len(truth)),
    "seconds": seconds,
  }


def _predict(case: Case, dataset: Dataset, checkout: str | None) -> tuple[Any, ...]:
  """The classes, their probabilities, and the predicted labels."""
  if case.method == "fit":
    use_compilation_cache()
    found = fit(dataset, config=Fitting(seed=case.seed)).predictions
    return found.classes, found.probabilities, found.labels
  if case.method == "other_fit":
    assert checkout is not None
    return fit_in(checkout, dataset.features, dataset.adjacency, dataset.labels, case.seed)
  if case.method == "gnn":
    from experiments.rivals.residual_gnn import residual_gnn

    probabilities = residual_gnn(dataset)
  else:
    probabilities = getattr(baselines, case.method)(dataset)
  return dataset.classes, probabilities, probabilities.argmax(axis=1)
