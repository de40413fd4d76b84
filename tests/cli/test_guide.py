import pathlib
import re
import shlex

import pandas as pd

GUIDE = pathlib.Path(__file__).parents[2] / "docs/shortlist.md"


def test_the_guide_leads_from_two_tables_to_an_explained_shortlist(
  nodereg, data_dir, tmp_path, monkeypatch
):
  text = GUIDE.read_text("utf-8").replace("DIR/", f"{data_dir.resolve()}/").replace("\\\n", "")
  monkeypatch.setenv("PYTHONPATH", str(GUIDE.parents[1]), prepend=":")
  monkeypatch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=0")  # Compiles faster.
  monkeypatch.chdir(tmp_path)
  exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})
  commands = re.findall(r"(?m)^    nodereg (.*)", text)
  fitted, explained, evaluated = (nodereg(*shlex.split(own)) for own in commands)
  assert [own.returncode for own in (fitted, explained, evaluated)] == [0, 0, 0]

  truth = pd.read_csv("truth.csv")[lambda table: table.index % 20 > 0]
  shortlist, partners = pd.read_csv("result/shortlist.csv"), truth.new_id[truth.partner]
  assert partners.isin(shortlist.id).mean() >= 0.7 and shortlist.id.isin(partners).mean() > 0.6
  assert 1638 in shortlist.id[:50].tolist() and len(pd.read_csv("result/label_next.csv")) == 50
  causes = re.findall(r"(\w+) +(this node|neighbours)", explained.stdout)
  assert causes[:2] == [("views", "this node"), ("views", "neighbours")]
  assert "Scored 9,023 labels" in evaluated.stdout
