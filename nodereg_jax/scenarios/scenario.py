"""What a scenario supplies to `run_experiment`."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import jraph
import numpy as np
import scipy.sparse as sp

from nodereg_jax.config import Experiment, Settings
from nodereg_jax.data import Dataset
from nodereg_jax.data.dataset import rows_summing_to_one
from nodereg_jax.methods import describe
from nodereg_jax.training import Callbacks, Labels, Method, Task, parts_of
from nodereg_jax.training.placement import graph_for

Sets = dict[str, Labels]  # What to score, by name.


class Plan(NamedTuple):
  """A method, and the settings that it trains with."""

  method: Method
  settings: Settings

  @property
  def raw_features(self) -> bool:
    return any(part.raw_features for part in parts_of(self.method))

  def describe(self) -> dict[str, Any]:
    return {"settings": dataclasses.asdict(self.settings), "method_options": describe(self.method)}


def make_graph(
  plan: Plan, dataset: Dataset, scale: bool, adjacency: sp.sparray
) -> jraph.GraphsTuple:
  """The graph that a plan trains on. With `scale`, rows sum to one unless the method objects."""
  is_scaled = scale and not plan.raw_features
  features = rows_summing_to_one(dataset.features) if is_scaled else dataset.features
  return graph_for(plan.settings, features, adjacency)


class Trial(NamedTuple):
  """One run's data.

  Attributes:
    task: What it trains on.
    graph: The graph to score on, if not the task's. Its first nodes are the task's.
  """

  task: Task
  graph: jraph.GraphsTuple | None = None


class Trials(NamedTuple):
  """What a protocol makes of a dataset, for any learner.

  Attributes:
    dataset: The graph as the protocol has it; None if each seed draws its own.
    sets: For each seed. A learner may read `train` and `val`.
    facts: About the data, for `results.json`.
    of: Each seed's trial, laid out for one plan.
    seen_nodes: If training may not see the whole graph: how many of its first nodes it may.
    completed: Adds to a method what the scenario prescribes.
  """

  dataset: Dataset | None
  sets: list[Sets]
  facts: dict[str, Any]
  of: Callable[[Plan], list[Trial]]
  seen_nodes: int | None = None
  completed: Callable[[Method], Method] = lambda method: method


class Outcome(NamedTuple):
  """One run, before it is scored.

  Attributes:
    logits: Every node's; None if it diverged.
    details: For `results.json`.
    classes: The predicted ones, if not those with the highest logit.
  """

  logits: np.ndarray | None
  details: dict[str, Any]
  classes: np.ndarray | None = None


class Learner(Protocol):
  """What an experiment scores."""

  @property
  def names(self) -> Sequence[str]:
    """Those of its methods and regulariser."""

  @property
  def parts(self) -> Sequence[Method]:
    """The methods that the scenario's tasks have to suit."""

  def identity(self, config: Experiment) -> dict[str, Any]:
    """All of the configuration that decides its results."""

  def train(
    self, config: Experiment, trials: Trials, seeds: Sequence[int], callbacks: Callbacks
  ) -> tuple[list[Outcome], dict[str, Any]]:
    """An outcome for each seed, and what it made of the configuration."""


class Scenario(NamedTuple):
  """One kind of experiment.

  Attributes:
    gamma: NodeReg's default.
    settings: The protocol's, given the configuration, the dataset's name and the backbone.
    check: Refuses, before any data is read, what does not suit the scenario.
    trials: From the configuration, the dataset and the seeds.
  """

  gamma: float
  settings: Callable[[Experiment, str, str], Settings]
  check: Callable[[Experiment, Learner], None]
  trials: Callable[[Experiment, Dataset, Sequence[int]], Trials]
