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
from nodereg_jax.errors import check_name
from nodereg_jax.methods import describe, make_method
from nodereg_jax.methods.auto import Choices
from nodereg_jax.scenarios import imbalance
from nodereg_jax.scenarios.auto import Outcome, run_auto
from nodereg_jax.scenarios.scoring import score, summarize
from nodereg_jax.training import (
  Labels,
  Method,
  Progress,
  Result,
  Run,
  Task,
  default_settings,
  train,
)

RESULTS_FORMAT = 1


def run_experiment(
  config: Experiment,
  *,
  dataset: Dataset | None = None,
  method: Method | None = None,
  progress: Progress | None = None,
) -> dict[str, Any]:
  """Trains and scores every run, and returns what `results.json` holds.

  Args:
    config: What to run.
    dataset: A dataset of your own, instead of `config.dataset`.
    method: A method of your own, instead of `config.method`.
    progress: Called with the epochs done and in all.
  """
  start = time.perf_counter()
  check_name("protocol", config.protocol, imbalance.PROTOCOLS)
  protocol = imbalance.PROTOCOLS[config.protocol]
  is_auto = method is None and config.method == "auto"
  if is_auto:
    choices = Choices.of(config)
  else:
    gamma = {"nodereg.gamma": imbalance.GAMMA} if config.regularizer == "nodereg" else {}
    regularizer, options = config.regularizer or "none", gamma | config.options()
    full_method = make_method(method or config.method, regularizer, options)
    overrides = {**default_settings(full_method), **config.settings}
    settings = dataclasses.replace(protocol.settings, **overrides)
  dataset = dataset or load_dataset(config.dataset, config.data_dir)
  seeds = range(config.seed, config.seed + config.runs)
  tasks, tests = zip(*protocol.tasks(dataset, config.imbalance_ratio, seeds), strict=True)
  loaded = time.perf_counter()
  if is_auto:
    outcomes, resolved = run_auto(dataset.features, tasks, seeds, choices, progress)
  else:
    runs = [Run(task, full_method, settings, seed) for task, seed in zip(tasks, seeds, strict=True)]
    outcomes = [_outcome(result) for result in train(runs, progress=progress)]
    resolved = {
      "regularizer": regularizer,
      "settings": dataclasses.asdict(settings),
      "method_options": describe(full_method),
    }
  trained = time.perf_counter()

  records = [_record(*parts) for parts in zip(seeds, tasks, tests, outcomes, strict=True)]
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
    "dataset": {
      "generated": dataset.generated,
      "nodes": len(dataset.labels),
      "edges": len(tasks[0].graph.senders),
      "features": dataset.features.shape[1],
      "train_labels": np.bincount(tasks[0].train.classes).tolist(),
    },
    "versions": _versions(),
    "device": {"platform": jax.default_backend(), "kind": jax.devices()[0].device_kind},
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


def _outcome(result: Result) -> Outcome:
  details = {name: getattr(result, name) for name in ("stage", "epoch", "epochs_trained")}
  return None if result.diverged else result.logits, details


def _record(seed: int, task: Task, test: Labels, outcome: Outcome) -> dict[str, Any]:
  assert task.val is not None
  logits, details = outcome
  size = max(len(task.val.nodes), len(test.nodes))  # One shape, one compilation.
  sets = {"val": task.val.padded(size), "test": test.padded(size)}
  scores = None if logits is None else {name: score(logits, part) for name, part in sets.items()}
  return {"seed": seed, "diverged": logits is None, **details, "scores": scores}


def _versions() -> dict[str, str]:
  libraries = ("jax", "jaxlib", "flax", "optax", "jraph", "numpy", "scipy")
  return {
    "nodereg_jax": nodereg_jax.__version__,
    "python": platform.python_version(),
    **{name: importlib.metadata.version(name) for name in libraries},
  }
