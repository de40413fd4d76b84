"""The methods that add no nodes, against slow NumPy versions."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.special
from scipy.spatial.distance import jensenshannon

from nodereg_jax import losses
from nodereg_jax.graph import graph_from_adjacency, node_features, to_scipy
from nodereg_jax.methods import make_method
from nodereg_jax.methods.imbalance.revar import ReVar
from nodereg_jax.models import Output
from nodereg_jax.training import Batch, Pass, Settings, build_model, default_settings
from tests.graphs import assert_close, dense_matrix
from tests.methods.steps import edited_batch, make_step

COUNTS = np.array([8, 8, 2])
LOGITS = 2 * np.random.default_rng(0).normal(size=(150, 3))


@pytest.fixture(scope="module")
def padded(task):
  return task.replace(train=task.train.padded(20))


def test_pc_softmax_divides_the_predictions_by_the_prior(padded):
  p = scipy.special.softmax(LOGITS, axis=1) / COUNTS
  predicted = make_method("pc_softmax").predict(LOGITS, padded)
  assert_close(scipy.special.softmax(predicted, axis=1), p / p.sum(axis=1, keepdims=True))


def test_renode_weights_by_the_rank_of_conflict(task, padded):
  nodes, y = task.train.nodes, task.train.classes
  pagerank = 0.15 * np.linalg.inv(np.eye(150) - 0.85 * dense_matrix(task.graph))
  influence = np.stack([pagerank[:, nodes[y == c]].mean(axis=1) for c in range(3)], axis=1)
  conflict = [
    pagerank[v] @ np.delete(influence, c, 1).sum(1) for v, c in zip(nodes, y, strict=True)
  ]
  expected = (1 + np.cos(np.pi * np.argsort(np.argsort(conflict)) / 17) / 2) * 6 / COUNTS[y]
  method = make_method("renode")
  assert_close(edited_batch(method, method.prepare(padded, None)).labels.weights[:18], expected)


def test_tam_adds_its_two_margins_after_the_warm_up(task, padded):
  nodes, y, b = task.train.nodes, task.train.classes, 0.4 * COUNTS / 18 + 0.6
  p = scipy.special.softmax(1.2 * (b + 1 - b.max()) * LOGITS, axis=1)
  p[nodes] = np.eye(3)[y]
  around = (dense_matrix(task.graph, "mean") @ p)[nodes]
  typical = np.maximum([around[y == c].mean(axis=0) for c in range(3)], 1e-6)
  js, expected = lambda p, q: jensenshannon(p, q) ** 2, np.zeros((18, 3))
  for v, c in itertools.product(range(18), range(3)):
    d, own = np.maximum(around[v], 1e-6), typical[y[v]]
    if c != y[v]:
      a, gap = min(1, d[y[v]] * own[c] / (own[y[v]] * d[c])), js(own, typical[c])
      near = (js(d, own) ** 2 + gap**2 - js(d, typical[c]) ** 2) / (2 * gap**2)
      expected[v, c] = 2.5 * np.log(a) - 0.5 * near
  method, batch = make_method("tam"), Batch(task.graph, padded.train, None)

  @jax.jit
  def margins(epoch):
    step = make_step(method, padded, epoch)
    return method.adjust_logits(0, batch, Output(jnp.asarray(LOGITS), None), step)[:18]

  assert not margins(4).any()
  assert_close(margins(5), expected, 1e-3)


def test_revar_averages_two_thinned_views_and_adds_its_terms(task, padded):
  hidden, views = np.random.default_rng(0).normal(size=(2, 150, 5)), []

  def forward(batch):
    views.append(batch.graph)
    return Pass(batch, Output(None, jnp.asarray(hidden[len(views) - 1])), None, len(views), {})

  def run():
    step = make_step(ReVar(), padded)
    loss = ReVar().loss(forward, Batch(task.graph, padded.train, step.key), step).loss
    return loss, [(view.edges, view.nodes, node_features(view) @ jnp.eye(120)) for view in views]

  loss, seen = jax.jit(run)()
  for (edges, x, fast), edge_drop, column_drop in zip(seen, (0.45, 0.3), (0.65, 0.45), strict=True):
    is_kept = np.asarray(x).any(axis=0)
    assert_close(fast, x)
    assert_close(x, task.graph.nodes * is_kept)
    assert abs(1 - edges.mean() - edge_drop) < 0.08 and abs(1 - is_kept.mean() - column_drop) < 0.15

  nodes, y = task.train.nodes, task.train.classes
  unit = lambda x: x / np.linalg.norm(x, axis=-1, keepdims=True)
  centers = [unit(np.array([h[nodes[y == c]].mean(axis=0) for c in range(3)])) for h in hidden]
  first, second = (scipy.special.softmax(unit(hidden[k]) @ centers[k].T / 0.16, 1) for k in (0, 1))
  counted = np.union1d(nodes, np.flatnonzero(second.max(axis=1) > 0.9))
  second[second < 1e-4], second[nodes] = 0, np.eye(3)[y]
  variance = -np.sum(second * np.log(first), axis=1)[counted].mean()
  pooled = zip(unit(hidden[:, nodes]).reshape(36, 5), np.tile(y, 2), strict=True)
  within = np.mean([a @ b for (a, c), (b, k) in itertools.combinations(pooled, 2) if c == k])
  across = np.delete(np.sum(unit(hidden[0]) * unit(hidden[1]), axis=1), nodes).mean()
  assert_close(loss, 1.5 + 0.5 * variance + 0.35 * (2 - 2 * (within + across)))


@pytest.mark.parametrize("is_stored", [False, True])
def test_iceberg_is_an_mlp_on_diffused_features(task, is_stored):
  method, x = make_method("iceberg"), np.asarray(task.graph.nodes)
  model = build_model(method, Settings(**{**default_settings(method), "hidden": 4}), 3)
  graph = graph_from_adjacency(x, to_scipy(task.graph))
  graph, smoothed = model.precompute(graph) if is_stored else graph, x
  assert bool(node_features(graph).aggregated) == is_stored
  for _ in range(20):
    smoothed = 0.9 * dense_matrix(graph) @ smoothed + 0.1 * x

  def reference(variables):
    first, second = (variables["params"][f"layer_{index}"] for index in (0, 1))
    return (
      jax.nn.relu(smoothed @ first["kernel"] + first["bias"]) @ second["kernel"] + second["bias"]
    )

  variables = jax.jit(model.init)(jax.random.key(0), graph)
  found, expected = (
    jax.jit(jax.value_and_grad(lambda v, f=f: jnp.sum(f(v) * LOGITS)))(variables)
    for f in (lambda v: model.apply(v, graph).logits, reference)
  )
  jax.tree.map(lambda a, b: assert_close(a, b, 1e-4), found, expected)


def test_nodereg_can_wait_and_read_other_nodes_or_layers(task, padded):
  hidden = np.random.default_rng(1).normal(size=(150, 5))
  result = Pass(None, Output(LOGITS, hidden), None, None, {})
  for options, rows in [
    ({"on": "hidden"}, hidden),
    ({"on": "centered"}, LOGITS - LOGITS.mean(axis=1, keepdims=True)),
    ({"nodes": "labelled"}, LOGITS[task.train.nodes]),
  ]:
    options = {f"nodereg.{name}": value for name, value in (options | {"start": 3}).items()}
    term = make_method("erm", "nodereg", options).parts[1]
    assert term.penalty(result, make_step(term, padded, 2)) == 0
    assert_close(term.penalty(result, make_step(term, padded, 3)), losses.nodereg_loss(rows))
