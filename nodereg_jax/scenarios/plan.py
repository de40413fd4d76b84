"""From an experiment's configuration to the method and the settings that it trains with."""

import dataclasses
from collections.abc import Mapping

from nodereg_jax.config import Experiment
from nodereg_jax.data import DATASETS
from nodereg_jax.errors import check_name
from nodereg_jax.methods import make_method
from nodereg_jax.methods.registry import check_settings
from nodereg_jax.scenarios import imbalance, neighbors, noise, shift
from nodereg_jax.scenarios.authors_settings import for_dataset
from nodereg_jax.scenarios.learners import AutoLearner, MethodLearner
from nodereg_jax.scenarios.scenario import Learner, Plan, Scenario
from nodereg_jax.training import Method, default_settings
from nodereg_jax.training.placement import check_placement

SCENARIOS: Mapping[str, Scenario] = {
  "imbalance": imbalance.SCENARIO,
  "shift": shift.SCENARIO,
  "noise": noise.SCENARIO,
  "neighbors": neighbors.SCENARIO,
}


def make_learner(config: Experiment, dataset: str, method: Method | None = None) -> Learner:
  """Takes the arguments of `make_plan`, and `auto` as a method too."""
  if method is None and config.method == "auto":
    SCENARIOS[config.scenario].check(config, learner := AutoLearner(config))
    return learner
  return MethodLearner(make_plan(config, dataset, method))


def make_plan(config: Experiment, dataset: str, method: Method | None = None) -> Plan:
  """A setting comes from the configuration, else the method, else the protocol.

  Args:
    config: What to run.
    dataset: Its name, for methods whose authors tuned them to it.
    method: A method of your own, instead of `config.method`.
  """
  scenario = SCENARIOS[config.scenario]
  backbone = config.settings.get("backbone", "gcn")
  names = () if method else config.method.split("+")
  tuned_settings, options = for_dataset(config.scenario, names, dataset, backbone)
  if config.regularizer == "nodereg":
    options["nodereg.gamma"] = scenario.gamma
  options |= config.options()
  whole = make_method(method or config.method, config.regularizer or "none", options)
  check_settings(whole, config.settings)
  overrides = {**default_settings(whole), **tuned_settings, **config.settings}
  plan = Plan(whole, dataclasses.replace(scenario.settings(config, dataset, backbone), **overrides))
  scenario.check(config, MethodLearner(plan))
  check_placement(*plan)
  whole.model(plan.settings, 2)  # It refuses the backbones that it cannot use.
  return plan


def checked(config: Experiment, method: Method | None = None) -> Experiment:
  """Refuses wrong names before any data is read."""
  make_learner(config, config.dataset, method)
  check_name("dataset", config.dataset, DATASETS)
  return config
