import numpy as np
import pandas as pd
import pytest

from nodereg_jax.auto.holdout import by_environment
from nodereg_jax.classifier import fit, load, save
from nodereg_jax.errors import InputError
from nodereg_jax.report.page import report_html


def site_tables(sites, offsets, turns, seed=0):
  """`dose` tells the class after its site's offset; `flag` tells it with the site's sign."""
  rng, site = np.random.default_rng(seed), np.repeat(np.arange(len(sites)), 80)
  signal = rng.choice([-1, 1], len(site))
  nodes = pd.DataFrame({
    "id": [f"{sites[own]}{index}" for index, own in enumerate(site)],
    "site": np.array(sites)[site],
    "dose": (1.5 * signal + np.array(offsets)[site] + rng.normal(size=len(site))).round(3),
    "flag": (3 * np.array(turns)[site] * signal + rng.normal(size=len(site))).round(3),
    "seen": pd.date_range("2020-01-01", periods=80).astype(str).tolist() * len(sites),
    "label": np.where(signal > 0, "ill", "well"),
  })  # fmt: skip
  ends = nodes.id.to_numpy()[80 * site + rng.integers(80, size=len(site))]
  return nodes, pd.DataFrame({"source": nodes.id, "target": ends})


NODES, EDGES = site_tables(["<b>north", "east", "south"], [0, 4, -5], [1, 1, -1])


@pytest.fixture(scope="module")
def fitted():
  return fit(NODES, EDGES, environment="2")


def test_each_environment_is_scored_and_the_moved_features_are_named(fitted):
  summary = fitted.summary
  accuracies = [own["scores"]["accuracy"] for own in summary["environments"]]
  assert summary["folds"] == 3 and min(accuracies) > 0.8
  assert np.mean(accuracies) == pytest.approx(summary["held_out"]["scores"]["accuracy"])
  actions = {feature["name"]: feature["action"] for feature in summary["shift"]["features"]}
  assert actions == {"dose": "centred", "flag": "dropped"}
  page = report_html(summary)
  assert "Features that moved" in page and "&lt;b&gt;north" in page and "<b>north" not in page


def test_a_saved_model_holds_at_a_new_site(fitted, tmp_path):
  save(fitted.model, tmp_path)
  model, (nodes, edges) = load(tmp_path), site_tables(["west"], [9], [-1], seed=1)
  assert np.mean(model.predict(nodes.iloc[:, ::-1], edges).labels == nodes.label) > 0.8
  again = model.predict(NODES, EDGES).probabilities
  np.testing.assert_allclose(again, fitted.predictions.probabilities, atol=1e-4)
  nodes.loc[:2, "site"] = "isle"
  assert "'isle'" in model.predict(nodes, edges).notes[-1]
  with pytest.raises(InputError, match="no column 'site'"):
    model.predict(nodes.drop(columns="site"), edges)


def test_folds_are_whole_environments_but_for_a_class_that_only_one_has():
  environments, classes = np.arange(12) // 4, np.array([0, 1, 0, -1, 0, 1, 2, 2, 0, 1, -1, -1])
  folds = by_environment(environments, classes, 0).folds
  assert folds[classes != 2].tolist() == [1, 1, 1, -1, 0, 0, 2, 2, -1, -1]
  assert folds[6] != folds[7] and min(folds[6:8]) >= 0


@pytest.mark.parametrize(
  "nodes, column, message",
  [
    (NODES, "sight", "no column 'sight'"),
    (NODES, "label", "cannot also be the environment"),
    (NODES, "dose", "Group them"),
    (NODES.assign(site=NODES.site.where(NODES.index != 5)), "site", "environment .* is blank"),
    (NODES.assign(label=NODES.label.where(NODES.site == "east")), "site", "at least two"),
  ],
)
def test_bad_environments_are_refused(nodes, column, message):
  with pytest.raises(InputError, match=message):
    fit(nodes, EDGES, environment=column)
