"""The imbalance scenario's protocols: from a dataset to each seed's task and test labels."""

import dataclasses
from collections.abc import Callable, Sequence

import jraph
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected, without_self_loops
from nodereg_jax.config import Experiment
from nodereg_jax.data import Dataset
from nodereg_jax.methods.auto import Choices
from nodereg_jax.methods.shift.environments import EnvironmentMethod
from nodereg_jax.scenarios.auto import run_auto
from nodereg_jax.scenarios.imbalance_splits import ImbalancedSplit, paper_split, redrawn_split
from nodereg_jax.scenarios.scenario import Plan, Scenario, Trained, Trial, make_graph
from nodereg_jax.scenarios.trials import train_trials
from nodereg_jax.training import (
  Labels,
  Method,
  Settings,
  Task,
  Watch,
  by_accuracy_and_macro_f1,
  by_macro_f1,
  parts_of,
)
from nodereg_jax.training.task import Selection


@dataclasses.dataclass(frozen=True)
class Protocol:
  """How an experiment is set up.

  Attributes:
    split: From a dataset, an imbalance ratio and a seed.
    selection: The validation score that picks the epoch.
    settings: The defaults.
    doubles_self_loops: Whether a self-loop of the raw files adds to the model's own.
  """

  split: Callable[[Dataset, float, int], ImbalancedSplit]
  selection: Selection
  settings: Settings
  doubles_self_loops: bool

  def graph(self, dataset: Dataset, plan: Plan | Choices | None = None) -> jraph.GraphsTuple:
    adjacency = without_self_loops(undirected(dataset.adjacency))
    if self.doubles_self_loops:
      adjacency = adjacency + sp.diags_array(2 * dataset.adjacency.diagonal())
    return make_graph(plan or Plan(Method(), self.settings), dataset, True, adjacency)

  def tasks(
    self, dataset: Dataset, ratio: float, seeds: Sequence[int], plan: Plan | Choices | None = None
  ) -> list[tuple[Task, Labels]]:
    """Each seed's task, and apart from it the test labels."""
    splits = [self.split(dataset, ratio, seed) for seed in seeds]
    graph = self.graph(dataset, plan)
    return [self.task(dataset, graph, split) for split in splits]

  def task(
    self, dataset: Dataset, graph: jraph.GraphsTuple, split: ImbalancedSplit
  ) -> tuple[Task, Labels]:
    train, val, test = (Labels.of(nodes, dataset.labels[nodes]) for nodes in split[:3])
    return Task(graph, train, val, dataset.num_classes, self.selection, pool=split.pool), test


PROTOCOLS = {
  "paper": Protocol(
    split=lambda dataset, ratio, seed: paper_split(dataset, ratio),
    selection=by_macro_f1,
    settings=Settings(
      dropout=0.2, input_dropout=0.2, init_scheme="fan_out", learning_rate=0.08, weight_decay=1e-5
    ),
    doubles_self_loops=True,
  ),
  "redrawn": Protocol(
    split=redrawn_split,
    selection=by_accuracy_and_macro_f1,
    settings=Settings(hidden=256, decay_last_layer=False, plateau=100, epochs=2000),
    doubles_self_loops=False,
  ),
}


def check(config: Experiment, plan: Plan | Choices) -> None:
  for part in parts_of(plan.method) if isinstance(plan, Plan) else ():
    if isinstance(part, EnvironmentMethod):
      raise part.missing_environments()


def run(
  config: Experiment,
  dataset: Dataset,
  plan: Plan | Choices,
  seeds: Sequence[int],
  watch: Watch,
) -> Trained:
  pairs = PROTOCOLS[config.protocol].tasks(dataset, config.imbalance_ratio, seeds, plan)
  tasks = [task for task, _ in pairs]
  sets = [{"train": task.train, "val": task.val, "test": test} for task, test in pairs if task.val]
  facts = dataset.facts() | {"edges": len(tasks[0].graph.senders), "score": "macro_f1"}
  if isinstance(plan, Choices):
    outcomes, resolved = run_auto(dataset.features, tasks, seeds, plan, watch, prior_power=0.75)
    return Trained(outcomes, sets, facts, resolved)
  return Trained(train_trials(plan, list(map(Trial, tasks, sets)), seeds, watch), sets, facts)


SCENARIO = Scenario(1e-5, lambda config, *_: PROTOCOLS[config.protocol].settings, check, run)
