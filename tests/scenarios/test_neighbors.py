import dataclasses

import numpy as np
import pytest

from nodereg_jax.data import generate_citations, load_dataset
from nodereg_jax.errors import InputError
from nodereg_jax.scenarios import Experiment, run_experiment
from nodereg_jax.scenarios.neighbor_splits import inconsistent_nodes, make_split
from nodereg_jax.scenarios.neighbors import make_sets

PUBLIC = generate_citations()
PRIVATE = dataclasses.replace(PUBLIC, public_split=None)


@pytest.mark.parametrize("dataset", [PUBLIC, PRIVATE])
@pytest.mark.parametrize("share", [None, 0.2, 0.8])
def test_splits_are_disjoint_and_have_the_asked_share(dataset, share):
  split = make_split(dataset, share, np.random.default_rng(0))
  assert len(np.unique(np.concatenate(split))) == sum(map(len, split))
  assert np.bincount(dataset.labels[split.train]).tolist() == [20] * 6
  assert len(split.val) == (500 if dataset.public_split else 180)
  if share:
    around = (dataset.labels[dataset.adjacency[[node]].indices] for node in split.train)
    differs = [np.any(own != dataset.labels[n]) for n, own in zip(split.train, around, strict=True)]
    assert np.mean(differs) == share


def test_wrong_labels_never_reach_the_test_set():
  sets = make_sets(Experiment(scenario="neighbors", label_noise=0.3), PUBLIC, 0)
  wrong = {name: np.mean(own.classes != PUBLIC.labels[own.nodes]) for name, own in sets.items()}
  assert wrong == {"train": 0.3, "val": 0.3, "test": 0}


@pytest.mark.parametrize(
  "values, message",
  [
    ({"method": "deepwalk", "settings": {"backbone": "gcn"}}, "deepwalk .* no backbone"),
    ({"method": "simp_gcn", "settings": {"backbone": "gat"}}, "simp_gcn .* no backbone"),
    ({"method": "deepwalk", "scenario": "shift"}, "cannot classify any others"),
    ({"label_noise": 0.1}, 'belongs to scenario="neighbors"'),
    ({"method": "tam", "settings": {"batch_size": 8}}, "TAM needs the whole graph"),
    ({"settings": {"shard_graph": True}}, "name a method="),
  ],
)
def test_what_cannot_work_is_refused(values, message):
  with pytest.raises(InputError, match=message):
    run_experiment(Experiment(**values))


def test_cora_has_the_papers_inconsistent_nodes_and_a_gcns_accuracy(data_dir):
  cora = load_dataset("cora", data_dir)
  assert round(100 * inconsistent_nodes(cora).mean(), 1) == 34.4
  results = run_experiment(
    Experiment(scenario="neighbors", runs=1, settings={"epochs": 60}), dataset=cora
  )
  assert results["config"]["method"] == "nc_gnn"
  assert results["summary"]["val"]["accuracy"]["mean"] > 0.78
