import numpy as np
import pytest

from nodereg_jax.auto import Overrides
from nodereg_jax.auto.budget import Budget
from nodereg_jax.auto.costs import Size
from nodereg_jax.classifier import Fitting, fit, load, save
from nodereg_jax.data import limits
from nodereg_jax.errors import InputError
from tests.auto.graphs import features_of

PRODUCTS = Size(2_449_029, 123_718_280, 100, 244_902_900, 47, 196_615)
ARXIV = Size(169_343, 2_315_598, 128, 21_675_904, 40, 84_000)


@pytest.fixture
def planned(monkeypatch, small_dataset):
  def plan(size, gigabytes, free=None, **options):
    monkeypatch.setattr(limits, "installed_bytes", lambda: int(gigabytes * 2**30))
    monkeypatch.setattr(limits, "available_bytes", lambda: int((free or gigabytes) * 2**30))
    config = Fitting(**options)
    budget = Budget(size, config)
    graph = features_of(small_dataset, lean=budget.is_lean)
    return budget.experts(graph, Overrides.of(config)), " ".join(budget.notes)

  return plan


def test_more_time_buys_experts_and_less_gives_fewer_and_then_sampling(planned):
  plans = [planned(ARXIV, 64, time_limit=limit) for limit in (1e5, None, 50, 14)]
  counts = [len(experts) for experts, _ in plans]
  assert counts[0] > counts[1] > counts[2] > counts[3] == 1
  assert "residual_gcn" in [expert.name for expert in plans[0][0]]
  assert not plans[0][1] and "leaves out" in plans[2][1]
  assert plans[3][0][0].settings["batch_size"] and "takes about" in plans[3][1]


def test_a_short_limit_gives_a_small_graph_no_network_to_compile(planned):
  experts, _ = planned(Size(200, 1600, 32, 1000, 3, 90), 64, time_limit=5)
  assert experts[1:] and not any(hasattr(expert, "settings") for expert in experts)


def test_the_free_memory_never_picks_the_portfolio(planned):
  assert planned(ARXIV, 64, free=5) == planned(ARXIV, 64)
  with pytest.raises(InputError, match="are free. With .*batch_size"):
    planned(ARXIV, 64, free=2)


@pytest.mark.parametrize(
  "config, weights",
  [
    ({}, {0.0, 0.3}),
    ({"regularizer_weight": 0.5}, {0.5}),
    ({"regularizer": "nodereg"}, {1.0}),
    ({"gamma": 0.5}, {1.0}),
    ({"regularizer": "none"}, {None}),
  ],
)
def test_it_searches_only_what_is_left_unset(planned, config, weights):
  size = Size(3000, 10_000, 120, 20_000, 3, 2000)
  experts, _ = planned(size, 64, settings={"hidden": 5}, **config)
  tried = [own.resolved() for expert in experts for own in (expert, *expert.variants())]
  assert {e.options.get("nodereg.weight") for e in tried if hasattr(e, "options")} == weights
  assert {e.settings["hidden"] for e in tried if hasattr(e, "settings")} == {5}


def test_memory_decides_between_the_whole_graph_sampling_and_refusal(planned):
  (whole,), notes = planned(PRODUCTS, 128, method="erm")
  assert "batch_size" not in whole.settings and not notes
  for method in ("erm", "auto"):
    (network, *_), notes = planned(PRODUCTS, 24, method=method)
    assert network.settings["batch_size"] and "the memory" in notes
  with pytest.raises(InputError, match="TAM needs the whole graph"):
    planned(PRODUCTS, 24, method="tam")
  with pytest.raises(InputError, match="need about"):
    planned(PRODUCTS, 2)


@pytest.mark.parametrize("settings", [{"batch_size": 16, "fanout": 3}, {"shard_graph": True}])
def test_a_lean_model_learns_and_reloads(small_dataset, tmp_path, settings):
  data = small_dataset
  known = np.where(np.arange(150) < 45, data.labels, -1)
  result = fit(
    data.features, data.adjacency, known, config=Fitting(settings=settings | {"epochs": 30})
  )
  assert [expert["name"] for expert in result.summary["experts"]] == [
    "network",
    "label_propagation",
    "graph_free",
  ]
  assert np.mean(result.predictions.labels == data.labels) > 0.8
  save(result.model, tmp_path)
  again = load(tmp_path).predict(data.features, data.adjacency)
  np.testing.assert_allclose(again.probabilities, result.predictions.probabilities, atol=1e-5)


def test_a_lean_network_that_diverges_is_an_input_error(small_dataset):
  known = np.where(np.arange(150) < 45, small_dataset.labels, -1)
  config = Fitting(settings={"batch_size": 16, "fanout": 3, "epochs": 30, "learning_rate": 1e30})
  with pytest.raises(InputError, match="diverged"):
    fit(small_dataset.features, small_dataset.adjacency, known, config=config)
