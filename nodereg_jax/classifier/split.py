"""Obeying a dataset's split: its test labels are set aside, and seen only to be scored."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from nodereg_jax.classifier import scores
from nodereg_jax.data import Dataset
from nodereg_jax.errors import InputError
from nodereg_jax.tables.table import listed


class HiddenLabels(NamedTuple):
  """The test labels.

  Attributes:
    nodes: Those that have one.
    classes: Theirs. Classes that the model lacks are numbered after its own.
    warnings: What the user should know about the split.
  """

  nodes: np.ndarray
  classes: np.ndarray
  warnings: list[str]

  def assess(self, probabilities: np.ndarray, predicted: np.ndarray) -> dict[str, Any] | None:
    """As `scores.assess`, given every node's prediction; None without test labels."""
    if not len(self.nodes):
      return None
    unknown = max(self.classes.max() + 1 - probabilities.shape[1], 0)
    probabilities = np.pad(probabilities[self.nodes], ((0, 0), (0, unknown)))
    return scores.assess(probabilities, predicted[self.nodes], self.classes)


def hide_test_labels(dataset: Dataset) -> tuple[Dataset, HiddenLabels]:
  """The dataset with only its training and validation labels and their classes, and the rest."""
  labels, names = dataset.labels, dataset.classes
  may_train, is_test = labels >= 0, np.zeros(len(labels), bool)
  if split := dataset.public_split:
    is_test[split.test] = labels[split.test] >= 0
    may_train &= np.isin(np.arange(len(labels)), np.append(split.train, split.val)) & ~is_test
  learned = np.unique(labels[may_train])
  if len(learned) < 2:
    found = f"only {listed([names[learned[0]]])}" if len(learned) else "none"
    raise InputError(f"Training needs labels of at least two classes, but has {found}.")
  unknown = np.setdiff1d(labels[is_test], learned)
  numbers = np.full(len(names), -1)
  numbers[np.append(learned, unknown)] = np.arange(len(learned) + len(unknown))

  warnings = []
  if len(unknown):
    warnings.append(
      "These classes have only test labels, so they are never predicted and count as errors: "
      f"{listed([names[label] for label in unknown])}."
    )
  if unused := np.sum((labels >= 0) & ~may_train & ~is_test):
    warnings.append(f"{unused:,} labels are in no part of the split, and were not used.")
  training = dataclasses.replace(
    dataset,
    labels=np.where(may_train, numbers[labels], -1),
    class_names=[names[label] for label in learned],
  )
  return training, HiddenLabels(np.flatnonzero(is_test), numbers[labels[is_test]], warnings)
