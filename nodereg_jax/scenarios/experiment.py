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
from nodereg_jax.errors import InputError, check_name
from nodereg_jax.methods import describe, make_method
from nodereg_jax.scenarios import imbalance
from nodereg_jax.scenarios.scoring import score, summarize
from nodereg_jax.training import Labels, Method, Progress, Result, Run, default_settings, train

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
  full_method = make_method(method or config.method, config.regularizer, _options(config))
  settings = dataclasses.replace(
    protocol.settings, **{**default_settings(full_method), **config.settings}
  )
  dataset = dataset or load_dataset(config.dataset, config.data_dir)
  seeds = range(config.seed, config.seed + config.runs)
  tasks, tests = zip(*protocol.tasks(dataset, config.imbalance_ratio, seeds), strict=True)
  runs = [Run(task, full_method, settings, seed) for task, seed in zip(tasks, seeds, strict=True)]
  loaded = time.perf_counter()
  results = train(runs, progress=progress)
  trained = time.perf_counter()

  records = [_record(*parts) for parts in zip(runs, results, tests, strict=True)]
  scores = [record["scores"] for record in records if record["scores"]]
  return {
    "format_version": RESULTS_FORMAT,
    "config": dataclasses.asdict(config)
    | {
      "dataset": dataset.name,
      "method": config.method if method is None else "+".join(describe(method)),
      "data_dir": config.data_dir and str(config.data_dir),
      "settings": dataclasses.asdict(settings),
      "method_options": describe(full_method),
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


def _options(config: Experiment) -> dict[str, Any]:
  """The method options, with the regulariser's own flags among them."""
  options: dict[str, Any] = {}
  if config.regularizer == "nodereg":
    options["nodereg.gamma"] = imbalance.GAMMA if config.gamma is None else config.gamma
  elif config.gamma is not None:
    raise InputError("gamma belongs to NodeReg; add --regularizer=nodereg.")
  if config.regularizer_weight is not None:
    if config.regularizer == "none":
      raise InputError("regularizer_weight needs a regulariser; add one with --regularizer.")
    options[f"{config.regularizer}.weight"] = config.regularizer_weight
  return options | dict(config.method_options)


def _record(run: Run, result: Result, test: Labels) -> dict[str, Any]:
  assert run.task.val is not None
  size = max(len(run.task.val.nodes), len(test.nodes))  # One shape, one compilation.
  sets = {"val": run.task.val.padded(size), "test": test.padded(size)}
  return {
    "seed": run.seed,
    "diverged": result.diverged,
    "stage": result.stage,
    "epoch": result.epoch,
    "epochs_trained": result.epochs_trained,
    "scores": None if result.diverged else {k: score(result.logits, v) for k, v in sets.items()},
  }


def _versions() -> dict[str, str]:
  libraries = ("jax", "jaxlib", "flax", "optax", "jraph", "numpy", "scipy")
  return {
    "nodereg_jax": nodereg_jax.__version__,
    "python": platform.python_version(),
    **{name: importlib.metadata.version(name) for name in libraries},
  }
