"""The whole learner's predictions of labels that it did not see."""

from typing import NamedTuple

import numpy as np
import scipy.special

from nodereg_jax.auto.blend import Blend
from nodereg_jax.auto.blending import Blender
from nodereg_jax.auto.decision import fit_decision
from nodereg_jax.auto.learner import MIN_TARGETS, Fitted
from nodereg_jax.auto.situations import Situation


class CrossPredictions(NamedTuple):
  """Each fold's rows, from experts, blends and a calibration fitted to the other folds.

  Attributes:
    probabilities: `[rows, classes]`, for `fitted.held_out`'s rows.
    classes: `[rows]`: the decision.
    unlabelled: `[sample, classes]`: the same models' probabilities for its unlabelled nodes.
  """

  probabilities: np.ndarray
  classes: np.ndarray
  unlabelled: np.ndarray


def held_out_predictions(fitted: Fitted, *, use_edges: bool = True) -> CrossPredictions:
  held, num_classes = fitted.held_out, len(fitted.class_shares.shares)
  probabilities, classes = np.zeros((len(held.nodes), num_classes)), np.zeros(len(held.nodes), int)
  unlabelled = np.zeros((len(held.unlabelled_nodes), num_classes))
  row_situations = fitted.held_out_situations
  sample_situations = fitted.scored.inputs.situations[held.unlabelled_nodes]
  situations = np.unique(np.append(row_situations, sample_situations))
  for fold in np.unique(held.folds):
    own = held.folds == fold
    blender = Blender(held, row_situations, fitted.class_shares.shares, ~own, fitted.holdout)
    if use_edges:
      blends = {index: blender.calibrated(Situation(index)) for index in situations}
    else:
      blends = dict.fromkeys(situations, blender.without_edges())
    of_rows = _probabilities(blends, held.log_probs, row_situations)
    of_sample = _probabilities(blends, held.unlabelled, sample_situations)
    decision = fit_decision(
      of_sample if len(of_sample) >= MIN_TARGETS else of_rows,
      fitted.score,
      shares_are_known=fitted.class_shares.is_random,
    )
    probabilities[own], classes[own] = of_rows[own], decision(of_rows[own])
    unlabelled[held.unlabelled_folds == fold] = of_sample[held.unlabelled_folds == fold]
  return CrossPredictions(probabilities, classes, unlabelled)


def _probabilities(
  blends: dict[int, Blend], log_probs: np.ndarray, situations: np.ndarray
) -> np.ndarray:
  logits = np.zeros(log_probs.shape[1:])
  for situation, blend in blends.items():
    is_own = situations == situation
    logits[is_own] = blend(log_probs[:, is_own])
  return scipy.special.softmax(logits, axis=1)
