import csv
import subprocess
import sys

import numpy as np

from experiments.logit_plane import PLANE
from nodereg_jax.report import tables
from nodereg_jax.report.tables import Entry


def script(name, tmp_path, *flags):
  command = [sys.executable, "-m", f"experiments.{name}", f"--out={tmp_path}", *flags]
  return subprocess.run(command, capture_output=True, text=True)


def test_a_table_shows_saved_cells_and_marks_the_rest(tmp_path, monkeypatch):
  monkeypatch.setenv("NODEREG_CACHE_DIR", str(tmp_path / "cache"))
  trial = "--datasets=generated", "--runs=2", "--epochs=5"
  assert script("table_1", tmp_path, *trial, "--methods=erm").returncode == 0
  assert script("table_1", tmp_path, *trial, "--notrain").returncode == 0
  rows = list(csv.DictReader((tmp_path / "table_1.csv").read_text().splitlines()))
  assert {(row["row"] == "erm", row["runs"], row["note"]) for row in rows} == {
    (True, "2", ""),
    (False, "", "not run"),
  }
  assert len(rows) == 33 and len(list((tmp_path / "cells").iterdir())) == 1


def test_the_three_formats_hold_our_figure_beside_the_papers(tmp_path):
  runs = {"runs": [{"diverged": False}] * 2 + [{"diverged": True}]}
  entry = Entry("cora", "dr_gcn", "F1 %", paper_mean=53.3, paper_sd=1.6).with_values([60, 62], runs)
  tables.write(tmp_path / "t", "Scores", [entry])
  text = lambda suffix: (tmp_path / f"t.{suffix}").read_text()
  assert "| dr_gcn | 61.0 ± 1.4, 1 diverged (53.3 ± 1.6) |" in text("md")
  assert r"dr\_gcn & 61.0 $\pm$ 1.4" in text("tex") and r"F1 \%" in text("tex")
  (row,) = csv.DictReader(text("csv").splitlines())
  assert (float(row["sd"]), row["paper_mean"]) == (2**0.5, "53.3")


def test_the_plane_is_orthonormal_and_across_the_diagonal():
  np.testing.assert_allclose(PLANE.T @ PLANE, np.eye(2), atol=1e-12)
  np.testing.assert_allclose(np.ones(3) @ PLANE, 0, atol=1e-12)
