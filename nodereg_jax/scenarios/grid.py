"""Every combination of some experiments' values, and paired comparisons among them."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.special

from nodereg_jax.auto.overrides import SELF_TRAINING
from nodereg_jax.config import Experiment, Settings
from nodereg_jax.errors import InputError
from nodereg_jax.scenarios.plan import checked

DECIDE_THE_SPLIT = (
  "dataset", "protocol", "imbalance_ratio", "spurious", "data_seed", "samples", "snr",
  "inconsistent", "label_noise",
)  # fmt: skip


class Point(NamedTuple):
  """One experiment of a grid, and its values on the axes that have several."""

  config: Experiment
  values: dict[str, Any]


class Difference(NamedTuple):
  """A mean over paired runs, and its 95% confidence interval, which needs two pairs."""

  mean: float
  interval: tuple[float, float] | None
  pairs: int


def expand(axes: Mapping[str, Sequence[Any]]) -> list[Point]:
  """The checked experiments, in the order of the axes' values.

  An option reaches only the experiments that have its method or regulariser.

  Args:
    axes: Values by the name of a field of `Experiment` or `Settings`, or by `method.option`.
  """
  for flag, option in (("gamma", "nodereg.gamma"), ("regularizer_weight", "nodereg.weight")):
    if option in axes and len(axes.get(flag, ())) > 1:
      raise InputError(f"The option {option} would override every value of {flag}.")
  names = sorted(axes, key=lambda name: name not in DECIDE_THE_SPLIT)
  product = [dict(zip(names, v, strict=True)) for v in itertools.product(*map(axes.get, names))]  # type: ignore[arg-type]
  # What suits no experiment stays, and is refused by name.
  suited = {name for values in product for name in values if _suits(name, values)}
  points: dict[str, Point] = {}
  for values in product:
    kept = {k: v for k, v in values.items() if k not in suited or _suits(k, values)}
    varying = {name: value for name, value in kept.items() if len(axes[name]) > 1}
    points.setdefault(repr(kept), Point(checked(experiment_of(kept)), varying))
  return list(points.values())


def experiment_of(values: Mapping[str, Any]) -> Experiment:
  """As `configured`, from the defaults of the values' scenario."""
  return configured(Experiment(scenario=values.get("scenario", Experiment.scenario)), values)


def configured(config: Experiment, values: Mapping[str, Any]) -> Experiment:
  """Sets fields of `Experiment`, fields of `Settings` and method options, each by its name."""
  settings = {name: value for name, value in values.items() if hasattr(Settings, name)}
  options = {name: value for name, value in values.items() if "." in name}
  return dataclasses.replace(
    config,
    **{name: values[name] for name in values.keys() - settings.keys() - options.keys()},
    settings={**config.settings, **settings},
    method_options={**config.method_options, **options},
  )


def scores_by_seed(results: Mapping[str, Any], part: str, score: str) -> dict[int, Any]:
  """Runs that diverged are left out."""
  return {run["seed"]: run["scores"][part][score] for run in results["runs"] if run["scores"]}


def paired_difference(first: Mapping[int, float], second: Mapping[int, float]) -> Difference | None:
  """First minus second, over the seeds that both have, with Student's t interval."""
  gaps = np.array([first[seed] - second[seed] for seed in first if seed in second])
  if len(gaps) < 2:
    return Difference(float(gaps[0]), None, 1) if len(gaps) else None
  margin = scipy.special.stdtrit(len(gaps) - 1, 0.975) * gaps.std(ddof=1) / len(gaps) ** 0.5
  mean = float(gaps.mean())
  return Difference(mean, (float(mean - margin), float(mean + margin)), len(gaps))


def _suits(name: str, values: Mapping[str, Any]) -> bool:
  method = values.get("method") or Experiment(scenario=values.get("scenario", "imbalance")).method
  regularizer = values.get("regularizer") or ("nodereg" if method == "auto" else "none")
  if name in ("target_statistics", "optimize"):
    return method == "auto"
  if name == "regularizer_weight":
    return regularizer != "none"
  parts = (SELF_TRAINING if method == "auto" else method).replace(" ", "").split("+")
  owner, is_option, _ = ("nodereg.gamma" if name == "gamma" else name).partition(".")
  return not is_option or owner in (*parts, regularizer)
