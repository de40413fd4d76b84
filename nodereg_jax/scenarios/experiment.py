"""One experiment from its configuration to its results."""

import dataclasses
import importlib.metadata
import platform
import time
from typing import Any

import jax
import numpy as np

import nodereg_jax
from nodereg_jax.config import Experiment
from nodereg_jax.data import Dataset, load_dataset
from nodereg_jax.methods import describe
from nodereg_jax.scenarios.plan import SCENARIOS, checked, make_learner
from nodereg_jax.scenarios.scenario import Outcome, Sets
from nodereg_jax.scenarios.scoring import score, summarize
from nodereg_jax.training import Callbacks, Checkpoints, Method, Progress

RESULTS_FORMAT = 1


def run_experiment(
  config: Experiment,
  *,
  dataset: Dataset | None = None,
  method: Method | None = None,
  progress: Progress | None = None,
  checkpoints: Checkpoints | None = None,
) -> dict[str, Any]:
  """Trains and scores every run, and returns what `results.json` holds.

  Args:
    config: What to run.
    dataset: A dataset of your own, instead of `config.dataset`.
    method: A method of your own, instead of `config.method`.
    progress: Called with the epochs done and in all.
    checkpoints: As for `train`.
  """
  start = time.perf_counter()
  dataset = dataset or load_dataset(checked(config, method).dataset, config.data_dir)
  learner = make_learner(config, dataset.name, method)
  seeds, loaded = range(config.seed, config.seed + config.runs), time.perf_counter()
  trials = SCENARIOS[config.scenario].trials(config, dataset, seeds)
  outcomes, resolved = learner.train(config, trials, seeds, Callbacks(progress, checkpoints))
  sets, facts = trials.sets, trials.facts
  trained = time.perf_counter()

  records = [_record(*parts) for parts in zip(seeds, sets, outcomes, strict=True)]
  scores = [record["scores"] for record in records if record["scores"]]
  return {
    "format_version": RESULTS_FORMAT,
    "config": dataclasses.asdict(config)
    | {
      "dataset": dataset.name,
      "method": config.method if method is None else "+".join(describe(method)),
      "data_dir": config.data_dir and str(config.data_dir),
      **resolved,
    },
    "dataset": facts | {"train_labels": np.bincount(sets[0]["train"].classes).tolist()},
    "versions": versions(),
    "device": {
      "platform": jax.default_backend(),
      "kind": jax.devices()[0].device_kind,
      "count": jax.device_count(),
    },
    "seconds": {
      "load": loaded - start,
      "train": trained - loaded,
      "total": time.perf_counter() - start,
    },
    "summary": {part: summarize([run[part] for run in scores]) for part in scores[0]}
    if scores
    else None,
    "runs": records,
  }


def _record(seed: int, sets: Sets, outcome: Outcome) -> dict[str, Any]:
  logits, details, classes = outcome
  size = max(len(part.nodes) for part in sets.values())  # One shape, one compilation.
  sets = {name: part.padded(size) for name, part in sets.items()}
  scores = None
  if logits is not None:
    scores = {name: score(logits, part, classes) for name, part in sets.items()}
  return {"seed": seed, "diverged": logits is None, **details, "scores": scores}


def versions() -> dict[str, str]:
  libraries = ("jax", "jaxlib", "flax", "optax", "jraph", "numpy", "scipy")
  return {
    "nodereg_jax": nodereg_jax.__version__,
    "python": platform.python_version(),
    **{name: importlib.metadata.version(name) for name in libraries},
  }
