"""The NC-GNN paper's scenario: 20 labels per class, selection and scoring by accuracy."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from nodereg_jax.adjacency import undirected, without_self_loops
from nodereg_jax.config import Experiment
from nodereg_jax.data import Dataset
from nodereg_jax.scenarios.imbalance import check
from nodereg_jax.scenarios.neighbor_splits import flipped, make_split
from nodereg_jax.scenarios.scenario import Plan, Scenario, Sets, Trial, Trials, make_graph
from nodereg_jax.training import Labels, Settings, Task, by_accuracy

_GCN = Settings(input_dropout=0.5, epochs=1000, patience=100)
_BY_BACKBONE: dict[str, dict[str, Any]] = {
  "gat": {
    "dropout": 0.6,
    "input_dropout": 0.6,
    "attention_dropout": 0.6,
    "weight_decay": 2e-3,
  },
}
_CORA_GAT = {"dropout": 0.8, "input_dropout": 0.8, "attention_dropout": 0.3, "weight_decay": 1e-3}
UNSCALED = ("computers", "photo")  # The Amazon graphs keep their binary features.


def settings(config: Experiment, dataset: str, backbone: str) -> Settings:
  changes = _BY_BACKBONE.get(backbone, {})
  if (dataset, backbone) == ("cora", "gat"):
    changes = changes | _CORA_GAT
  if dataset in UNSCALED:
    changes = changes | {"weight_decay": 1e-3, "input_dropout": 0.0}
    if backbone == "sage":  # At the usual rate some runs collapse on these unscaled features.
      changes["learning_rate"] = 0.002
  return dataclasses.replace(_GCN, **changes)


def make_sets(config: Experiment, dataset: Dataset, seed: int) -> Sets:
  """Wrong labels reach the validation set too, as they would a user's; never the test set."""
  rng = np.random.default_rng(seed)
  split, sets = make_split(dataset, config.inconsistent, rng), {}
  for name, nodes in split._asdict().items():
    share = 0 if name == "test" else config.label_noise
    sets[name] = Labels.of(nodes, flipped(dataset.labels[nodes], share, dataset.num_classes, rng))
  return sets


def trials(config: Experiment, dataset: Dataset, seeds: Sequence[int]) -> Trials:
  sets = [make_sets(config, dataset, seed) for seed in seeds]
  adjacency = without_self_loops(undirected(dataset.adjacency))

  def of(plan: Plan) -> list[Trial]:
    graph, classes = (
      make_graph(plan, dataset, dataset.name not in UNSCALED, adjacency),
      dataset.num_classes,
    )
    return [Trial(Task(graph, own["train"], own["val"], classes, by_accuracy)) for own in sets]

  facts = dataset.facts() | {"edges": adjacency.nnz, "score": "accuracy"}
  shaped = dataclasses.replace(dataset, adjacency=adjacency, environments=None)
  return Trials(shaped, sets, facts, of)


SCENARIO = Scenario(0.1, settings, check, trials)
