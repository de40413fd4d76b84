"""Training one method on each seed's trial."""

from collections.abc import Sequence

import numpy as np

from nodereg_jax.scenarios.scenario import Outcome, Plan, Trial
from nodereg_jax.training import Result, Run, Watch, build_model, train
from nodereg_jax.training.loop import is_sane
from nodereg_jax.training.placement import host_outputs


def train_trials(
  plan: Plan, trials: Sequence[Trial], seeds: Sequence[int], watch: Watch
) -> list[Outcome]:
  runs = [Run(trial.task, *plan, seed) for trial, seed in zip(trials, seeds, strict=True)]
  return [
    _outcome(plan, *pair) for pair in zip(trials, train(runs, **watch._asdict()), strict=True)
  ]


def _outcome(plan: Plan, trial: Trial, result: Result) -> Outcome:
  details = {name: getattr(result, name) for name in ("stage", "epoch", "epochs_trained")}
  if result.diverged or trial.graph is None:
    return None if result.diverged else result.logits, details
  model, task = (
    build_model(*plan, trial.task.num_classes),
    trial.task.replace(eval_graph=trial.graph),
  )
  logits = np.asarray(
    host_outputs(model, result.variables, plan.method, task, plan.settings).logits
  )
  return logits if is_sane(logits) else None, details
