import dataclasses

import jax
import numpy as np
import pytest

from nodereg_jax import graph as graphs
from nodereg_jax.graph import sparse
from nodereg_jax.methods import make_method
from nodereg_jax.training import Labels, Run, Settings, Task, train
from tests.graphs import assert_close, awkward_graph, dense_matrix


@pytest.mark.parametrize(
  "method, changes",
  [("erm", {"residual": True}), ("reweight", {"backbone": "sage"}), ("erm", {"backbone": "gat"})],
)
def test_a_batch_with_every_label_and_neighbour_is_a_full_step(method, changes):
  graph = awkward_graph(weighted=True, nodes=9)
  labels = Labels.of([0, 3, 4, 8, 2], [0, 1, 1, 1, 0]).padded(6)
  task = Task(graph, labels, Labels.of([1, 5, 6, 7] * 2, [0, 1, 0, 1] * 2), 2)
  whole = Settings(hidden=4, heads=2, dropout=0, epochs=5, anneal=True, **changes)
  sampled = dataclasses.replace(whole, batch_size=6, fanout=int(np.bincount(graph.receivers).max()))
  expected, found = train([Run(task, make_method(method), s) for s in (whole, sampled)])
  assert (found.epoch, found.score) == (expected.epoch, expected.score)
  assert_close(found.logits, expected.logits, 1e-4)


def test_a_sample_of_two_neighbours_is_unbiased():
  graph = awkward_graph(weighted=True, width=3)
  ready = graphs.precompute(graphs.prepare_for_sampling(graph), graphs.SYMMETRIC)

  def estimate(key):
    block = graphs.sample(key, ready, np.arange(24), layers=1, fanout=2)
    return graphs.aggregate(block, block.nodes)

  estimates = jax.jit(jax.vmap(estimate))(jax.random.split(jax.random.key(0), 4000))
  errors = np.abs(estimates.mean(axis=0) - dense_matrix(graph) @ graph.nodes)
  assert (
    np.all(errors < 4.5 * estimates.std(axis=0) / 4000**0.5 + 1e-4) and estimates[:, 0].std() > 0.1
  )


@pytest.mark.parametrize("width", [3, 40])
def test_a_product_in_chunks_counts_each_edge_once(monkeypatch, width):
  monkeypatch.setitem(sparse._CHUNK_ELEMENTS, "cpu", 17 * width)
  graph = awkward_graph(weighted=True, nodes=19, width=width)
  found, transposed = jax.vjp(lambda x: graphs.aggregate(graph, x), graph.nodes)
  assert_close(found, dense_matrix(graph) @ graph.nodes)
  assert_close(transposed(graph.nodes)[0], dense_matrix(graph).T @ graph.nodes)


def test_small_batches_learn_a_rare_class_with_nodereg(task):
  method = make_method("balanced_softmax+nc_gnn", "nodereg", {"nodereg.weight": 0.1})
  settings = Settings(hidden=8, epochs=30, batch_size=4, fanout=3, normalization="batch", plateau=9)
  (result,) = train([Run(task, method, settings)])
  assert result.score > 0.55 and result.logits.shape == (150, 3)
