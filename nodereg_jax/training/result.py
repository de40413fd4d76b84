"""What a run gives back."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from nodereg_jax.training.method import Named


@dataclasses.dataclass(frozen=True)
class Result:
  """The best epoch of a run's best stage.

  Attributes:
    variables: For `Model.apply`.
    logits: `[nodes, classes]` on the evaluation graph, after `Method.predict`.
    score: The validation score; NaN without validation labels.
    stage: From 0.
    epoch: The number of updates in that stage up to the selected weights.
    epochs_trained: Over all stages.
    diverged: Whether the loss or the logits stopped being finite. The rest is then the best
      before that, if `epoch` is above 0.
  """

  variables: Named
  logits: np.ndarray
  score: float
  stage: int
  epoch: int
  epochs_trained: int
  diverged: bool


def best_stage(history: Sequence[Result]) -> Result:
  scores = [result.score for result in history]
  best = history[-1] if np.isnan(scores[0]) else history[int(np.argmax(scores))]
  epochs = sum(result.epochs_trained for result in history)
  return dataclasses.replace(best, epochs_trained=epochs, diverged=history[-1].diverged)
