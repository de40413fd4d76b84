"""The imbalance scenario's protocols: from a dataset to each seed's task and test labels."""

import dataclasses
from collections.abc import Callable, Sequence

import jraph
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected, without_self_loops
from nodereg_jax.config import Experiment
from nodereg_jax.data import Dataset
from nodereg_jax.methods.shift.environments import EnvironmentMethod
from nodereg_jax.scenarios.imbalance_splits import ImbalancedSplit, paper_split, redrawn_split
from nodereg_jax.scenarios.scenario import Learner, Plan, Scenario, Sets, Trial, Trials, make_graph
from nodereg_jax.training import (
  Labels,
  Method,
  Settings,
  Task,
  by_accuracy_and_macro_f1,
  by_macro_f1,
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

  def adjacency(self, dataset: Dataset) -> sp.csr_array:
    adjacency = without_self_loops(undirected(dataset.adjacency))
    if self.doubles_self_loops:
      return adjacency + sp.diags_array(2 * dataset.adjacency.diagonal())
    return adjacency

  def graph(self, dataset: Dataset, plan: Plan | None = None) -> jraph.GraphsTuple:
    return make_graph(plan or Plan(Method(), self.settings), dataset, True, self.adjacency(dataset))

  def tasks(
    self, dataset: Dataset, ratio: float, seeds: Sequence[int], plan: Plan | None = None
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


def check(config: Experiment, learner: Learner) -> None:
  for part in learner.parts:
    if isinstance(part, EnvironmentMethod):
      raise part.missing_environments()


def trials(config: Experiment, dataset: Dataset, seeds: Sequence[int]) -> Trials:
  protocol, ratio = PROTOCOLS[config.protocol], config.imbalance_ratio
  adjacency, sets = protocol.adjacency(dataset), list[Sets]()
  for seed in seeds:
    nodes = protocol.split(dataset, ratio, seed)._asdict()
    sets.append(
      {n: Labels.of(nodes[n], dataset.labels[nodes[n]]) for n in ("train", "val", "test")}
    )

  def of(plan: Plan) -> list[Trial]:
    return [Trial(task) for task, _ in protocol.tasks(dataset, ratio, seeds, plan)]

  facts = dataset.facts() | {"edges": adjacency.nnz, "score": "macro_f1"}
  shaped = dataclasses.replace(dataset, adjacency=adjacency, environments=None)
  return Trials(shaped, sets, facts, of)


SCENARIO = Scenario(1e-5, lambda config, *_: PROTOCOLS[config.protocol].settings, check, trials)
