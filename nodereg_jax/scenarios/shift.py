"""The shift scenario: train on three environments, and score three others."""

from collections.abc import Sequence

import numpy as np

from nodereg_jax.config import Experiment
from nodereg_jax.data import Dataset
from nodereg_jax.methods import describe
from nodereg_jax.methods.neighbors.deepwalk import DeepWalk
from nodereg_jax.scenarios.scenario import Learner, Plan, Scenario, Sets, Trial, Trials
from nodereg_jax.scenarios.shift_splits import SEEN, shifted
from nodereg_jax.training import Labels, Settings, Task, by_accuracy, by_auc
from nodereg_jax.training.placement import graph_for

# Their losses read no unlabelled node, so components without a label change nothing for them.
_READ_ONLY_LABELS = {
  "erm", "irm", "coral", "dann", "group_dro", "mixup", "center", "contrastive", "reweight",
  "balanced_softmax",
}  # fmt: skip
_DROPOUT = {"citeseer": 0.1, "twitch": 0.0}


def settings(config: Experiment, dataset: str, backbone: str) -> Settings:
  normalization = "batch" if backbone == "gat" else "none"
  return Settings(
    dropout=_DROPOUT.get(dataset, 0.2), weight_decay=0.0, heads=4, normalization=normalization
  )


def check(config: Experiment, learner: Learner) -> None:
  if "deepwalk" in learner.names:
    raise DeepWalk.other_graph()


def trials(config: Experiment, dataset: Dataset, seeds: Sequence[int]) -> Trials:
  data, nodes = shifted(dataset, config.protocol, config.spurious, config.data_seed)
  sets = {name: Labels.of(own, data.labels[own]) for name, own in nodes.items()}
  facts = data.facts() | {"score": "auc" if _is_binary(data) else "accuracy"}
  if "ood_unseen" in nodes:
    facts["ood_with_labelled_twin"] = 1 - len(nodes["ood_unseen"]) / len(nodes["ood"])
  assert data.environments is not None
  of = lambda plan: [make_trial(data, sets, plan, config.protocol)] * len(seeds)
  return Trials(data, [sets] * len(seeds), facts, of, int(np.sum(data.environments < SEEN)))


def make_trial(data: Dataset, sets: Sets, plan: Plan, protocol: str) -> Trial:
  """Leaves the shifted nodes out of the loop under `strict`, and wherever that changes nothing."""
  assert data.environments is not None
  size = int(np.sum(data.environments < SEEN))
  whole = graph_for(plan.settings, data.features, data.adjacency)
  seen = graph_for(plan.settings, data.features[:size], data.adjacency[:size, :size])
  is_apart = len(seen.senders) + data.adjacency[size:, size:].nnz == len(whole.senders)
  is_local = describe(plan.method).keys() <= _READ_ONLY_LABELS
  task = Task(
    seen,
    sets["train"],
    sets["val"],
    data.num_classes,
    by_auc if _is_binary(data) else by_accuracy,
    environments=data.environments[:size],
    sigmoid=_is_binary(data),
  )
  if protocol == "paper" and not (is_apart and is_local and plan.settings.normalization != "batch"):
    # Validation needs only the seen part, but BIM selects from its predictions for all nodes.
    is_spared = is_apart and "bim" not in describe(plan.method)
    task = task.replace(
      graph=whole, eval_graph=seen if is_spared else None, environments=data.environments
    )
  return Trial(task, whole)


def _is_binary(data: Dataset) -> bool:
  return data.num_classes == 2


SCENARIO = Scenario(0.1, settings, check, trials)
