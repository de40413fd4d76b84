import dataclasses

import numpy as np
import pytest

from nodereg_jax.data import generate_citations, load_dataset
from nodereg_jax.errors import InputError
from nodereg_jax.methods import make_method
from nodereg_jax.scenarios import Experiment, run_experiment
from nodereg_jax.scenarios.imbalance import PROTOCOLS
from nodereg_jax.scenarios.imbalance_splits import paper_split, redrawn_split
from nodereg_jax.training import Run, Settings, train

CHECK_TABLE = {
  "cora": ([[1, 2], [20, 37], [23, 26]], [143, 74, 155, 317, 149, 101, 61]),
  "citeseer": ([[0, 4], [11, 17], [2, 3]], [67, 184, 181, 224, 191, 153]),
  "pubmed": ([[3, 5]], [205, 371, 424]),
}


@pytest.mark.parametrize("name", CHECK_TABLE)
def test_the_papers_splits_match_the_check_table(name, data_dir):
  dataset, (minorities, test_counts) = load_dataset(name, data_dir), CHECK_TABLE[name]
  split = paper_split(dataset, 0.1)
  by_class = [
    split.train[dataset.labels[split.train] == c].tolist() for c in range(len(test_counts))
  ]
  assert by_class[-len(minorities) :] == minorities
  assert np.bincount(dataset.labels[split.test]).tolist() == test_counts


def test_computers_has_50_and_100_per_class(data_dir):
  dataset = load_dataset("computers", data_dir)
  counts = [np.bincount(dataset.labels[part]).tolist() for part in paper_split(dataset, 0.1)[:3]]
  assert counts == [[20] * 5 + [2] * 5, [50] * 10, [100] * 10]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("nodes", [2500, 400])
@pytest.mark.parametrize("ratio, minority", [(0.05, 1), (0.35, 7), (1.0, 20)])
def test_splits_are_disjoint_with_the_asked_counts(protocol, nodes, ratio, minority):
  dataset = generate_citations(nodes=nodes, classes=5)
  split = PROTOCOLS[protocol].split(dataset, ratio, 3)
  assert np.bincount(dataset.labels[split.train]).tolist() == [20] * 3 + [minority] * 2
  assert np.bincount(np.concatenate(split)).max() == 1


def test_redrawn_changes_only_the_minorities():
  dataset = generate_citations()
  first, second = (redrawn_split(dataset, 0.1, seed) for seed in (0, 1))
  assert set(dataset.labels[np.setxor1d(first.train, second.train)]) == {3, 4, 5}
  np.testing.assert_array_equal(first.test, dataset.public_split.test)


def test_scrambling_test_and_pool_labels_changes_no_prediction():
  dataset, protocol = generate_citations(), PROTOCOLS["paper"]
  split, labels = paper_split(dataset, 0.1), dataset.labels.copy()
  hidden = np.concatenate([split.test, split.pool])
  labels[hidden] = np.random.default_rng(0).permutation(labels[hidden])
  method = make_method("bim", "center", {"bim.stages": 1, "bim.confidence": 0.2})
  tasks = [
    protocol.task(d, protocol.graph(d), split)[0]
    for d in (dataset, dataclasses.replace(dataset, labels=labels))
  ]
  honest, scrambled = train([Run(task, method, Settings(hidden=8, epochs=20)) for task in tasks])
  np.testing.assert_array_equal(honest.logits, scrambled.logits)


@pytest.mark.parametrize("method, settings", [("auto", {}), ("erm", {"epochs": 10})])
def test_no_learner_sees_the_test_labels_or_the_other_seeds(method, settings, monkeypatch):
  dataset = generate_citations()
  split, labels = paper_split(dataset, 0.1), dataset.labels.copy()
  hidden = np.concatenate([split.test, split.pool])
  labels[hidden] = np.random.default_rng(0).permutation(labels[hidden])
  fixed = dataclasses.replace(PROTOCOLS["paper"], split=lambda *_: split)
  monkeypatch.setitem(PROTOCOLS, "paper", fixed)

  def last_run(data, **seeds):
    config = Experiment(method=method, settings=settings, **seeds)
    return run_experiment(config, dataset=data)["runs"][-1]["scores"]

  honest = last_run(dataset, seed=0, runs=2)
  scrambled = last_run(dataclasses.replace(dataset, labels=labels), seed=1, runs=1)
  assert honest["val"] == scrambled["val"] and honest["train"] == scrambled["train"]
  assert honest["test"]["accuracy"] > scrambled["test"]["accuracy"]


def test_auto_is_the_default_and_far_ahead_of_plain_training():
  default = run_experiment(Experiment(runs=1))
  plain = run_experiment(Experiment(runs=1, method="erm", settings={"epochs": 60}))
  assert default["config"]["method"] == "auto" and sum(default["runs"][0]["blend"].values()) > 0
  score = lambda results: results["summary"]["test"]["macro_f1"]["mean"]
  assert score(default) > score(plain) + 0.15


def test_a_flag_beats_the_method_which_beats_the_protocol():
  config = Experiment(
    method="canet", protocol="redrawn", runs=1, settings={"hidden": 4, "epochs": 2}
  )
  settings = run_experiment(config)["config"]["settings"]
  assert (settings["hidden"], settings["dropout"], settings["plateau"]) == (4, 0.2, 100)


@pytest.mark.parametrize(
  "config, message",
  [
    ({"dataset": "kora"}, "Unknown dataset 'kora'.*cora"),
    ({"protocol": "tam"}, "paper, redrawn"),
    ({"gamma": 0.1}, 'regularizer="nodereg"'),
    ({"regularizer_weight": 0.1}, "needs a regulariser"),
    ({"imbalance_ratio": 10.0}, "at most 1"),
    ({"settings": {"dropout": 1.0}}, "below 1"),
    ({"settings": {"learning_rate": float("nan")}}, "finite"),
    ({"settings": {"backbone": "gat", "hidden": 10}}, "8 heads"),
    ({"method": "canet", "settings": {"backbone": "mlp"}}, "gcn, gat"),
  ],
)
def test_bad_configurations_name_their_cause(config, message):
  with pytest.raises(InputError, match=message):
    run_experiment(Experiment(**{"method": "erm"} | config))
