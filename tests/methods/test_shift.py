"""The methods against shift, and their penalties, against slow NumPy versions."""

import dataclasses
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
import scipy.special
import scipy.stats

from nodereg_jax import losses
from nodereg_jax.errors import InputError
from nodereg_jax.methods import make_method
from nodereg_jax.methods.shift.eerm import EERM, EdgeIndex
from nodereg_jax.models import GCN, MixupNetwork, Output
from nodereg_jax.training import Batch, Pass, Run, Settings, train
from tests.graphs import assert_close, dense_matrix
from tests.methods.steps import edited_batch, make_step

RNG, KEY = np.random.default_rng(0), jax.random.key(0)
X, Y, GROUPS = RNG.normal(size=(150, 4)), np.arange(150) % 3, np.arange(150) // 2 % 3
WHERE = RNG.random(150) < 0.8
WITH_NAN = np.where(WHERE[:, None], X, np.nan)


@pytest.fixture(scope="module")
def shifted(task):
  return task.replace(train=task.train.padded(20), environments=2000 + GROUPS).checked()


def value_with_finite_gradient(loss):
  value, gradient = jax.jit(jax.value_and_grad(loss))(WITH_NAN)
  assert np.isfinite(gradient).all() and not gradient[~WHERE].any() and gradient.any()
  return value


@pytest.mark.parametrize("sigmoid", [False, True])
def test_irm_is_the_squared_slope_in_the_logits_scale(sigmoid):
  def risk(scale, rows):
    z, y = scale * X[rows], np.eye(4)[Y[rows]]
    if sigmoid:
      return np.mean(np.logaddexp(0, z) - y * z)
    return -np.mean(np.sum(y * scipy.special.log_softmax(z, axis=1), axis=1))

  masks = [WHERE & (group == GROUPS) for group in range(3)]
  slopes = np.array([(risk(1 + 1e-6, rows) - risk(1 - 1e-6, rows)) / 2e-6 for rows in masks])
  options = {"num_environments": 4, "sigmoid": sigmoid, "where": WHERE}
  found = value_with_finite_gradient(lambda x: losses.irm_penalty(x, Y, GROUPS, **options))
  assert_close(found, np.mean(slopes**2))


@pytest.mark.parametrize("means", [False, True])
def test_coral_compares_unbiased_covariances(means):
  gaps = []
  for a, b in itertools.combinations([X[WHERE & (group == GROUPS)] for group in range(3)], 2):
    gap = np.mean((np.cov(a.T) - np.cov(b.T)) ** 2)
    gaps.append(gap + np.mean((a.mean(0) - b.mean(0)) ** 2) if means else gap / 4)
  options = {"num_environments": 4, "means": means, "where": WHERE}
  found = value_with_finite_gradient(lambda x: losses.coral_loss(x, GROUPS, **options))
  assert_close(found, np.mean(gaps))


def test_cmd_sums_the_moments_distances_and_is_smooth_at_zero():
  moments = lambda x: np.vstack([x.mean(0), scipy.stats.moment(x, [2, 3, 4, 5])])
  expected = np.linalg.norm(moments(X[WHERE]) - moments(X[:20] / 2), axis=1).sum()
  found = value_with_finite_gradient(lambda x: losses.cmd_loss(x, X[:20] / 2, source_where=WHERE))
  assert_close(found, expected)
  assert not jax.grad(losses.cmd_loss)(jnp.zeros((3, 2)), jnp.zeros((3, 2))).any()


def test_the_penalties_read_the_training_labels_of_each_environment(task, shifted):
  nodes, result = (
    task.train.nodes,
    Pass(None, Output(jnp.asarray(X[:, :3]), jnp.asarray(X)), 0, 0, {}),
  )
  expected = {
    "irm": lambda: losses.irm_penalty(X[nodes, :3], Y[nodes], GROUPS[nodes], num_environments=3),
    "coral": lambda: losses.coral_loss(X[nodes], GROUPS[nodes], num_environments=3),
    "sr_gnn": lambda: losses.cmd_loss(np.tanh(X[nodes]), np.tanh(np.delete(X, nodes, 0))),
  }

  @jax.jit
  def both():
    methods = (make_method(name, options={f"{name}.weight": 2}) for name in expected)
    return [m.penalty(result, make_step(m, shifted)) for m in methods], [
      2 * f() for f in expected.values()
    ]

  assert_close(*both())


def test_dann_trains_its_head_and_reverses_the_hidden_gradient(task, shifted):
  method, settings, nodes = make_method("dann"), Settings(hidden=4, epochs=100), task.train.nodes
  params = jax.jit(lambda: method.init_params(KEY, shifted, settings))()

  def penalty(hidden, params):
    step = dataclasses.replace(make_step(method, shifted, 30, params=params), settings=settings)
    return method.penalty(Pass(None, Output(None, hidden), 0, 0, {}), step)

  def plain(hidden, params):
    head = params["environment_head"]["params"]
    logits = hidden[nodes] @ head["kernel"] + head["bias"]
    return 0.001 * optax.softmax_cross_entropy_with_integer_labels(logits, GROUPS[nodes]).mean()

  found, expected = (jax.jit(jax.grad(f, (0, 1)))(X, params) for f in (penalty, plain))
  np.testing.assert_allclose(found[0], -(2 / (1 + np.exp(-3)) - 1) * expected[0], 1e-4, 1e-9)
  jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, 1e-4, 1e-9), found[1], expected[1])


def test_group_dro_keeps_its_weights_between_epochs(task, shifted):
  method, each = make_method("group_dro"), np.pad(5 * RNG.random(18), (0, 2))
  risks = np.array([each[:18][GROUPS[task.train.nodes] == group].mean() for group in range(3)])
  result = Pass(Batch(None, shifted.train, None), None, each, each[:18].mean() + 7, {})
  state = method.observe(result, {}, make_step(method, shifted))
  loss = method.loss(lambda _: result, None, make_step(method, shifted, **state)).loss
  assert_close(loss, scipy.special.softmax(2 * 0.1 * risks) @ risks + 7)


def test_mixup_equals_two_branches_on_a_relabelled_graph(task, shifted):
  batch, nodes = edited_batch(make_method("mixup"), shifted), task.train.nodes
  share, order = map(np.asarray, batch.graph.globals)
  assert sorted(order[nodes]) == sorted(nodes) and (order[nodes] != nodes).any()
  assert (np.delete(order, nodes) == np.delete(np.arange(150), nodes)).all()
  labels = batch.labels.unpadded()
  assert labels.classes.tolist() == [*Y[nodes], *Y[order[nodes]]]
  assert_close(labels.weights / 2, np.repeat([share, 1 - share], 18))

  model, share = MixupNetwork(GCN(3, hidden=4, dropout=0, linear_head=True)), np.float32(0.3)
  graph = batch.graph._replace(globals=batch.graph.globals._replace(share=share))
  output, variables = jax.jit(lambda: model.init_with_output(KEY, graph, train=True))()
  params, matrix, h = (
    jax.device_get(variables["params"]),
    dense_matrix(graph),
    np.asarray(graph.nodes),
  )
  mixed = share * h + (1 - share) * h[order]
  for index in range(2):
    kernel, own = params[f"layer_{index}"]["kernel"], params[f"self_{index}"]
    layer = lambda a, x, center: np.maximum(a @ x @ kernel + center @ own, 0)  # noqa: B023
    other = layer(matrix[order][:, order], h[order], mixed)
    h, mixed = layer(matrix, h, h), share * layer(matrix, h, mixed) + (1 - share) * other
  assert_close(output.logits, h @ params["layer_2"]["kernel"])
  trained = make_method("mixup").adjust_logits(
    output.logits[batch.labels.nodes], batch, output, None
  )
  assert_close(trained, mixed[batch.labels.nodes] @ params["layer_2"]["kernel"])


def test_eerm_toggles_the_drawn_edges(task):
  before, sources = (
    dense_matrix(task.graph, "sum", self_loops=False),
    RNG.integers(150, size=(150, 3)),
  )
  sources[::2, 0], sources[::5, 1] = before.argmax(axis=1)[::2], sources[::5, 2]
  expected = before.copy()
  for node, own in enumerate(sources):
    expected[node, own] = 1 - before[node, own]
  toggled = jax.jit(EdgeIndex.toggled)(EdgeIndex.of(task.graph), task.graph, sources)
  assert_close(dense_matrix(toggled, "sum", self_loops=False), expected)


def test_eerm_adds_the_variance_to_the_scheduled_mean(task):
  method, weigh = EERM(graphs=4, beta=2, growth=3), lambda graph: graph.edges @ graph.senders / 1e3

  def forward(batch):
    return Pass(batch, None, jnp.full(18, weigh(batch.graph)), weigh(batch.graph) + 7, {})

  @jax.jit
  def run():
    step = make_step(method, task, 250)
    graphs = [step.state["edge_index"].toggled(task.graph, own) for own in method.draw(step)[0]]
    return method.loss(forward, Batch(task.graph, task.train, KEY), step).loss, [
      *map(weigh, graphs)
    ]

  loss, risks = run()
  assert np.var(risks) > 0.01
  assert_close(loss, np.var(risks, ddof=1) + 4 * np.mean(risks) + 7)


def test_learned_editors_report_the_probability_of_their_draws(task):
  method, logits = EERM(graphs=2, edits=2, editors="learned"), RNG.normal(size=(2, 150, 32))
  step = make_step(
    method, task, params={"editors": logits}, candidates=np.tile(np.arange(32), (150, 1))
  )
  drawn, log_p = jax.jit(lambda: method.draw(step))()
  first, second = np.moveaxis(
    np.take_along_axis(scipy.special.softmax(logits, -1), np.asarray(drawn), -1), -1, 0
  )
  assert_close(log_p, np.log(first * second / (1 - first)).sum())


@pytest.mark.parametrize(
  "method, backbone, options",
  [("mixup+irm+coral+dann", "gat", {}), ("eerm+sr_gnn", "mlp", {"eerm.editors": "learned"})],
)
def test_they_compose_and_learn(task, shifted, method, backbone, options):
  made = make_method(method, "nodereg", options | {"nodereg.weight": 0.05})
  settings = Settings(backbone, hidden=8, heads=2, epochs=100, learning_rate=0.03)
  (result,) = train([Run(shifted.replace(val=None), made, settings)])
  assert np.mean(result.logits[task.train.nodes].argmax(axis=1) == task.train.classes) > 0.85


def test_a_method_that_compares_environments_asks_for_them(task):
  with pytest.raises(InputError, match="IRM needs environments"):
    train([Run(task, make_method("irm"))])
