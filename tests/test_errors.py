import dataclasses
import pickle
from collections.abc import Sequence

import pytest

from nodereg_jax.config import Fitting, Reading, Settings
from nodereg_jax.errors import InputError, as_arguments, flag


@pytest.mark.parametrize(
  ("written", "shown"),
  [
    ("Name it with --label, or --labels.", "Name it with label=, or labels=."),
    ("Say --header or --noheader.", "Say header=True or header=False."),
    ("Pass --id=1 (see --optimize)", 'Pass id="1" (see Fitting(optimize=...))'),
    ("Try --time_limit=2.5.", "Try Fitting(time_limit=2.5)."),
    ("With --batch_size=512, less.", 'With settings={"batch_size": 512}, less.'),
    ("Lower --learning_rate.", 'Lower settings={"learning_rate": ...}.'),
    ("Use fit's --environment, or 'x'.", "Use fit's environment=, or 'x'."),
    (f"Pass {flag('unlabelled', 'TBD,-1')}; or", 'Pass unlabelled=["TBD", "-1"]; or'),
    (f"Pass {flag('unlabelled', 'n.a.,no label')}.", 'Pass unlabelled=["n.a.", "no label"].'),
    (f"Pass {flag('unlabelled', '')}.", "Pass unlabelled=[]."),
    (f"Pass {flag('ignore', 'a, b --id')}.", 'Pass ignore=["a, b --id"].'),
  ],
)
def test_flags_become_arguments(written, shown):
  assert as_arguments(written) == shown
  assert as_arguments(shown) == shown


@pytest.mark.parametrize("value", ["--id", "a --id b", "it's --id", "it's \" --id \\", "--"])
def test_the_users_text_stays(value):
  start = f"a--id/my --id.csv, row 2: {value!r} is wrong; pass "
  assert as_arguments(start + "--id.") == start + "id=."


@pytest.mark.parametrize("config", [Reading, Fitting, Settings])
def test_every_flag_becomes_python_that_sets_its_field(config):
  """A new field may have to be listed in `errors.py`."""
  for field in dataclasses.fields(config):
    if "help" not in field.metadata:
      continue
    if field.type in (bool, bool | None):
      written, expected = f"--no{field.name}", False
    elif field.type in (Sequence[str], Sequence[str] | None):
      written, expected = f"--{field.name}=a", ["a"]
    else:
      expected = "a" if field.type in (str, str | None) else 2
      written = f"--{field.name}={expected}"
    shown = as_arguments(written)
    call = shown if config is Fitting and shown.startswith("Fitting(") else f"Fitting({shown})"
    arguments = {field.name: expected}
    assert eval(call, {"Fitting": dict}) == (
      {"settings": arguments} if config is Settings else arguments
    )


def test_an_error_keeps_both_wordings_through_pickling():
  error = pickle.loads(pickle.dumps(InputError("Pass --nobipartite.")))
  assert (str(error), error.with_flags) == ("Pass bipartite=False.", "Pass --nobipartite.")
