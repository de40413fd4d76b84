"""One draw of labels on the suite: what `fit` says of itself, beside what is true."""

import dataclasses
import pathlib
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import f1_score

from experiments.rivals.graphs import cached_graph, draw_labels
from nodereg_jax.classifier import Fit, Fitting, fit
from nodereg_jax.cli.main import use_compilation_cache
from nodereg_jax.data.dataset import Dataset, Split

COVERAGE, BATCH = 0.9, 50
PROMISES = {"precision": (0.7, 0.9), "recall": (0.7, 0.9)}
_ALARMS = ("left out", "restates", "duplicates", "will not hold", "counts as unknown")
_MIN_CLASS_SIZE = 30  # Among the scored nodes.


class Case(NamedTuple):
  """`part` is `val` or `test`."""

  part: str
  seed: int
  graph: str


def check_promises(case: Case, folder: pathlib.Path) -> dict[str, Any]:
  """With a random 5% of the nodes labelled."""
  draw = draw_labels(cached_graph(case.graph, folder), "random", case.seed, folder)
  result, nodes = _fit(draw.training, case.seed), draw.parts[case.part]
  truth, held_out, predictions = draw.truth[nodes], result.summary["held_out"], result.predictions
  found: dict[str, Any] = {"labels": held_out["labels"]}
  for name, true in _true_scores(result, nodes, truth).items():
    low, high = held_out["intervals"][name]
    found |= {name: true, f"{name}_low": low, f"{name}_high": high}

  sets = predictions.sets(COVERAGE)[nodes]
  is_covered = (sets & (truth[:, None] == predictions.classes)).any(axis=1)
  promised = np.array(predictions.classes)[result.summary["sets"]["holds_per_class"]]
  of_classes = [is_covered[truth == label].mean() for label in promised if label in truth]
  return found | {
    "confidence": predictions.confidence[nodes].mean(),
    "set_coverage": is_covered.mean(),
    "class_coverage": np.mean(of_classes) if of_classes else None,
    "set_size": sets.sum(axis=1).mean(),
    **_check_thresholds(result, nodes, truth),
    "is_corrected": bool(held_out["corrected_for"]),
    "alarms": sum(any(map(own.__contains__, _ALARMS)) for own in result.summary["warnings"]),
  }


def label_a_batch(case: Case, folder: pathlib.Path) -> dict[str, Any]:
  """From 5 labels a class, with a batch of recommended labels or of random ones.

  Neither batch may take a node that is scored.
  """
  draw = draw_labels(cached_graph(case.graph, folder), "five", case.seed, folder)
  scored, known = draw.parts[case.part], draw.training.labels
  candidates = np.setdiff1d(np.flatnonzero((draw.truth >= 0) & (known < 0)), scored)
  others = np.setdiff1d(np.flatnonzero(known < 0), candidates)
  split = Split(np.flatnonzero(known >= 0), others[:0], others)  # No test node is recommended.
  graph = dataclasses.replace(draw.training, ids=None)
  first = _fit(dataclasses.replace(graph, public_split=split), case.seed)
  batches = {
    "recommended": first.label_next(BATCH).id.to_numpy(),
    "random": np.random.default_rng(case.seed).permutation(candidates)[:BATCH],
  }
  results = {"start": first}
  for name, batch in batches.items():
    labels = np.where(np.isin(np.arange(len(known)), batch), draw.truth, known)
    results[name] = _fit(dataclasses.replace(graph, labels=labels), case.seed)
  found: dict[str, Any] = {}
  for name, result in results.items():
    held_out = result.summary["held_out"]
    own = _true_scores(result, scored, draw.truth[scored]) | {
      "reported": held_out["scores"]["accuracy"],
      "unweighted": held_out["uncorrected"]["accuracy"],
      "confidence": result.predictions.confidence[scored].mean(),
    }
    found |= {f"{name}_{key}": value for key, value in own.items()}
  return found


def _fit(dataset: Dataset, seed: int) -> Fit:
  use_compilation_cache()
  return fit(dataset, config=Fitting(seed=seed))


def _true_scores(result: Fit, nodes: np.ndarray, truth: np.ndarray) -> dict[str, float]:
  predicted = result.predictions.labels[nodes]
  macro_f1 = f1_score(truth, predicted, labels=np.unique(truth), average="macro")
  return {"accuracy": float(np.mean(predicted == truth)), "macro_f1": macro_f1}


def _check_thresholds(result: Fit, nodes: np.ndarray, truth: np.ndarray) -> dict[str, int]:
  """Over all classes and `PROMISES`: how many were given, and how many kept."""
  counts = {f"{name}_{what}": 0 for name in PROMISES for what in ("given", "kept")}
  predictions = result.predictions
  for column, label in enumerate(predictions.classes):
    if np.sum(truth == label) < _MIN_CLASS_SIZE or np.sum(result.held_out.label == label) < 2:
      continue
    for name, levels in PROMISES.items():
      for wanted in levels:
        shortlist = predictions.shortlist(label, **{name: wanted})
        is_listed = predictions.probabilities[nodes, column] >= shortlist.threshold.probability
        total = is_listed.sum() if name == "precision" else np.sum(truth == label)
        if shortlist.promise and total:
          counts[f"{name}_given"] += 1
          counts[f"{name}_kept"] += int(np.sum(is_listed & (truth == label)) >= wanted * total)
  return counts
