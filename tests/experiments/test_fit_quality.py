import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from experiments.rivals import promises
from experiments.rivals.graphs import REGIMES, draw_labels, load_graph
from nodereg_jax.classifier import fit
from nodereg_jax.data import generate_citations


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
  """A made-up graph in Squirrel's place, with two official splits."""
  folder, graph = tmp_path_factory.mktemp("suite"), generate_citations(nodes=300, classes=3)
  (folder / "arrays").mkdir()
  features = sp.csr_array(graph.features)
  np.savez(
    folder / "arrays" / "squirrel.npz",
    **{f"attr_{part}": getattr(features, part) for part in ("data", "indices", "indptr", "shape")},
    edges=np.argwhere(np.triu(graph.adjacency.toarray())),
    labels=graph.labels,
    test_masks=np.arange(300) % 4 == np.array([[0], [1]]),
  )
  return folder


@pytest.mark.parametrize("regime", REGIMES)
def test_no_scored_node_has_its_label_drawn(suite, regime):
  graph = load_graph("squirrel", suite)
  draw = draw_labels(graph, regime, 3, suite)
  known = draw.training.labels
  assert all(len(nodes) and np.all(known[nodes] == -1) for nodes in draw.parts.values())
  np.testing.assert_array_equal(known[known >= 0], graph.labels[known >= 0])
  assert np.sum(known >= 0) == {"imbalanced": 42, "five": 15, "random": 15, "many": 225}[regime]


def test_a_node_that_validates_in_one_draw_is_tested_in_none(suite):
  graph = load_graph("squirrel", suite)
  first, second = (draw_labels(graph, "random", seed, suite).parts for seed in (1, 2))
  assert not np.intersect1d(first["val"], second["test"]).size


def test_promises_are_checked_on_nodes_that_no_batch_labels(suite, monkeypatch):
  fits, case = [], promises.Case("val", 1, "squirrel")
  monkeypatch.setattr(promises, "_fit", lambda dataset, _: fits.append(dataset) or fit(dataset))
  gains = promises.label_a_batch(case, suite)
  scored = draw_labels(load_graph("squirrel", suite), "five", 1, suite).parts["val"]
  assert [np.sum(own.labels >= 0) for own in fits] == [15, 65, 65]
  assert all(np.all(own.labels[scored] == -1) for own in fits)
  assert 0.4 < gains["recommended_accuracy"] <= 1


def test_the_same_command_resumes_and_picks_the_best_rival(suite, tmp_path):
  saved = pd.DataFrame({"part": "val", "seed": 1, "graph": "squirrel", "regime": ["five"] * 2})
  scores = dict.fromkeys(["macro_f1", "accuracy", "auc", "confidence", "majority", "seconds"])
  saved = saved.assign(method=["fit", "forest"], **scores | {"macro_f1": [0.5, 0.999]})
  saved.to_csv(tmp_path / "cases.csv", index=False)
  flags = f"--data_dir={suite} --out={tmp_path} --cases={tmp_path}/cases.csv --datasets=squirrel"
  flags += " --regimes=five --runs=1 --methods=fit,forest,label_propagation"
  subprocess.run([sys.executable, "-m", "experiments.fit_quality", *flags.split()], check=True)

  cases = pd.read_csv(tmp_path / "cases.csv")
  assert cases.method.tolist() == ["fit", "forest", "label_propagation"]
  assert 0.4 < cases.macro_f1[2] < 0.999
  assert "| squirrel | 50.0 | 99.9 |" in (text := (tmp_path / "fit_quality.md").read_text())
  assert f"{100 * cases.macro_f1[2]:.1f} | 99.9 |" in text
