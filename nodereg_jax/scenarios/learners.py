"""The two kinds of learner that a scenario's trials are given to: one method, or `auto`."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from nodereg_jax import auto
from nodereg_jax.auto.experts import describe_expert
from nodereg_jax.auto.holdout import validation_set
from nodereg_jax.config import Experiment, Fitting
from nodereg_jax.errors import InputError
from nodereg_jax.methods import describe
from nodereg_jax.parallel import blas_threads_for
from nodereg_jax.scenarios.scenario import Outcome, Plan, Sets, Trial, Trials
from nodereg_jax.training import Callbacks, Method, Result, Run, build_model, parts_of, train
from nodereg_jax.training.loop import is_sane
from nodereg_jax.training.placement import host_outputs


@dataclasses.dataclass(frozen=True)
class MethodLearner:
  """Trains one plan on each seed's task, and selects its epoch on the validation set."""

  plan: Plan

  @property
  def names(self) -> Sequence[str]:
    return list(describe(self.plan.method))

  @property
  def parts(self) -> Sequence[Method]:
    return parts_of(self.plan.method)

  def identity(self, config: Experiment) -> dict[str, Any]:
    """Two spellings of one plan are the same experiment."""
    spelled = dict.fromkeys(dataclasses.asdict(Fitting()).keys() - {"seed"})
    return dataclasses.asdict(config) | spelled | self.plan.describe() | {"order": self.names}

  def train(
    self, config: Experiment, trials: Trials, seeds: Sequence[int], callbacks: Callbacks
  ) -> tuple[list[Outcome], dict[str, Any]]:
    plan, tasks = (
      self.plan._replace(method=trials.completed(self.plan.method)),
      trials.of(self.plan),
    )
    runs = [Run(trial.task, *plan, seed) for trial, seed in zip(tasks, seeds, strict=True)]
    results = train(runs, **callbacks._asdict())
    outcomes = [_outcome(plan, *pair) for pair in zip(tasks, results, strict=True)]
    return outcomes, {"regularizer": config.regularizer or "none", **self.plan.describe()}


class AutoLearner:
  """`auto.fit` on each seed's training labels, with its validation set as the holdout."""

  names: Sequence[str] = ("auto",)
  parts: Sequence[Method] = ()

  def __init__(self, config: Experiment) -> None:
    if config.settings.get("batch_size") or config.settings.get("shard_graph"):
      raise InputError("auto needs the whole graph on one device here; name a --method.")
    auto.Overrides.of(config)

  def identity(self, config: Experiment) -> dict[str, Any]:
    return dataclasses.asdict(config)

  def train(
    self, config: Experiment, trials: Trials, seeds: Sequence[int], callbacks: Callbacks
  ) -> tuple[list[Outcome], dict[str, Any]]:
    score = "macro_f1" if trials.facts["score"] == "macro_f1" else "accuracy"
    score = config.optimize or score
    outcomes, experts = [], dict[str, Any]()
    for index, (sets, seed) in enumerate(zip(trials.sets, seeds, strict=True)):
      own = dataclasses.replace(config, seed=seed, optimize=score)
      fitted, prediction = _fit_auto(
        own, trials, sets, callbacks.part(index, index + 1, len(seeds))
      )
      names = [expert.name for expert in fitted.held_out.experts]
      logits = np.log(prediction.probabilities + 1e-30, dtype=np.float32)
      details = {"blend": dict(zip(names, fitted.weights.tolist(), strict=True))}
      outcomes.append(Outcome(logits - logits.mean(axis=1)[:, None], details, prediction.classes))
      experts |= {expert.name: describe_expert(expert) for expert in fitted.held_out.experts}
    shift = {"defence": fitted.shift.describe()} if fitted.shift else {}
    return outcomes, {"optimize": score, "experts": list(experts.values()), **shift}


def _fit_auto(
  config: Experiment, trials: Trials, sets: Sets, callbacks: Callbacks
) -> tuple[auto.Fitted, auto.Prediction]:
  """Trains on the seen nodes, and predicts all."""
  assert trials.dataset is not None
  whole, labels = trials.dataset, np.full(len(trials.dataset.labels), -1)
  for part in (sets["train"], sets["val"]):
    labels[part.nodes] = part.classes
  whole = dataclasses.replace(whole, labels=labels, public_split=None)
  seen = whole if trials.seen_nodes is None else whole.subgraph(slice(trials.seen_nodes))
  holdout = validation_set(len(seen.labels), np.asarray(sets["val"].nodes))
  with blas_threads_for(len(labels)):
    fitted = auto.fit(seen, config, holdout, callbacks=callbacks)
    return fitted, fitted.prediction if seen is whole else fitted.model.predict(whole)


def _outcome(plan: Plan, trial: Trial, result: Result) -> Outcome:
  details = {name: getattr(result, name) for name in ("stage", "epoch", "epochs_trained")}
  if result.diverged or trial.graph is None:
    return Outcome(None if result.diverged else result.logits, details)
  model = build_model(*plan, trial.task.num_classes)
  task = trial.task.replace(eval_graph=trial.graph)
  output = host_outputs(model, result.variables, plan.method, task, plan.settings)
  return Outcome(np.asarray(output.logits) if is_sane(output.logits) else None, details)
