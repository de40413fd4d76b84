import json

import numpy as np
import pandas as pd
import pytest

from tests.example_tables import make_tables


def read(path):
  return pd.read_csv(path, dtype={"id": str}, keep_default_na=False)


@pytest.fixture
def tables(tmp_path):
  for frame, name in zip(make_tables(), ("nodes", "edges"), strict=False):
    frame.to_csv(tmp_path / f"{name}.csv", index=False)
  return f"--nodes={tmp_path}/nodes.csv", f"--edges={tmp_path}/edges.csv"


def test_fit_then_predict_in_a_new_process(nodereg, tables, tmp_path):
  done = nodereg("fit", *tables, f"--out={tmp_path}/fit", "--embeddings")
  assert done.returncode == 0 and "Majority class" in done.stdout
  assert "apostrophe" in done.stderr and done.stderr.count("\n") == 1
  first = read(tmp_path / "fit/predictions.csv")
  assert first.columns[:3].tolist() == ["id", "prediction", "confidence"]
  assert first.id[:7].tolist() == [
    "007",
    "NA",
    "Müller",
    "9007199254740993",
    "'=1+1",
    "<b>x</b>",
    "-5",
  ]
  assert set(first.prediction) == {"cat", "'=dog", "<i>eel</i>"}
  np.testing.assert_allclose(first.filter(regex="^p_").sum(axis=1), 1, atol=1e-5)
  assert read(tmp_path / "fit/embeddings.csv").id.equals(first.id)
  suspects = read(tmp_path / "fit/suspect_labels.csv")
  assert suspects.suspicion.is_monotonic_decreasing and set(suspects.label) == set(first.prediction)
  page = (tmp_path / "fit/report.html").read_text("utf-8")
  assert "&lt;i&gt;eel" in page and not any(x in page for x in ("<i>", "<b>x", "http", "<script"))

  assert len(read(tmp_path / "fit/label_next.csv")) == 50
  assert len(read(tmp_path / "fit/held_out.csv")) == 60

  asked = f"--out={tmp_path}/again.parquet", "--coverage=0.9", "--positive=cat", "--recall=0.5"
  done = nodereg("predict", f"--model={tmp_path}/fit", *tables, *asked)
  assert (done.returncode, done.stderr) == (0, "") and "at least 50%" in done.stdout
  again = pd.read_parquet(tmp_path / "again.parquet")
  assert again.id.equals(first.id_key.str.removeprefix("id:").rename("id"))
  np.testing.assert_allclose(again.filter(regex="^p_"), first.filter(regex="^p_"), atol=1e-5)
  assert all(map(str.__contains__, again.prediction_set, again.prediction))
  assert set(pd.read_parquet(tmp_path / "again_shortlist.parquet").id) < set(again.id[60:])


def test_a_graph_in_pieces(nodereg, tmp_path, monkeypatch):
  """Customers of one class buy from the same merchants, and all visit any."""
  monkeypatch.setenv("XLA_FLAGS", "--xla_backend_optimization_level=0")  # Compiles faster.
  rng = np.random.default_rng(0)
  customers, truth = np.repeat(np.arange(90), 3), np.array(["x", "y", "z"] * 30)
  merchants = {
    "buys": customers % 3 + 3 * rng.integers(4, size=270),
    "visits": rng.integers(12, size=270),
  }
  for name, ids in merchants.items():
    pd.DataFrame({"from": customers, "to": ids}).to_csv(tmp_path / f"{name}.csv", index=False)
  labels = pd.DataFrame(
    {"id": range(60), "label": truth[:60], "part": ["train"] * 30 + ["test"] * 30}
  )
  labels.to_csv(tmp_path / "a, b.csv", index=False)
  edges = f"--edges={tmp_path}/visits.csv,{tmp_path}/buys.csv"
  done = nodereg(
    "fit",
    edges,
    f"--labels={tmp_path}/a, b.csv",
    "--bipartite",
    "--split=part",
    "--epochs=30",
    f"--out={tmp_path}/fit",
  )
  assert (done.returncode, done.stderr) == (0, "") and "On test labels" in done.stdout
  summary = json.loads((tmp_path / "fit/summary.json").read_text())
  assert (summary["nodes"], summary["label_counts"]) == (102, [10, 10, 10])
  assert summary["test"].keys() == summary["held_out"].keys()
  first = read(tmp_path / "fit/predictions.csv")
  assert first.id.tolist() == list(map(str, range(90))) and np.mean(first.prediction == truth) > 0.9

  done = nodereg("predict", f"--model={tmp_path}/fit", edges, f"--out={tmp_path}/again.csv")
  assert (done.returncode, done.stderr) == (0, "")
  pd.testing.assert_frame_equal(read(tmp_path / "again.csv"), first, atol=1e-5)


def test_inputs_and_earlier_outputs_survive(nodereg, tables, tmp_path):
  (tmp_path / "predictions.csv").write_bytes((tmp_path / "nodes.csv").read_bytes())
  before = {path: path.read_bytes() for path in tmp_path.iterdir()}
  attempts = {
    "also an input": ["fit", f"--nodes={tmp_path}/predictions.csv", tables[1], f"--out={tmp_path}"],
    "is also an input": ["predict", "--model=x", *tables, f"--out={tmp_path}/./nodes.csv"],
    "no column 'topic'": ["fit", *tables, "--label=topic", f"--out={tmp_path}"],
    "needs --nodes, --edges or --graph": ["fit"],
    "output": ["fit", tables[1], f"--labels={tmp_path}/predictions.csv", f"--out={tmp_path}"],
  }
  for message, arguments in attempts.items():
    done = nodereg(*arguments)
    assert done.returncode == 2 and message in done.stderr and done.stderr.count("\n") == 1
  assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_real_tables_as_they_are(nodereg, data_dir, tmp_path):
  cora = data_dir / "tables/cora/cora"
  tables = f"--nodes={cora}.content", f"--edges={cora}.cites"
  done = nodereg("fit", *tables, "--time_limit=10", f"--out={tmp_path}")
  assert done.returncode == 0, done.stderr
  summary = json.loads((tmp_path / "summary.json").read_text())
  assert (summary["nodes"], summary["edges"]) == (2708, 5278)
  assert summary["held_out"]["scores"]["accuracy"] > 0.84
