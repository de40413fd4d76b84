"""From an experiment's configuration to the method and the settings that it trains with."""

import dataclasses
from typing import Any, NamedTuple

from nodereg_jax.config import Experiment, Settings
from nodereg_jax.data import DATASETS
from nodereg_jax.errors import check_name
from nodereg_jax.methods import describe, make_method
from nodereg_jax.methods.auto import Choices
from nodereg_jax.scenarios import imbalance
from nodereg_jax.scenarios.authors_settings import for_dataset
from nodereg_jax.training import Method, default_settings, parts_of


class Plan(NamedTuple):
  method: Method
  settings: Settings

  @property
  def raw_features(self) -> bool:
    return any(part.raw_features for part in parts_of(self.method))

  def describe(self) -> dict[str, Any]:
    return {"settings": dataclasses.asdict(self.settings), "method_options": describe(self.method)}


def make_plan(config: Experiment, dataset: str, method: Method | None = None) -> Plan | Choices:
  """A setting comes from the configuration, else the method, else the protocol.

  Args:
    config: What to run. For `auto`, the result is what it fixes.
    dataset: Its name, for methods whose authors tuned them to it.
    method: A method of your own, instead of `config.method`.
  """
  check_name("protocol", config.protocol, imbalance.PROTOCOLS)
  if method is None and config.method == "auto":
    return Choices.of(config)
  protocol = imbalance.PROTOCOLS[config.protocol]
  tuned_settings, options = for_dataset(() if method else config.method.split("+"), dataset)
  if config.regularizer == "nodereg":
    options["nodereg.gamma"] = imbalance.GAMMA
  whole = make_method(
    method or config.method, config.regularizer or "none", options | config.options()
  )
  overrides = {**default_settings(whole), **tuned_settings, **config.settings}
  return Plan(whole, dataclasses.replace(protocol.settings, **overrides))


def checked(config: Experiment, method: Method | None = None) -> Experiment:
  """Refuses wrong names before any data is read."""
  make_plan(config, config.dataset, method)
  check_name("dataset", config.dataset, DATASETS)
  return config
