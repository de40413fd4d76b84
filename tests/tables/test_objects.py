import jraph
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp

from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import read_graph
from tests.tables.graphs import dense, edges, feature, labels

X, PAIRS, Y = np.arange(8.0).reshape(4, 2), np.array([[0, 1], [1, 2], [3, 0]]), [5, None, 7, 5]
ADJACENCY = [[0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 0], [1, 0, 0, 0]]
DIRECTED = Reading(directed=True)


def tensors(**arrays):
  torch = pytest.importorskip("torch")
  return {
    k: v if torch.is_tensor(v) else torch.tensor(v) for k, v in arrays.items() if v is not None
  }


def pyg(**changes):
  usual = {
    "x": X,
    "edge_index": PAIRS.T,
    "y": [5, 7, 7, 5],
    "train_mask": [True, False, True, True],
  }
  return pytest.importorskip("torch_geometric.data").Data(**tensors(**usual | changes))


def networkx():
  graph = pytest.importorskip("networkx").DiGraph()
  graph.add_nodes_from((i, {"a": a, "b": b}) for i, (a, b) in enumerate(X))
  graph.add_edges_from(PAIRS.tolist())
  return graph


FORMS = {
  "arrays": lambda: (X, PAIRS, Y),
  "lists": lambda: (X.tolist(), PAIRS.T, [5, np.nan, 7, 5]),
  "scipy": lambda: (sp.csr_matrix(X), sp.coo_array(np.array(ADJACENCY)), np.array([5, -1, 7, 5])),
  "dense_adjacency": lambda: (X, np.array(ADJACENCY), Y),
  "jraph": lambda: (jraph.GraphsTuple(X, None, *PAIRS.T[::-1], None, [4], [3]), None, Y),
  "frames": lambda: (
    pd.DataFrame({"id": range(4), "a": X[:, 0], "b": X[:, 1], "y": Y}),
    pd.DataFrame(PAIRS),
    None,
  ),
  "pairs_of_ids": lambda: (FORMS["frames"]()[0], list(map(tuple, PAIRS)), None),
  "networkx": lambda: (networkx(), None, Y),
  "pyg": lambda: (pyg(), None, None),
  "pyg_indices": lambda: (pyg(train_mask=[0, 2, 3], y=[[5], [7], [7], [5]]), None, None),
  "pyg_sparse": lambda: (
    pyg(
      edge_index=None,
      adj_t=tensors(a=np.transpose(ADJACENCY))["a"].to_sparse(),
      x=tensors(x=X)["x"].to_sparse(),
    ),
    None,
    None,
  ),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_input_gives_the_same_graph(form):
  data = read_graph(*FORMS[form](), DIRECTED).dataset
  assert (list(data.class_names), data.labels.tolist()) == ([5, 7], [0, -1, 1, 0])
  assert dense(data.features).tolist() == X.tolist()
  assert data.adjacency.toarray().tolist() == ADJACENCY


def test_one_hot_labels_are_classes():
  assert read_graph(pyg(y=np.eye(2)[[0, 1, 1, 0]])).dataset.labels.tolist() == [0, -1, 1, 0]


def test_pygs_test_mask_is_for_scoring():
  split = read_graph(pyg(test_mask=[1])).dataset.public_split
  assert (split.train.tolist(), split.test.tolist()) == ([0, 2, 3], [1])


@pytest.mark.parametrize("weights", [[0.5, 2, 3], [[0.5], [2], [3]]])
def test_one_number_in_edge_attr_is_a_weight(weights):
  data = read_graph(pyg(edge_attr=weights), reading=DIRECTED).dataset
  assert data.adjacency[*PAIRS.T].tolist() == [0.5, 2, 3]


def test_edge_attr_is_summarised_and_edge_type_gives_relations():
  graph = pyg(edge_index=np.hstack([PAIRS.T, [[2, 2], [3, 1]]]), edge_type=[0, 0, 1, 1, 1])
  graph.edge_attr = tensors(a=np.arange(10.0).reshape(5, 2))["a"]
  found = read_graph(graph)
  data = found.dataset
  assert sorted(data.relations) == ["0", "1"]
  assert data.features[2, list(data.feature_names).index("edge_attr: 2: mean out")] == 8
  np.testing.assert_array_equal(
    read_graph(graph, schema=found.schema).dataset.features, data.features
  )


def test_hetero_data_has_kinds_and_relations():
  graph = pytest.importorskip("torch_geometric.data").HeteroData()
  graph["author"].num_nodes = 2
  graph["paper"].update(tensors(x=X, y=[5, 7, 7, 5], train_mask=[True, False, True, True]))
  graph["author", "writes", "paper"].update(tensors(edge_index=[[0, 1], [3, 2]]))
  graph["paper", "cites", "paper"].update(tensors(edge_index=PAIRS.T))
  found = read_graph(graph, reading=DIRECTED)
  assert labels(found) == {0: 5, 2: 7, 3: 5} and feature(found, "x: 1").tolist() == [0, 2, 4, 6]
  assert found.dataset.relations["author writes paper"][[4, 5], [3, 2]].tolist() == [1, 1]
  assert edges(read_graph(graph, reading=DIRECTED, schema=found.schema)) == edges(found)


@pytest.mark.parametrize("kinds", [("parent", "child"), ("user", "manager"), ("v0", "v1")])
def test_hetero_datas_kinds_stay_apart_whatever_their_names(kinds):
  graph = pytest.importorskip("torch_geometric.data").HeteroData()
  graph[kinds[0]].update(tensors(x=X, y=[5, 7, 7, 5]))
  graph[kinds[1]].num_nodes = 2
  graph[kinds[0], "to", kinds[1]].update(tensors(edge_index=[[0, 3], [1, 0]]))
  found = read_graph(graph, reading=DIRECTED).dataset
  assert np.argwhere(found.adjacency.toarray()).tolist() == [[0, 5], [3, 4]]


def test_networkx_nodes_may_be_any_object():
  graph = pytest.importorskip("networkx").grid_2d_graph(2, 2)
  graph.add_edge("hub", (0, 0), weight=3)
  found = read_graph(graph, labels={(0, 0): True, "hub": False})
  assert labels(found) == {(0, 0): True, "hub": False} and edges(found)["hub", (0, 0)] == 3


@pytest.mark.parametrize(
  "make, message",
  [
    (lambda: (X, PAIRS + 1, Y), r"senders\[2\] is 4"),
    (lambda: (X, PAIRS, Y[:3]), "4 nodes"),
    (lambda: (X, PAIRS), "labels="),
    (lambda: (X + np.inf, PAIRS, Y), "infinite"),
    (lambda: (X, PAIRS, [0.1, 0.2, 0.3, 0.4]), "continuous"),
    (lambda: (X, PAIRS, np.ones((4, 3))), "Node 0 has several labels"),
    (lambda: (pd.DataFrame({"id": range(4), "y": Y}), PAIRS), "needs an edge table"),
    (lambda: (pyg(train_mask=np.ones((4, 2), bool)),), "several splits"),
    (lambda: (pyg(train_mask=[0, 9]),), "train_mask must hold"),
    (lambda: (pyg(edge_attr=[1.0]),), "3 edges, but edge_attr"),
  ],
)
def test_bad_arrays_are_refused(make, message):
  with pytest.raises(InputError, match=message):
    read_graph(*make())
