"""The noise scenario: does a network learn a weak signal, or memorise the noise?

Each seed draws its own graphs. `test` is the paper's: new nodes linked to the training nodes, whose
noise they inherit. `val` and `independent` are graphs of their own.
"""

from collections.abc import Sequence

import numpy as np

from nodereg_jax.config import Experiment
from nodereg_jax.data import Dataset
from nodereg_jax.data import block_model as blocks
from nodereg_jax.errors import check_name
from nodereg_jax.graph import plain_graph
from nodereg_jax.methods import REGULARIZERS
from nodereg_jax.methods.common import SUPPLIES_MODEL
from nodereg_jax.models import Model
from nodereg_jax.models.patches import PatchNetwork
from nodereg_jax.scenarios.scenario import Learner, Scenario, Sets, Trial, Trials
from nodereg_jax.training import Labels, Method, Settings, Task, combine

_SCORED_NODES = 500
_METHODS = ("erm", "reweight", "balanced_softmax", "pc_softmax")
_SETTINGS = ("hidden", "optimizer", "learning_rate", "anneal", "weight_decay", "epochs")


class NoiseNetwork(Method):
  """`Settings.hidden` is the number of filters for each class."""

  roles = frozenset({SUPPLIES_MODEL})

  def model(self, settings: Settings, num_classes: int) -> Model:
    return PatchNetwork(settings.hidden, blocks.POWER)


def settings(config: Experiment, dataset: str, backbone: str) -> Settings:
  return Settings(
    hidden=20,
    layers=1,
    dropout=0.0,
    optimizer="sgd",
    learning_rate=0.03,
    weight_decay=0.0,
    epochs=100,
  )


def check(config: Experiment, learner: Learner) -> None:
  """The graph is averaged beforehand and the network is fixed, which leaves little to choose."""
  for name in set(learner.names) - REGULARIZERS.keys():
    check_name("method for the noise scenario", name, _METHODS)
  for name in config.settings:
    check_name("setting for the noise scenario", name, _SETTINGS)
  check_name("dataset for the noise scenario", config.dataset, ["generated"])


def trials(config: Experiment, dataset: Dataset, seeds: Sequence[int]) -> Trials:
  tasks, sets = zip(*(make_trial(config.samples, config.snr, seed) for seed in seeds), strict=True)
  facts = {
    "generated": True,
    "nodes": config.samples,
    "features": blocks.WIDTH,
    "score": "accuracy",
  }
  completed = lambda method: combine(method, NoiseNetwork())
  return Trials(None, list(sets), facts, lambda plan: list(tasks), completed=completed)


def make_trial(samples: int, snr: float, seed: int) -> tuple[Trial, Sets]:
  """The last epoch is kept, so `val` serves only to compare settings."""
  rng, signal = np.random.default_rng(seed), blocks.signal_strength(snr, samples)
  draw = lambda size: blocks.draw_nodes(size, signal, rng)
  graphs = lambda: [blocks.averaged(draw(samples), rng) for _ in range(0, _SCORED_NODES, samples)]
  raw = draw(samples)
  parts = {
    "train": [blocks.averaged(raw, rng)],
    "val": graphs(),
    "test": [blocks.averaged(draw(_SCORED_NODES), rng, raw)],
    "independent": graphs(),
  }
  sets, start = {}, 0
  for name, own in parts.items():
    classes = np.concatenate([nodes.classes for nodes in own])
    sets[name], start = Labels.of(start + np.arange(len(classes)), classes), start + len(classes)
  features = np.vstack([nodes.features for own in parts.values() for nodes in own])
  task = Task(plain_graph(features[:samples]), sets["train"], None, 2)
  return Trial(task, plain_graph(features)), sets


SCENARIO = Scenario(0.1, settings, check, trials)
