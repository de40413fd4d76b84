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
from nodereg_jax.scenarios import imbalance
from nodereg_jax.scenarios.auto import Outcome, run_auto
from nodereg_jax.scenarios.plan import Plan, checked, make_plan
from nodereg_jax.scenarios.scoring import score, summarize
from nodereg_jax.training import (
  Labels,
  Method,
  Progress,
  Result,
  Run,
  Task,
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
  dataset = dataset or load_dataset(checked(config, method).dataset, config.data_dir)
  plan, protocol = make_plan(config, dataset.name, method), imbalance.PROTOCOLS[config.protocol]
  seeds = range(config.seed, config.seed + config.runs)
  raw = isinstance(plan, Plan) and plan.raw_features
  tasks, tests = zip(*protocol.tasks(dataset, config.imbalance_ratio, seeds, raw), strict=True)
  loaded = time.perf_counter()
  if isinstance(plan, Plan):
    runs = [Run(task, plan.method, plan.settings, s) for task, s in zip(tasks, seeds, strict=True)]
    outcomes = [_outcome(result) for result in train(runs, progress=progress)]
    resolved = {"regularizer": config.regularizer or "none", **plan.describe()}
  else:
    outcomes, resolved = run_auto(dataset.features, tasks, seeds, plan, progress)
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
    "versions": versions(),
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
  sets = {"train": task.train, "val": task.val, "test": test}
  size = max(len(part.nodes) for part in sets.values())  # One shape, one compilation.
  sets = {name: part.padded(size) for name, part in sets.items()}
  scores = None if logits is None else {name: score(logits, part) for name, part in sets.items()}
  return {"seed": seed, "diverged": logits is None, **details, "scores": scores}


def versions() -> dict[str, str]:
  libraries = ("jax", "jaxlib", "flax", "optax", "jraph", "numpy", "scipy")
  return {
    "nodereg_jax": nodereg_jax.__version__,
    "python": platform.python_version(),
    **{name: importlib.metadata.version(name) for name in libraries},
  }
