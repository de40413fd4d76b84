"""What a scenario supplies to `run_experiment`."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jraph
import numpy as np
import scipy.sparse as sp

from nodereg_jax.config import Experiment, Settings
from nodereg_jax.data import Dataset
from nodereg_jax.data.dataset import rows_summing_to_one
from nodereg_jax.graph import host_graph
from nodereg_jax.methods import describe
from nodereg_jax.methods.auto import Choices
from nodereg_jax.training import Labels, Method, Task, Watch, parts_of
from nodereg_jax.training.placement import graph_for

Outcome = tuple[np.ndarray | None, dict[str, Any]]  # Logits (None if diverged), and details.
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
  plan: Plan | Choices, dataset: Dataset, scale: bool, adjacency: sp.sparray
) -> jraph.GraphsTuple:
  """The graph that a plan trains on. With `scale`, rows sum to one unless the method objects."""
  if isinstance(plan, Choices):  # It makes graphs of its own from these edges.
    return host_graph(np.zeros((len(dataset.labels), 0)), adjacency)
  is_scaled = scale and not plan.raw_features
  features = rows_summing_to_one(dataset.features) if is_scaled else dataset.features
  return graph_for(plan.settings, features, adjacency)


class Trial(NamedTuple):
  """One run's data.

  Attributes:
    task: What it trains on.
    sets: The labels to score, which training never sees unless the task holds them too.
    graph: The graph to score on, if not the task's. Its first nodes are the task's.
  """

  task: Task
  sets: Sets
  graph: jraph.GraphsTuple | None = None


class Trained(NamedTuple):
  """A scenario's runs, before they are scored.

  Attributes:
    outcomes: One for each seed.
    sets: Likewise.
    dataset: Facts about the data, for `results.json`.
    config: What `auto` made of the configuration.
  """

  outcomes: list[Outcome]
  sets: list[Sets]
  dataset: dict[str, Any]
  config: dict[str, Any] = {}


class Scenario(NamedTuple):
  """One kind of experiment.

  Attributes:
    gamma: NodeReg's default.
    settings: The protocol's, given the configuration, the dataset's name and the backbone.
    check: Refuses, before any data is read, what does not suit the scenario.
    run: Trains a run for each seed.
  """

  gamma: float
  settings: Callable[[Experiment, str, str], Settings]
  check: Callable[[Experiment, Plan | Choices], None]
  run: Callable[[Experiment, Dataset, Plan | Choices, Sequence[int], Watch], Trained]
