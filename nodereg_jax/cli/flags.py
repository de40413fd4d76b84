"""absl flags from the config dataclasses."""

import dataclasses
import functools
import os
import typing
from collections.abc import Collection, Sequence
from typing import Any

from absl import flags

from nodereg_jax.config import Fitting, Launch, Settings
from nodereg_jax.errors import InputError

_Config = typing.TypeVar("_Config", bound=Fitting)
_DEFINERS: dict[Any, Any] = {
  bool: flags.DEFINE_bool,
  int: flags.DEFINE_integer,
  float: flags.DEFINE_float,
  str: flags.DEFINE_string,
  Sequence[str]: flags.DEFINE_list,
}


_PARSERS = {int: flags.IntegerParser(), float: flags.FloatParser(), str: flags.ArgumentParser()}


class ListOf(flags.ArgumentParser):
  """Values separated by commas."""

  def __init__(self, kind: type) -> None:
    self._one: Any = _PARSERS[kind]

  def parse(self, argument: Any) -> list[Any]:
    parts = [part.strip() for part in str(argument).split(",")]
    if parts[1:] and not all(parts):
      raise ValueError("the list has an empty value")
    return [self._one.parse(part) for part in parts]

  def flag_type(self) -> str:
    return f"list of {self._one.flag_type()}"


def define_flags(
  config: type,
  values: flags.FlagValues,
  *,
  unset: bool = False,
  skip: Collection[str] = (),
  lists: bool = False,
) -> None:
  """Declares a flag for each `option` of a dataclass.

  Args:
    config: The dataclass.
    values: Where to declare them.
    unset: Give the flags no default, because something else decides it.
    skip: Fields that get no flag.
    lists: Let each flag take a list, unless it is Boolean or its option is `single`.
  """
  for field in _options(config):
    if field.name in skip:
      continue
    kind = field.type if field.type in _DEFINERS else typing.get_args(field.type)[0]
    choices = field.metadata.get("choices")
    description = field.metadata["help"] + (f" One of: {', '.join(choices)}." if choices else "")
    default = None if unset else field.default
    define = _DEFINERS[kind]
    if lists and kind in _PARSERS and not field.metadata.get("single"):
      define = functools.partial(flags.DEFINE, ListOf(kind), serializer=flags.ListSerializer(","))
    define(field.name, default, description, flag_values=values, module_name="nodereg")


def read_flags(config: type, values: flags.FlagValues) -> dict[str, Any]:
  """The values of a dataclass's flags, without those that are unset."""
  pairs = (
    (field.name, values[field.name].value) for field in _options(config) if field.name in values
  )
  return {name: value for name, value in pairs if value is not None}


def define_path(name: str, description: str, values: flags.FlagValues) -> None:
  flags.DEFINE_string(name, None, description, flag_values=values, module_name="nodereg")


def paths(text: str | None) -> list[str]:
  """Paths separated by commas, unless the commas are part of one file's name."""
  if text and os.path.exists(os.path.expanduser(text)):
    return [text]
  return [part.strip() for part in (text or "").split(",") if part.strip()]


def require(values: flags.FlagValues, *names: str) -> None:
  if missing := [f"--{name}" for name in names if not values[name].value]:
    raise InputError(f"This command needs {' and '.join(missing)}.")


def define_training_flags(
  config: type[Fitting], values: flags.FlagValues, *, lists: bool = False
) -> None:
  define_flags(config, values, lists=lists, skip=() if config is Fitting else ["time_limit"])
  define_flags(Launch, values)
  define_flags(Settings, values, unset=True, lists=lists)
  description = "A method's hyperparameter, such as bim.confidence=0.6."
  flags.DEFINE_multi_string("method_option", [], description, values, module_name="nodereg")


def read_training_flags(config: type[_Config], values: flags.FlagValues) -> _Config:
  settings, options = read_flags(Settings, values), read_method_options(values)
  return config(**read_flags(config, values), settings=settings, method_options=options)


def read_method_options(values: flags.FlagValues) -> dict[str, str]:
  options = {}
  for text in values.method_option:
    name, equals, options[name] = text.partition("=")
    if not equals:
      raise InputError(f"--method_option takes method.name=value, not {text!r}.")
  return options


def _options(config: type) -> list[dataclasses.Field]:
  return [field for field in dataclasses.fields(config) if "help" in field.metadata]
