"""absl flags from the config dataclasses."""

import dataclasses
import typing
from typing import Any

from absl import flags

_DEFINERS: dict[type, Any] = {
  bool: flags.DEFINE_bool,
  int: flags.DEFINE_integer,
  float: flags.DEFINE_float,
  str: flags.DEFINE_string,
}


def define_flags(config: type, values: flags.FlagValues, *, unset: bool = False) -> None:
  """Declares a flag for each `option` of a dataclass.

  Args:
    config: The dataclass.
    values: Where to declare them.
    unset: Give the flags no default, because something else decides it.
  """
  for field in _options(config):
    kind = (typing.get_args(field.type) or (field.type,))[0]
    choices = field.metadata.get("choices")
    description = field.metadata["help"] + (f" One of: {', '.join(choices)}." if choices else "")
    default = None if unset else field.default
    _DEFINERS[kind](field.name, default, description, flag_values=values, module_name="nodereg")


def read_flags(config: type, values: flags.FlagValues) -> dict[str, Any]:
  """The values of a dataclass's flags, without those that are unset."""
  pairs = ((field.name, values[field.name].value) for field in _options(config))
  return {name: value for name, value in pairs if value is not None}


def _options(config: type) -> list[dataclasses.Field]:
  return [field for field in dataclasses.fields(config) if "help" in field.metadata]
