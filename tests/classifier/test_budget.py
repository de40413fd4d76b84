import numpy as np
import pytest
import scipy.sparse as sp
from nodereg_jax.classifier.budget import Budget
from nodereg_jax.classifier.costs import Size
from nodereg_jax.methods.auto import Choices, Views

from nodereg_jax.classifier import Fitting, fit, load, save
from nodereg_jax.data import limits
from nodereg_jax.errors import InputError

PRODUCTS = Size(2_449_029, 123_718_280, 100, 244_902_900, 47, 196_615)
ARXIV = Size(169_343, 2_315_598, 128, 21_675_904, 40, 84_000)


@pytest.fixture
def planned(monkeypatch):
  def plan(size, gigabytes, **options):
    monkeypatch.setattr(limits, "available_bytes", lambda: int(gigabytes * 2**30))
    config, blocks = Fitting(**options), dict.fromkeys(["own", "propagated", "nearby", "neighbors"])
    edges = sp.eye_array(2)
    views = Views(blocks, edges, edges, [edges], None, False, False, relations={})
    budget, counts = Budget(size, config), np.full(size.classes, size.labels // size.classes)
    return budget.experts(views, counts, Choices.of(config)), " ".join(budget.notes)

  return plan


def test_less_time_gives_fewer_experts_and_then_sampling(planned):
  plans = [planned(ARXIV, 64, time_limit=limit) for limit in (None, 1e4, 80, 20)]
  counts = [len(experts) for experts, _ in plans]
  assert counts[0] == counts[1] > counts[2] > counts[3] == 1
  assert not plans[1][1] and "leaves out" in plans[2][1]
  assert plans[3][0][0].settings["batch_size"] and "takes about" in plans[3][1]


def test_memory_decides_between_the_whole_graph_sampling_and_refusal(planned):
  (whole,), notes = planned(PRODUCTS, 128, method="erm")
  assert "batch_size" not in whole.settings and not notes
  for method in ("erm", "auto"):
    (network, *_), notes = planned(PRODUCTS, 20, method=method)
    assert network.settings["batch_size"] and "free memory" in notes
  with pytest.raises(InputError, match="TAM needs the whole graph"):
    planned(PRODUCTS, 20, method="tam")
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
  ]
  assert np.mean(result.predictions.labels == data.labels) > 0.8
  save(result.model, tmp_path)
  again = load(tmp_path).predict(data.features, data.adjacency)
  np.testing.assert_allclose(again.probabilities, result.predictions.probabilities, atol=1e-5)
