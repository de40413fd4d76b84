"""Which experts to train, given the machine's memory and the time limit."""

import math

import jax
import numpy as np

from nodereg_jax.auto import costs
from nodereg_jax.auto.costs import Size
from nodereg_jax.auto.experts import Expert, GraphNetwork
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.network_portfolio import lean_network, named_network
from nodereg_jax.auto.overrides import Overrides
from nodereg_jax.auto.portfolio import Portfolio, label_propagations, portfolio
from nodereg_jax.config import Fitting, Settings
from nodereg_jax.data import limits
from nodereg_jax.errors import InputError
from nodereg_jax.training import processes
from nodereg_jax.training.placement import check_placement, needs_whole_graph

_USABLE_MEMORY = 0.8
_BATCH_SIZE, _SAMPLED_STEPS = 512, (200, 1500)
_LEAST_PORTFOLIO = 2.0  # Times its features' cost: below that, no expert would have time to train.


class Budget:
  """Decides from estimates, never from a clock or the free memory, so that a seed repeats.

  Attributes:
    is_lean: Whether to compute nothing but the nodes' own features.
    notes: What was given up, and why, for the user.
  """

  def __init__(self, size: Size, config: Fitting) -> None:
    self._size, self._config = size, config
    self._limit = config.time_limit or math.inf
    # The least of any process, since all must decide alike.
    installed = min(map(int, processes.from_all(b"%d" % limits.installed_bytes())))
    self._memory, self.notes = int(_USABLE_MEMORY * installed), list[str]()
    asked = Settings(**{"backbone": "mlp", **config.settings})
    self.is_lean = False
    if asked.batch_size or asked.shard_graph:
      self._go_lean("To train on samples or shards")
    elif costs.host_bytes(size, lean=False) > self._memory or not (
      asked.backbone == "mlp" or self._fits(asked, lean=False)
    ):
      self._go_lean("To stay within the memory")
    elif self._is_short_of_time():
      self._go_lean("To stay within the time limit")
    # A named method reads the nodes' own features alone, if they have any.
    self.is_lean |= config.method != "auto" and size.has_own_features
    needed = costs.host_bytes(size, self.is_lean)
    advice = "" if self.is_lean else " With --batch_size=512, auto needs far less."
    limits.check_memory(size.nodes, size.entries, needed, limits.available_bytes(), advice)

  def experts(self, graph: GraphFeatures, overrides: Overrides) -> list[Expert]:
    size, method = self._size, self._config.method
    left = self._limit - costs.fixed_seconds(size, self.is_lean)
    if method != "auto":
      candidates = Portfolio([self._sized(named_network(graph, method, overrides), left)])
    elif self.is_lean:
      network = self._sized(lean_network(graph, overrides), left)
      candidates = Portfolio([network, *label_propagations(graph, size)])
    else:
      candidates = portfolio(graph, size, overrides)
    return self._affordable(candidates, left)

  def _seconds(self, expert: Expert) -> float:
    """If it stays to the end."""
    each = [own.cost(self._size) for own in (expert, *expert.variants())]
    return max(each) * self._size.trainings + sum(each[1:])

  def _is_short_of_time(self) -> bool:
    """On a small graph, the features take less than the lean network's compilation."""
    full, lean = (costs.fixed_seconds(self._size, lean) for lean in (False, True))
    return _LEAST_PORTFOLIO * full > self._limit and full - lean > costs.COMPILE_SECONDS

  def _go_lean(self, reason: str) -> None:
    if self._config.method == "auto":
      self.notes.append(f"{reason}, auto leaves out most of its experts.")
    self.is_lean = True

  def _fits(self, settings: Settings, lean: bool) -> bool:
    room = (jax.local_devices()[0].memory_stats() or {}).get("bytes_limit")
    room = room or self._memory - costs.host_bytes(self._size, lean)
    return costs.full_batch_bytes(self._size, settings) <= room

  def _sized(self, expert: GraphNetwork, seconds: float) -> GraphNetwork:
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
      sampled = self._with_epochs(expert.with_settings(batch_size=_BATCH_SIZE), seconds)
      cost = self._seconds(expert)
      is_slow = cost > max(seconds, self._seconds(sampled))
      if not whole and (is_slow or not fits):
        reason = "the time limit" if fits else "the memory"
        self.notes.append(f"To stay within {reason}, training is on sampled neighbourhoods.")
        return sampled
    return self._with_epochs(expert, seconds) if settings.batch_size else expert

  def _with_epochs(self, expert: GraphNetwork, seconds: float) -> GraphNetwork:
    if "epochs" in self._config.settings:
      return expert
    settings, size = expert.build()[1], self._size
    batches = -(-size.labels // settings.batch_size)
    least, most = (-(-steps // batches) for steps in _SAMPLED_STEPS)
    most = min(most, max(least, settings.epochs))
    spare = seconds - self._seconds(expert.with_settings(epochs=1))
    affordable = 1 + spare / (size.trainings * costs.epoch_seconds(size, settings))
    return expert.with_settings(epochs=int(np.clip(affordable, least, most)))

  def _affordable(self, candidates: Portfolio, seconds: float) -> list[Expert]:
    """The first expert, then the others by their prior weight, then with a limit the extras."""
    (first, *others), extras = candidates.experts, candidates.extras
    extras = extras if self._config.time_limit else []
    kept, seconds = {first.name}, seconds - self._seconds(first)
    for expert in [*sorted(others, key=lambda expert: -expert.prior), *extras]:
      if (cost := self._seconds(expert)) <= seconds:
        kept, seconds = kept | {expert.name}, seconds - cost
    if dropped := [expert.name for expert in others if expert.name not in kept]:
      self.notes.append(f"To stay within the time limit, auto leaves out {', '.join(dropped)}.")
    if seconds < 0:
      self.notes.append(
        f"The least that fit can do here takes about {self._limit - seconds:,.0f} s."
      )
    return [expert for expert in (first, *others, *extras) if expert.name in kept]
