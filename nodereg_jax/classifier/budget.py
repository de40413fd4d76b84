"""What `fit` trains, given the free memory and the time limit."""

import dataclasses
import math

import jax
import numpy as np

from nodereg_jax.classifier import costs
from nodereg_jax.classifier.costs import Size
from nodereg_jax.config import Fitting, Settings
from nodereg_jax.data import limits
from nodereg_jax.errors import InputError
from nodereg_jax.methods import auto
from nodereg_jax.methods.auto import Expert
from nodereg_jax.training import processes
from nodereg_jax.training.placement import check_placement, needs_whole_graph

_BATCH_SIZE, _SAMPLED_STEPS = 512, (200, 1500)
_LEAST_PORTFOLIO = 2.0  # Times its features' cost: below that, no expert would have time to train.


class Budget:
  """Decides from estimates, never from a clock, so that a seed gives the same result again.

  Attributes:
    is_lean: Whether to compute nothing but the nodes' own features.
    notes: What was given up, and why, for the user.
  """

  def __init__(self, size: Size, config: Fitting) -> None:
    self._size, self._config = size, config
    self._limit = config.time_limit or math.inf
    # The least of any process, since all must decide alike.
    free = min(map(int, processes.from_all(b"%d" % limits.available_bytes())))
    limits.check_memory(size.nodes, size.entries, costs.host_bytes(size, lean=True), free)
    asked = Settings(**{"backbone": "mlp", **config.settings})
    self._free, self.notes = free, list[str]()
    self.is_lean = False
    if asked.batch_size or asked.shard_graph:
      self._go_lean("To train on samples or shards")
    elif costs.host_bytes(size, lean=False) > free or not (
      asked.backbone == "mlp" or self._fits(asked, lean=False)
    ):
      self._go_lean("To stay within the free memory")
    elif _LEAST_PORTFOLIO * costs.fixed_seconds(size, lean=False) > self._limit:
      self._go_lean("To stay within the time limit")
    # A named method reads the nodes' own features alone, if they have any.
    self.is_lean |= config.method != "auto" and size.has_own_features

  def experts(self, views: auto.Views, counts: np.ndarray, choices: auto.Choices) -> list[Expert]:
    left = self._limit - costs.fixed_seconds(self._size, self.is_lean)
    if self._config.method != "auto":
      first, others = auto.single_expert(views, self._config.method, choices), []
    elif self.is_lean:
      first, *others = auto.lean_portfolio(views, choices)
    else:
      return self._affordable(auto.portfolio(views, counts, choices), left)
    return self._affordable([self._sized(first, left), *others], left)

  def _go_lean(self, reason: str) -> None:
    if self._config.method == "auto":
      self.notes.append(f"{reason}, auto leaves out most of its experts.")
    self.is_lean = True

  def _fits(self, settings: Settings, lean: bool) -> bool:
    room = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    room = room or self._free - costs.host_bytes(self._size, lean)
    return costs.full_batch_bytes(self._size, settings) <= room

  def _sized(self, expert: Expert, seconds: float) -> Expert:
    """Switches a network to sampling if it has to, and chooses the epochs that suit that."""
    (method, settings), given = expert.build(), self._config.settings
    check_placement(method, settings)
    if "batch_size" not in given and not settings.shard_graph and settings.backbone != "mlp":
      fits, whole = self._fits(settings, self.is_lean), needs_whole_graph(method)
      if whole and not fits:
        raise InputError(
          f"{whole[0]} needs the whole graph in every step, and that is more than the memory. "
          "Choose another method, or add devices with --shard_graph."
        )
      sampled = self._with_epochs(_with(expert, batch_size=_BATCH_SIZE), seconds)
      cost = costs.expert_seconds(self._size, expert)
      is_slow = cost > max(seconds, costs.expert_seconds(self._size, sampled))
      if not whole and (is_slow or not fits):
        reason = "the time limit" if fits else "the free memory"
        self.notes.append(f"To stay within {reason}, training is on sampled neighbourhoods.")
        return sampled
    return self._with_epochs(expert, seconds) if settings.batch_size else expert

  def _with_epochs(self, expert: Expert, seconds: float) -> Expert:
    if "epochs" in self._config.settings:
      return expert
    settings, size = expert.build()[1], self._size
    batches = -(-size.labels // settings.batch_size)
    least, most = (-(-steps // batches) for steps in _SAMPLED_STEPS)
    most = min(most, max(least, settings.epochs))
    spare = seconds - costs.expert_seconds(size, _with(expert, epochs=1))
    affordable = 1 + spare / (size.trainings * costs.epoch_seconds(size, settings))
    return _with(expert, epochs=int(np.clip(affordable, least, most)))

  def _affordable(self, experts: list[Expert], seconds: float) -> list[Expert]:
    """The first one, and as many of the others as fit, by their prior weight."""
    first, *others = experts
    kept, seconds = {first.name}, seconds - costs.expert_seconds(self._size, first)
    for expert in sorted(others, key=lambda expert: -expert.prior):
      if (cost := costs.expert_seconds(self._size, expert)) <= seconds:
        kept, seconds = kept | {expert.name}, seconds - cost
    if dropped := [expert.name for expert in experts if expert.name not in kept]:
      self.notes.append(f"To stay within the time limit, auto leaves out {', '.join(dropped)}.")
    if seconds < 0:
      self.notes.append(
        f"The least that fit can do here takes about {self._limit - seconds:,.0f} s."
      )
    return [expert for expert in experts if expert.name in kept]


def _with(expert: Expert, **settings: int) -> Expert:
  return dataclasses.replace(expert, settings={**expert.settings, **settings})
