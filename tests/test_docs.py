import pathlib
import re

import pytest
from absl import flags

from nodereg_jax import losses
from nodereg_jax.cli import evaluate, explain, fit, predict, run
from nodereg_jax.methods import METHODS, REGULARIZERS

ROOT = pathlib.Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "WORKSPACE.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_examples_run(page, tmp_path, monkeypatch):
  text = page.read_text("utf-8")
  for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
    path = page.parent / target if target else page
    assert path.exists(), target
    titles = re.findall(r"(?m)^#+ (.*)", path.read_text("utf-8")) if anchor else [""]
    assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles], anchor
  monkeypatch.chdir(tmp_path)
  code = "\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL))
  if "DIR/" not in code:  # `tests/cli/test_guide.py` runs the page that needs real data.
    exec(code, {"__name__": __name__})


def test_the_reference_has_every_flag_method_and_loss():
  values = [flags.FlagValues() for _ in range(5)]
  for command, own in zip((fit, predict, evaluate, explain, run), values, strict=True):
    command.define(own)
  expected = {
    "flags": [f"`--{name}" for own in values for name in own],
    "methods": [f"`{name}`" for name in (*METHODS, *REGULARIZERS)],
    "library": [
      f"`{name}(" for name in vars(losses) if re.match(r"[a-z]\w*_(loss|penalty)$", name)
    ],
  }
  for page, names in expected.items():
    text = (ROOT / f"docs/{page}.md").read_text("utf-8")
    assert [name for name in names if name not in text] == []
