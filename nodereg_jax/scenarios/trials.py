"""Training one method on each seed's trial."""

from collections.abc import Sequence

import numpy as np

from nodereg_jax.scenarios.scenario import Outcome, Plan, Trial
from nodereg_jax.training import Progress, Result, Run, build_model, outputs, train
from nodereg_jax.training.loop import is_sane


def train_trials(
  plan: Plan, trials: Sequence[Trial], seeds: Sequence[int], progress: Progress | None
) -> list[Outcome]:
  runs = [Run(trial.task, *plan, seed) for trial, seed in zip(trials, seeds, strict=True)]
  return [
    _outcome(plan, *pair) for pair in zip(trials, train(runs, progress=progress), strict=True)
  ]


def _outcome(plan: Plan, trial: Trial, result: Result) -> Outcome:
  details = {name: getattr(result, name) for name in ("stage", "epoch", "epochs_trained")}
  if result.diverged or trial.graph is None:
    return None if result.diverged else result.logits, details
  model, task = (
    build_model(*plan, trial.task.num_classes),
    trial.task.replace(eval_graph=trial.graph),
  )
  logits = np.asarray(outputs(model, result.variables, plan.method, task).logits)
  return logits if is_sane(logits) else None, details
