"""What the user has fixed about the networks. `auto` chooses the rest."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

from nodereg_jax.config import Fitting
from nodereg_jax.errors import InputError
from nodereg_jax.methods.neighbors.deepwalk import DeepWalk
from nodereg_jax.methods.registry import check_settings, describe, make_method

SELF_TRAINING = "balanced_softmax+double_balancing+smoothing"


@dataclasses.dataclass(frozen=True)
class Overrides:
  """It is false if nothing is fixed.

  Attributes:
    settings: Fields of `Settings`, for every network; `backbone` for those on the graph only.
    regularizer: Of the networks on the graph. Default: they try NodeReg.
    options: Of those networks' methods and regulariser.
  """

  settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
  regularizer: str | None = None
  options: Mapping[str, Any] = dataclasses.field(default_factory=dict)

  @classmethod
  def of(cls, config: Fitting) -> Self:
    """Also checks the names, before any data is read."""
    overrides = cls(config.settings, config.regularizer, config.options())
    if config.settings.get("plateau"):
      raise InputError("plateau needs validation labels, which these networks train without.")
    if config.method == "auto":
      make_method(SELF_TRAINING, config.regularizer or "nodereg", overrides.options)
    else:
      method = make_method(config.method, config.regularizer or "none", overrides.options)
      check_settings(method, config.settings)
      if "deepwalk" in describe(method):
        raise DeepWalk.other_graph()
    return overrides

  def __bool__(self) -> bool:
    return bool(self.settings or self.regularizer or self.options)

  @property
  def fixes_regularizer(self) -> bool:
    return self.regularizer is not None or any(n.startswith("nodereg.") for n in self.options)

  @property
  def supervised_options(self) -> dict[str, Any]:
    """Those that a network without pseudo-labels or smoothing can take."""
    unused = ("double_balancing.", "smoothing.")
    return {name: value for name, value in self.options.items() if not name.startswith(unused)}
