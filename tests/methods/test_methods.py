import dataclasses
import itertools

import jax
import numpy as np
import pytest
import scipy.special
from sklearn.metrics import log_loss

from nodereg_jax import losses
from nodereg_jax.errors import InputError
from nodereg_jax.methods import METHODS, REGULARIZERS, describe, make_method
from nodereg_jax.methods.imbalance.dr_gcn import DRGCN, gaussian_divergence
from nodereg_jax.models import Output
from nodereg_jax.training import Method, Run, Settings, combine, default_settings, loop, train
from nodereg_jax.training.problem import to_problems
from nodereg_jax.training.step import learn
from tests.graphs import assert_close, dense_matrix

QUICK = Settings(hidden=8, heads=2, epochs=60, learning_rate=0.03)


def first_step(task, method):
  """The initial logits, the first loss, and the parameters before and after."""
  (problem,) = to_problems([Run(task, method, dataclasses.replace(QUICK, dropout=0))])

  @jax.jit
  def run(problem):
    before = loop.init(problem).learner
    logits = problem.model.apply(before.variables, problem.task.graph).logits
    after, loss = learn(problem, before, 0, jax.random.key(0), None, 0.0)
    return logits, loss, before.params, after.params

  return jax.device_get(run(problem))


def cross_entropy(z, y, **weights):
  return log_loss(y, scipy.special.softmax(z.astype(float), axis=1), **weights)


@pytest.mark.parametrize(
  "method, regularizer",
  [
    ("reweight", "bound"),
    ("balanced_softmax", "nodereg"),
    ("erm", "center"),
    ("erm", "contrastive"),
  ],
)
def test_the_loss_is_the_published_one_plus_the_weighted_term(task, method, regularizer):
  padded = task.replace(train=task.train.padded(30))
  made = make_method(method, regularizer, {f"{regularizer}.weight": 0.3})
  logits, loss, _, _ = first_step(padded, made)
  z, y, counts = logits[task.train.nodes], task.train.classes, np.array([8, 8, 2])
  supervised = {
    "erm": cross_entropy(z, y),
    "reweight": cross_entropy(z, y, sample_weight=1 / counts[y]),
    "balanced_softmax": cross_entropy(z + np.log(counts), y),
  }[method]
  term = {
    "nodereg": lambda: losses.nodereg_loss(logits),
    "bound": lambda: losses.bound_loss(logits),
    "center": lambda: losses.center_loss(z, y),
    "contrastive": lambda: losses.supervised_contrastive_loss(z, y),
  }[regularizer]
  assert_close(loss, supervised + 0.3 * term())


def test_dr_gcn_trains_three_networks_on_its_published_loss(task):
  logits, loss, before, after = first_step(task, DRGCN(0.7, 0.015, QUICK.learning_rate))
  p, is_labelled = scipy.special.softmax(logits, axis=1), np.isin(range(150), task.train.nodes)
  (m1, v1), (m2, v2) = ((x.mean(0), x.var(0) + 1e-4) for x in (p[is_labelled], p[~is_labelled]))
  divergence = np.sum(np.log(v2 / v1) + (v1 + (m1 - m2) ** 2) / v2 - 1) / 2
  assert_close(gaussian_divergence(p, is_labelled, ~is_labelled), divergence)
  supervised = cross_entropy(logits[task.train.nodes], task.train.classes)
  decay = 0.015 * np.sum(before["model"]["layer_0"]["kernel"] ** 2)
  assert_close(loss, 0.3 * (supervised + decay) + 0.7 * divergence)
  # Adam's first step moves a weight by the rate; the model takes two steps.
  for name, steps in {"model": 2, "discriminator": 1, "generator": 1}.items():
    moves = jax.tree.map(lambda a, b: np.abs(a - b).max(), before[name], after[name])
    assert_close(max(jax.tree.leaves(moves)), steps * QUICK.learning_rate, 1e-4)


@pytest.mark.parametrize(
  "method, backbone",
  [
    ("graph_smote+tam", "gat"),
    ("dr_gcn", "sage"),
    ("canet+graphens+bat", "gcn"),
    ("bim+reweight", "mlp"),
  ],
)
def test_methods_compose_and_learn(task, method, backbone):
  made = make_method(method, "nodereg", {"nodereg.weight": 0.05})
  (result,) = train([Run(task, made, dataclasses.replace(QUICK, backbone=backbone))])
  assert not result.diverged and result.score > 0.55  # Chance is 0.33.


def test_a_zero_weight_regulariser_changes_no_draw(task):
  methods = make_method("erm"), make_method("erm", "nodereg", {"nodereg.weight": 0})
  plain, paired = train([Run(task, method, QUICK) for method in methods])
  assert_close(paired.logits, plain.logits, 1e-4)


def test_the_first_method_decides_a_setting_and_options_are_converted():
  class Narrow(Method):
    defaults = {"hidden": 10}

  assert default_settings(combine(Narrow(), make_method("canet")))["hidden"] == 10
  assert default_settings(combine(make_method("canet"), Narrow()))["hidden"] == 64
  assert describe(make_method("bim", options={"bim.stages": "2"}))["bim"]["stages"] == 2


@pytest.mark.parametrize(
  "arguments, message",
  [
    (["bmi"], "Unknown method 'bmi'.*bim"),
    (["erm", "node_reg"], "Unknown regularizer.*nodereg"),
    (["reweight+balanced_softmax"], "Reweight and BalancedSoftmax cannot be combined"),
    (["bim+graphens"], "cannot be combined"),
    (["bim+bim"], "twice"),
    *(([pair], "cannot be combined") for pair in ("mixup+tam", "bat+mixup", "group_dro+bat")),
    (["iceberg+double_balancing"], "both do double balancing"),
    (["bim", "none", {"bim.stage": 1}], "bim.stages"),
    (["bim", "none", {"bim.stages": "many"}], "of type int"),
    (["bim", "none", {"bim.confidence": 2}], "at most 1"),
  ],
)
def test_nonsense_is_refused_by_name(arguments, message):
  with pytest.raises(InputError, match=message):
    make_method(*arguments)


def test_double_balancing_on_smoothed_predictions_matches_numpy(task):
  method = make_method("double_balancing+smoothing")
  (problem,) = to_problems(
    [Run(task.replace(val=None), method, dataclasses.replace(QUICK, dropout=0, epochs=5))]
  )
  state = jax.jit(loop.advance)(problem, jax.jit(loop.init)(problem), 5)
  z = np.asarray(jax.jit(problem.model.apply)(state.learner.variables, task.graph).logits)
  q, walk = scipy.special.softmax(z, axis=1), dense_matrix(task.graph, "mean")
  q = 0.7 * q + 0.3 * walk @ walk @ q
  assert_close(np.exp(state.best.logits), q)

  free = np.setdiff1d(np.arange(150), task.train.nodes)
  chosen = free[q[free].max(axis=1) >= q[free].max(axis=1).mean()]
  pseudo = q[chosen].argmax(axis=1)
  shifted = z[chosen] + np.log(np.maximum(np.bincount(pseudo, minlength=3), 1))
  expected = cross_entropy(z[task.train.nodes], task.train.classes)
  expected += cross_entropy(shifted, pseudo, labels=range(3))
  evaluate = lambda: Output(state.best.logits, None)
  _, loss = jax.jit(lambda p: learn(p, state.learner, 0, state.key, evaluate, 0.0))(problem)
  assert_close(loss, expected)


def test_no_two_methods_can_share_a_compiled_program():
  structures = [jax.tree.structure(kind()) for kind in {**METHODS, **REGULARIZERS}.values()]
  assert not any(a == b for a, b in itertools.combinations(structures, 2))
