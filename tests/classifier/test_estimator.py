import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from sklearn import base, exceptions, metrics, model_selection

from nodereg_jax import NodeClassifier
from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import read_graph
from nodereg_jax.tables.given_labels import with_labels_alone

QUICK = {"method": "erm", "settings": {"epochs": 30, "hidden": 8}}
IDS = np.arange(60)
TRUTH = IDS % 2
NODES = pd.DataFrame({"id": IDS, "size": 2 * TRUTH + np.random.default_rng(0).normal(size=60)})
EDGES = pd.DataFrame({"source": IDS, "target": (IDS + 10) % 60})
TEAMS = np.array(["red", "blue"])[TRUTH]


def read(nodes, edges=None, **reading):
  """What the learner is handed, given the first 40 nodes' labels."""
  graph = with_labels_alone(nodes, edges, IDS[:40], TRUTH[:40], ["red", "blue"], Reading(**reading))
  dataset = read_graph(graph.nodes, edges, graph.labels, graph.reading).dataset
  labelled = np.flatnonzero(dataset.labels >= 0)
  given = dict(zip(dataset.node_ids[labelled], dataset.labels[labelled], strict=True))
  assert {node: dataset.classes[label] for node, label in given.items()} == dict(
    enumerate(TEAMS[:40])
  )
  assert dataset.public_split is None
  return dataset


def test_model_selection():
  model = NodeClassifier(NODES.assign(team=TEAMS), EDGES, label="team", **QUICK)
  assert base.clone(model).nodes is model.nodes
  scoring = ["roc_auc", "f1_macro"]
  search = model_selection.GridSearchCV(
    model, {"seed": np.arange(1, 2)}, cv=2, scoring=scoring, refit="f1_macro", error_score="raise"
  ).fit(NODES[["id"]][:40], TEAMS[:40])
  assert search.best_score_ > 0.7 and search.cv_results_["mean_test_roc_auc"][0] > 0.8
  best = pickle.loads(pickle.dumps(search.best_estimator_))
  predicted = best.predict(list(IDS[40:]))
  assert best.score(IDS[40:], TEAMS[40:]) == metrics.accuracy_score(TEAMS[40:], predicted) > 0.7
  assert repr(best).startswith("NodeClassifier(nodes=<DataFrame 60 x 3>") and len(repr(best)) < 200
  assert best._repr_html_() and search._repr_html_()


@pytest.mark.parametrize("classes", [[True, False], [1, -1], ["10", "9"], ["NA", "na"]], ids=str)
def test_labels_come_back_as_given(classes):
  labels = np.array(classes)[TRUTH]
  model = NodeClassifier(NODES[["size"]].to_numpy(), EDGES.to_numpy(), **QUICK)
  predicted = model.fit(IDS[:40], labels[:40]).predict(IDS[40:])
  assert model.classes_.tolist() == sorted(classes) and predicted.dtype == labels.dtype
  likeliest = model.classes_[model.predict_proba(IDS[40:]).argmax(axis=1)]
  assert np.mean(predicted == labels[40:]) > 0.7 and np.mean(likeliest == labels[40:]) > 0.7


@pytest.mark.parametrize(
  "column",
  [
    {"anything": TEAMS},
    {"recoded": TRUTH + 7.0},
    {"finer": IDS % 4},
    {"corrected": np.where(IDS == 0, "blue", TEAMS)},
    {"of_the_others": np.where(IDS < 40, None, TEAMS)},
    {"class": np.where(IDS < 12, "red", TEAMS)},
    {"part": np.where(IDS < 20, "train", "test")},
    {"train_mask": IDS < 20, "test_mask": IDS >= 20},
  ],
  ids=lambda column: next(iter(column)),
)
def test_a_tables_labels_and_split_are_left_out(column):
  assert list(read(NODES.assign(**column), EDGES).column_names) == ["size"]


def test_a_deciding_column_is_reported_and_can_be_kept():
  with pytest.warns(UserWarning, match="Left out 'team'"):
    NodeClassifier(NODES.assign(team=TEAMS), EDGES, **QUICK).fit(IDS[:40], TRUTH[:40])
  assert "code" in read(NODES.assign(code=TRUTH), EDGES, numeric=["code"]).column_names


def test_other_forms_of_graph(small_dataset):
  graph = nx.from_pandas_edgelist(EDGES)
  nx.set_node_attributes(graph, dict(enumerate(TEAMS)), "club")
  assert not read(graph).features.shape[1]
  read(None, EDGES)
  read(small_dataset)


def test_pyg_labels_and_masks_are_not_read():
  torch, pyg = pytest.importorskip("torch"), pytest.importorskip("torch_geometric.data")
  own = {"x": NODES[["size"]].to_numpy(), "y": IDS % 3, "train_mask": IDS < 9, "test_mask": IDS > 9}
  own = {name: torch.tensor(value) for name, value in own.items()}
  edge_index, hetero = torch.tensor(EDGES.to_numpy().T), pyg.HeteroData()
  hetero["shop"].num_nodes = 60
  hetero["user"].update(own)
  hetero["user", "visits", "shop"].edge_index = edge_index
  assert read(pyg.Data(edge_index=edge_index, **own)).features.shape[1] == 1
  assert read(hetero).features.shape[1] == 1


@pytest.mark.parametrize(
  ("ids", "labels", "message"),
  [
    (NODES, TEAMS, "ids must be one column"),
    ([0, 1, 2], ["a", "b"], "3 ids, but 2 labels"),
    ([0, 1, 2], ["a", "b", None], "node '2' has no label"),
    ([0, 1, 1], ["a", "b", "a"], "node '1' has several labels"),
    ([0, 1, 99], ["a", "b", "a"], "'99'"),
  ],
)
def test_refusals(ids, labels, message):
  model = NodeClassifier(NODES, EDGES, **QUICK)
  with pytest.raises(InputError, match=message):
    model.fit(ids, labels)
  with pytest.raises(exceptions.NotFittedError):
    model.predict([0])


def test_imports_stay_light():
  code = """
import sys, nodereg_jax
assert "numpy" not in sys.modules
from nodereg_jax import fit
assert "sklearn" not in sys.modules
"""
  subprocess.run([sys.executable, "-c", code], check=True)
