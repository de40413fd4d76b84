import dataclasses

import numpy as np
import pytest

from nodereg_jax.data import block_model, generate_citations, load_dataset
from nodereg_jax.data.arxiv import load_arxiv_structure
from nodereg_jax.errors import InputError
from nodereg_jax.scenarios import Experiment, noise, run_experiment, shift
from nodereg_jax.scenarios.plan import make_plan
from nodereg_jax.scenarios.shift_splits import shifted
from nodereg_jax.training import Labels, Run, train
from tests.graphs import assert_close

SMALL = generate_citations(nodes=200, classes=3, vocabulary=120, words=8, topicality=0.4)


def test_cora_has_the_published_sizes_and_its_leak(data_dir):
  data, nodes = shifted(load_dataset("cora", data_dir), "paper", "offset", 0)
  assert (data.features.shape, data.adjacency.nnz) == ((16_248, 1443), 63_336)
  assert [len(nodes[name]) for name in ("train", "val", "test", "ood")] == [4062, 2031, 2031, 8124]
  assert len(nodes["ood_unseen"]) / 8124 == pytest.approx(0.125, abs=0.015)


def test_arxivs_environments_are_its_years_and_nodes_read_what_they_cite(data_dir):
  arxiv = load_arxiv_structure(data_dir)
  years = arxiv.environments[:, None] * np.float32([1, -1])  # Signed, so that they stay unscaled.
  data, nodes = shifted(dataclasses.replace(arxiv, features=years), "strict", "offset", 0)
  assert np.bincount(data.environments).tolist() == [9410, 7991, 14570, 21189, 37781, 78402]
  assert data.features[nodes["train"], 0].max() == 2013 and data.adjacency.nnz == 1_166_243
  assert np.mean(data.adjacency.sum(axis=0)[nodes["ood_3"]] == 0) == pytest.approx(0.04, abs=0.01)


@pytest.mark.parametrize("kind", ["offset", "redrawn"])
def test_only_redrawn_columns_differ_by_more_than_an_offset_and_noise(kind):
  data, _ = shifted(SMALL, "strict", kind, 0)
  added = data.features[:, 120:].toarray().reshape(6, 200, 10)
  gaps = (added[0] - added[5]).std(axis=0).mean() / (0.1 * 2**0.5)
  assert gaps == pytest.approx(1, abs=0.05) if kind == "offset" else gaps > 1.2
  assert added.mean(axis=1).std(axis=0).mean() > 0.1
  assert (data.features[:200, :120] != data.features[1000:, :120]).nnz == 0


def test_strict_scores_no_copy_of_a_training_or_validation_node():
  _, nodes = shifted(SMALL, "strict", "offset", 0)
  originals = {name: set(own % 200) for name, own in nodes.items()}
  assert [len(originals[name]) for name in ("train", "val", "test")] == [100, 50, 50]
  assert originals["ood"] == originals["test"] and nodes["ood"].min() >= 600
  assert len(originals["train"] | originals["val"] | originals["test"]) == 200


@pytest.mark.parametrize(
  "protocol, values, size",
  [
    ("strict", {"method": "canet", "regularizer": "nodereg"}, 600),
    ("paper", {"method": "irm"}, 600),
    ("paper", {"method": "irm", "regularizer": "nodereg"}, 1200),
    ("paper", {"method": "erm", "settings": {"backbone": "gat"}}, 1200),  # Batch statistics.
  ],
)
def test_the_shifted_nodes_train_only_where_they_may_and_matter(protocol, values, size):
  data, nodes = shifted(SMALL, protocol, "offset", 0)
  sets = {name: Labels.of(own, data.labels[own]) for name, own in nodes.items()}
  plan = make_plan(Experiment(scenario="shift", **values), "generated")
  task = shift.make_trial(data, sets, plan, protocol).task
  assert (len(task.graph.nodes), len(task.evaluated_graph.nodes)) == (size, 600)


def test_auto_corrects_the_shift_without_seeing_the_shifted_nodes():
  results = run_experiment(Experiment(scenario="shift", runs=1), dataset=SMALL)
  scores, width = results["runs"][0]["scores"], SMALL.features.shape[1]
  corrected = results["config"]["defence"]["centered"] + results["config"]["defence"]["dropped"]
  assert corrected and min(corrected) >= width
  assert scores["ood"]["accuracy"] > scores["test"]["accuracy"] - 0.15


def test_a_run_scores_each_environment_and_their_pool():
  config = Experiment(scenario="shift", method="group_dro", runs=1, settings={"epochs": 40})
  results = run_experiment(config, dataset=SMALL)
  accuracy = {name: own["accuracy"] for name, own in results["runs"][0]["scores"].items()}
  assert results["config"]["protocol"] == "strict" and accuracy["test"] > 0.7
  assert_close(accuracy["ood"], np.mean([accuracy[f"ood_{index}"] for index in (1, 2, 3)]))


@pytest.mark.parametrize("size, others", [(7, None), (7, 5)])
def test_block_model_averages_over_one_symmetric_graph(size, others, monkeypatch):
  monkeypatch.setattr(block_model, "_BLOCK", 3)
  rng, total = np.random.default_rng(0), size + (others or 0)
  classes, marks = np.arange(total) % 2, np.eye(total, dtype=np.float32)
  nodes = block_model.Nodes(marks[:size], classes[:size])
  rest = block_model.Nodes(marks[size:], classes[size:]) if others else None
  means = np.array([block_model.averaged(nodes, rng, rest).features for _ in range(1500)])
  edges = means > 0
  assert_close(means, edges / edges.sum(axis=2, keepdims=True))
  assert (edges[:, :, :size] == edges[:, :, :size].transpose(0, 2, 1)).all()
  expected = np.where(classes[:size, None] == classes, 0.5, 0.08)
  expected[:, :size] *= not others
  np.testing.assert_allclose(edges.mean(axis=0), np.maximum(expected, marks[:size]), atol=0.05)


def test_noise_training_is_gradient_descent_on_the_published_network():
  task, plan = (
    noise.make_trial(40, 0.3, 0)[0].task,
    make_plan(Experiment(scenario="noise"), "generated"),
  )
  settings = [dataclasses.replace(plan.settings, epochs=epochs) for epochs in (30, 31)]
  results = train([Run(task, noise.NoiseNetwork(), own) for own in settings])
  before, after = (np.float64(result.variables["params"]["kernel"]) for result in results)
  logits = results[0].logits
  x, y, signs = (
    np.float64(task.graph.nodes),
    2 * task.train.classes - 1,
    np.repeat([1, -1], 20) / 20,
  )
  patches = x * (np.arange(500) == 0), x * (np.arange(500) > 0)
  f = sum(np.maximum(patch @ before, 0) ** 3 for patch in patches) @ signs
  np.testing.assert_allclose(logits[:, 1] - logits[:, 0], f, 1e-3, 1e-7)
  slopes = (-y / (1 + np.exp(y * f)) / 40)[:, None] * signs
  gradient = sum(patch.T @ (3 * np.maximum(patch @ before, 0) ** 2 * slopes) for patch in patches)
  np.testing.assert_allclose(after - before, -0.03 * gradient, 1e-2, 1e-8)
  assert block_model.signal_strength(0.3, 40) / (20 * 500**0.5) * 23.2 ** (1 / 6) == pytest.approx(
    0.3
  )


@pytest.mark.parametrize(
  "config, message",
  [
    ({"scenario": "shift", "protocol": "redrawn"}, "strict, paper"),
    ({"scenario": "shift", "imbalance_ratio": 0.5}, 'belongs to scenario="imbalance"'),
    ({"spurious": "none"}, 'belongs to scenario="shift"'),
    ({"scenario": "noise", "method": "auto"}, "Unknown method for the noise"),
    ({"scenario": "noise", "settings": {"layers": 3}}, "Unknown setting for the noise"),
    ({"method": "coral"}, 'scenario="shift"'),
  ],
)
def test_bad_configurations_name_their_cause(config, message):
  with pytest.raises(InputError, match=message):
    run_experiment(Experiment(**config))
