import jax
import jraph
import numpy as np
import pytest
import scipy.special

from nodereg_jax import models
from nodereg_jax.graph import prepare
from tests.graphs import assert_close, awkward_graph, dense_matrix


def initialised(model, graph):
  rng = np.random.default_rng(0)
  shapes = jax.eval_shape(model.init, jax.random.key(0), graph)
  return jax.tree.map(lambda x: rng.normal(0, 0.3, x.shape).astype(np.float32), shapes)


def relu(x):
  return np.maximum(x, 0)


@pytest.mark.parametrize("kind", [models.GCN, models.GAT, models.GraphSAGE, models.MLP])
def test_prepared_batched_and_padded_graphs_give_the_plain_result(kind):
  model = kind(3, hidden=8, layers=3, residual=True, normalization="layer")
  first, second = (awkward_graph(seed, weighted=True, density=0.1) for seed in (0, 1))
  variables = initialised(model, first)
  logits = jax.jit(lambda graph: model.apply(variables, graph).logits)
  assert_close(logits(model.precompute(prepare(first))), logits(first))
  padded = jraph.pad_with_graphs(jraph.batch([first, second]), 60, 300, 3)
  assert_close(logits(padded)[:48], np.vstack([logits(first), logits(second)]))


def test_deep_gcn_with_residuals_and_layer_norm_matches_numpy():
  graph, model = awkward_graph(), models.GCN(3, 8, layers=3, residual=True, normalization="layer")
  variables = initialised(model, graph)
  p, matrix = variables["params"], dense_matrix(graph)
  layer = lambda i, h: matrix @ h @ p[f"layer_{i}"]["kernel"] + p[f"layer_{i}"]["bias"]
  h, skip = graph.nodes, graph.nodes @ p["residual"]["kernel"] + p["residual"]["bias"]
  for i in range(2):
    h = layer(i, h) + skip
    h = (h - h.mean(1, keepdims=True)) / np.sqrt(h.var(1, keepdims=True) + 1e-5)
    h = skip = relu(h * p[f"LayerNorm_{i}"]["scale"] + p[f"LayerNorm_{i}"]["bias"])
  output = jax.jit(model.apply)(variables, graph)
  assert_close(output.hidden, h)
  assert_close(output.logits, layer(2, h))


def test_batch_statistics_ignore_padding():
  graph, model = awkward_graph(), models.GCN(3, 8, dropout=0, normalization="batch")
  variables, padded = initialised(model, graph), jraph.pad_with_graphs(graph, 40, 200)
  run = jax.jit(lambda g, m: model.apply(variables, g, train=True, mask=m, mutable="batch_stats"))
  masked, _ = run(padded, jraph.get_node_padding_mask(padded))
  assert_close(masked.logits[:24], run(graph, None)[0].logits)


@pytest.mark.parametrize("expert, gate", [("gcn", "graph"), ("gat", "node")])
def test_canet_matches_numpy(expert, gate):
  graph, model = awkward_graph(), models.CaNet(3, hidden=4, expert=expert, gate=gate)
  variables = initialised(model, graph)
  p = jax.tree.map(np.float64, variables["params"])
  affine = lambda x, layer: x @ layer["kernel"] + layer["bias"]
  h, penalty = relu(affine(graph.nodes, p["input"])), 0
  for layer in (p["gated_0"], p["gated_1"]):
    context = np.hstack([dense_matrix(graph, self_loops=False) @ h, h])
    gates = context @ layer["gate"] if gate == "graph" else affine(h, layer["gate"])
    shares, mixed = scipy.special.softmax(gates, axis=1), 0
    for k, kernel in enumerate(np.split(layer["kernel"], 3, axis=1)):
      message = (context if expert == "gcn" else h) @ kernel
      if expert == "gat":
        scores = message @ layer["attention"][0, k] + (message @ layer["attention"][1, k])[:, None]
        weights = dense_matrix(graph, "sum", reverse=True) * np.exp(
          np.maximum(scores, scores / 100)
        )
        message = weights @ message / weights.sum(axis=1, keepdims=True)
      mixed += shares[:, [k]] * message
    h, penalty = relu(h + mixed), penalty + (shares * np.log(shares)).sum(axis=1) / 2
  output = jax.jit(model.apply)(variables, model.precompute(prepare(graph)))
  assert_close(output.logits, affine(h, p["output"]))
  assert_close(output.extras, penalty)
