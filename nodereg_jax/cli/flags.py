"""absl flags from the config dataclasses."""

import dataclasses
import typing
from collections.abc import Collection, Sequence
from typing import Any

from absl import flags

from nodereg_jax.config import Fitting, Settings
from nodereg_jax.errors import InputError

_Config = typing.TypeVar("_Config", bound=Fitting)
_DEFINERS: dict[Any, Any] = {
  bool: flags.DEFINE_bool,
  int: flags.DEFINE_integer,
  float: flags.DEFINE_float,
  str: flags.DEFINE_string,
  Sequence[str]: flags.DEFINE_list,
}


def define_flags(
  config: type, values: flags.FlagValues, *, unset: bool = False, skip: Collection[str] = ()
) -> None:
  """Declares a flag for each `option` of a dataclass.

  Args:
    config: The dataclass.
    values: Where to declare them.
    unset: Give the flags no default, because something else decides it.
    skip: Fields that get no flag.
  """
  for field in _options(config):
    if field.name in skip:
      continue
    kind = field.type if field.type in _DEFINERS else typing.get_args(field.type)[0]
    choices = field.metadata.get("choices")
    description = field.metadata["help"] + (f" One of: {', '.join(choices)}." if choices else "")
    default = None if unset else field.default
    _DEFINERS[kind](field.name, default, description, flag_values=values, module_name="nodereg")


def read_flags(config: type, values: flags.FlagValues) -> dict[str, Any]:
  """The values of a dataclass's flags, without those that are unset."""
  pairs = (
    (field.name, values[field.name].value) for field in _options(config) if field.name in values
  )
  return {name: value for name, value in pairs if value is not None}


def define_path(name: str, description: str, values: flags.FlagValues) -> None:
  flags.DEFINE_string(name, None, description, flag_values=values, module_name="nodereg")


def require(values: flags.FlagValues, *names: str) -> None:
  if missing := [f"--{name}" for name in names if not values[name].value]:
    raise InputError(f"This command needs {' and '.join(missing)}.")


def define_training_flags(config: type[Fitting], values: flags.FlagValues) -> None:
  define_flags(config, values)
  define_flags(Settings, values, unset=True)
  description = "A method's hyperparameter, such as bim.confidence=0.6."
  flags.DEFINE_multi_string("method_option", [], description, values, module_name="nodereg")


def read_training_flags(config: type[_Config], values: flags.FlagValues) -> _Config:
  options = {}
  for text in values.method_option:
    name, equals, options[name] = text.partition("=")
    if not equals:
      raise InputError(f"--method_option takes method.name=value, not {text!r}.")
  settings = read_flags(Settings, values)
  return config(**read_flags(config, values), settings=settings, method_options=options)


def _options(config: type) -> list[dataclasses.Field]:
  return [field for field in dataclasses.fields(config) if "help" in field.metadata]
