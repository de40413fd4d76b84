"""The error that bad input raises.

Messages are written once, with the command line's flags. Python's callers read them with the
matching arguments instead.
"""

import json
import re
from collections.abc import Collection

# How the fields of `config.py` are passed, where that is not as `name="value"`.
_LISTS = {"unlabelled", "categorical", "text", "ignore", "numeric"}
_SWITCHES = {
  "header", "directed", "case_sensitive", "bipartite", "allow_unlisted", "target_statistics",
  "linear_head", "residual", "anneal", "decay_last_layer", "shard_graph",
}  # fmt: skip
_OF_FITTING = {"optimize", "seed", "target_statistics", "time_limit"}
_OF_SETTINGS = {
  "backbone", "hidden", "layers", "heads", "dropout", "input_dropout", "attention_dropout",
  "linear_head", "residual", "normalization", "init_scheme", "optimizer", "learning_rate", "anneal",
  "weight_decay", "decay_last_layer", "plateau", "epochs", "patience", "batch_size", "fanout",
  "shard_graph",
}  # fmt: skip
_COLUMNS = {"id", "label", "source", "target", "weight", "edge_type", "environment", "split"}

_PLAIN_VALUE = r"[\w+-]+(?:[.,][\w+-]+)*"
_IN_DOUBLE_QUOTES = r'"(?:[^"\\]|\\.)*"'
_IN_SINGLE_QUOTES = r"'(?:[^'\\]|\\.)*'"
# Quoted text is matched too, so that a flag inside it is passed over.
_QUOTED_OR_FLAG = re.compile(
  rf"(?<!\w)(?:{_IN_SINGLE_QUOTES}|{_IN_DOUBLE_QUOTES})(?!\w)"
  rf"|(?<![^\s(])--(?P<name>[a-z][a-z_]*)(?:=(?P<value>{_IN_DOUBLE_QUOTES}|{_PLAIN_VALUE}))?"
  r"(?=[.,;:)]*(?:\s|$))"
)


class InputError(ValueError):
  """A problem that the caller can fix. The command line prints `with_flags` alone."""

  @property
  def with_flags(self) -> str:
    """The message as it was written."""
    return super().__str__()

  def __str__(self) -> str:
    return as_arguments(self.with_flags)


def check_name(kind: str, name: str, valid: Collection[str]) -> None:
  """Refuses a name outside `valid`, and lists the valid ones."""
  if name not in valid:
    raise InputError(f"Unknown {kind} {name!r}. Choose from: {', '.join(valid)}.")


def flag(name: str, value: str) -> str:
  """For a message: `--name=value` with the user's own text, quoted if a shell needs that."""
  is_plain = re.fullmatch(_PLAIN_VALUE, value)
  return f"--{name}={value if is_plain else _quoted(value)}"


def as_arguments(text: str) -> str:
  """A message with Python's arguments in the place of flags: `--noheader` is `header=False`."""
  return _QUOTED_OR_FLAG.sub(
    lambda found: _argument(found["name"], found["value"]) if found["name"] else found[0], text
  )


def _argument(name: str, value: str | None) -> str:
  if name in _SWITCHES:
    literal = "True"
  elif name.removeprefix("no") in _SWITCHES:
    name, literal = name.removeprefix("no"), "False"
  else:
    literal = "" if value is None else _literal(name, value)
  if name in _OF_SETTINGS:
    return f'settings={{"{name}": {literal or "..."}}}'
  if name in _OF_FITTING:
    return f"Fitting({name}={literal or '...'})"
  return f"{name}={literal}"


def _literal(name: str, value: str) -> str:
  quoted = value if value.startswith('"') else _quoted(value)
  if name == "unlabelled":
    return "[]" if quoted == '""' else "[" + quoted.replace(",", '", "') + "]"
  if name in _LISTS:
    return f"[{quoted}]"
  is_number = re.fullmatch(r"-?\d+(\.\d+)?(e-?\d+)?", value)
  return value if is_number and name not in _COLUMNS else quoted  # A position is text: id="1".


def _quoted(text: str) -> str:
  return json.dumps(text, ensure_ascii=False)
