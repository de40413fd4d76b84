import dataclasses

import chex
import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest
import scipy.special

from nodereg_jax.errors import InputError
from nodereg_jax.methods import make_method
from nodereg_jax.methods.regularizers import NodeReg
from nodereg_jax.training import Labels, Method, Run, Settings, batching, loop, train
from nodereg_jax.training.problem import to_problems
from tests.graphs import assert_close, dense_matrix

QUICK = Settings(hidden=8, epochs=30, learning_rate=0.05)
init, advance = jax.jit(loop.init), jax.jit(loop.advance)


def quick(task, seed=0, weight=0.1, **settings):
  return Run(task, NodeReg(weight=weight), dataclasses.replace(QUICK, **settings), seed)


def started(run):
  (problem,) = to_problems([run])
  return problem, init(problem)


def test_steps_match_adam_with_l2_in_float64(task):
  settings = Settings(hidden=8, dropout=0, epochs=5, weight_decay=0.01, decay_last_layer=False)
  problem, state = started(Run(task, Method(), settings))
  layers = state.learner.params["model"].values()
  p = [np.float64(layer[name]) for layer in layers for name in ("kernel", "bias")]
  m, v = [0] * 4, [0] * 4
  matrix = dense_matrix(task.graph)
  x = matrix @ np.asarray(task.graph.nodes)
  for t in range(1, 6):
    h = np.maximum(x @ p[0] + p[1], 0)
    z = (matrix @ h @ p[2] + p[3])[task.train.nodes]
    dz = (scipy.special.softmax(z, axis=1) - np.eye(3)[task.train.classes]) / len(z)
    back = matrix[task.train.nodes].T @ dz
    dh = back @ p[2].T * (h > 0)
    gradients = [x.T @ dh + 0.01 * p[0], dh.sum(0) + 0.01 * p[1], h.T @ back, dz.sum(0)]
    for i, g in enumerate(gradients):
      m[i], v[i] = 0.9 * m[i] + 0.1 * g, 0.999 * v[i] + 0.001 * g**2
      p[i] = p[i] - 0.01 * m[i] / (1 - 0.9**t) / (np.sqrt(v[i] / (1 - 0.999**t)) + 1e-8)
  trained = advance(problem, state, 99).learner.params["model"]
  assert_close(trained["layer_0"]["kernel"], p[0])
  assert_close(trained["layer_1"]["kernel"], p[2])


def test_chunks_change_no_bit_and_the_first_best_epoch_is_kept(task):
  problem, state = started(quick(task))
  whole, scores = advance(problem, state, 30), []
  logits_of = jax.jit(lambda variables: problem.model.apply(variables, task.graph).logits)
  for _ in range(30):
    state = advance(problem, state, 1)
    scores.append(task.selection(logits_of(state.learner.variables)[task.val.nodes], task.val))
  chex.assert_trees_all_equal((state.learner, state.best), (whole.learner, whole.best))
  assert whole.done and whole.best.epoch == np.argmax(scores) + 1
  assert_close(whole.best.score, max(scores))
  assert_close(whole.best.logits, logits_of({"params": whole.best.params["model"]}))


def test_a_seed_gives_the_same_bits_alone_or_among_others(task):
  (alone,) = train([quick(task, 1)])
  together = train([quick(task, seed) for seed in range(3)])
  np.testing.assert_array_equal(alone.logits, together[1].logits)
  assert not np.array_equal(alone.logits, together[0].logits)
  assert alone.score > 0.6


def test_a_sweep_compiles_once(task):
  runs = [
    quick(task),
    quick(task, 1, weight=0, learning_rate=0.1, weight_decay=0, dropout=0.1, epochs=7, patience=2),
  ]
  assert len({batching.signature(problem) for problem in to_problems(runs)}) == 1


def test_early_stopping_waits_for_its_patience(task):
  (result,) = train([quick(task, epochs=500, patience=5)])
  assert result.epochs_trained == result.epoch + 5 < 500


def test_stacked_runs_equal_single_ones_and_divergence_stays_apart(task):
  runs = [quick(task, epochs=8), quick(task, 1, learning_rate=1e30), quick(task, 2, patience=2)]
  single, stacked = train(runs), train(runs, stack=2)
  assert [r.diverged for r in single] == [r.diverged for r in stacked] == [False, True, False]
  for a, b in zip(single[::2], stacked[::2], strict=True):
    assert (a.epoch, a.epochs_trained) == (b.epoch, b.epochs_trained)
    assert_close(a.logits, b.logits, 1e-4)


def test_without_validation_the_last_epoch_is_kept(task):
  (result,) = train([quick(task.replace(val=None), normalization="batch")])
  assert result.epoch == 30 and np.isnan(result.score)
  assert np.any(result.variables["batch_stats"]["BatchNorm_0"]["mean"])


def test_padding_changes_nothing_and_evaluation_can_use_another_graph(task):
  padded = jraph.pad_with_graphs(task.graph, 200, 1000)
  other = task.replace(
    graph=padded,
    eval_graph=task.graph,
    node_mask=jraph.get_node_padding_mask(padded),
    train=task.train.padded(25),
  )
  plain, masked = train([quick(t, dropout=0, epochs=5) for t in (task, other)])
  assert_close(masked.logits, plain.logits, 1e-4)


def test_a_plateau_halves_the_rate(task):
  problem, state = started(quick(task, plateau=2, learning_rate=0.5))
  scale = advance(problem, state, 30).learner.optimizer_states[0][-1].scale
  assert np.log2(scale) in range(-15, 0)
  next_stage = jax.jit(loop.restart)(problem, advance(problem, state, 30))
  assert next_stage.learner.optimizer_states[0][-1].scale == 1


def test_progress_ends_at_the_total_and_can_interrupt(task):
  calls = []
  train([quick(task), quick(task, 1, patience=1)], progress=lambda *call: calls.append(call))
  assert calls == sorted(calls) and calls[-1] == (60, 60)

  def interrupt(done, total):
    raise KeyboardInterrupt

  with pytest.raises(KeyboardInterrupt):
    train([quick(task, epochs=10**9)], progress=interrupt)


def test_a_method_of_ones_own_runs(task):
  class Shrink(Method):
    strength: float = 0.0

    def penalty(self, result, step):
      return self.strength * jnp.mean(result.output.logits**2)

  free, shrunk = train([Run(task.replace(val=None), Shrink(s), QUICK) for s in (0.0, 10.0)])
  assert np.abs(shrunk.logits).mean() < np.abs(free.logits).mean() / 5


@pytest.mark.parametrize(
  "nodes, classes, message",
  [([0], [-1], "class -1"), ([0], [3], "class 3"), ([150], [0], "node 150"), ([], [], "no train")],
)
def test_bad_labels_are_refused(task, nodes, classes, message):
  with pytest.raises(InputError, match=message):
    train([quick(task.replace(train=Labels.of(nodes, classes)))])


@pytest.mark.parametrize(
  "method, backbone",
  [
    ("bim", "gcn"),
    ("graphens", "sage"),
    ("dr_gcn", "gcn"),
    ("canet", "gat"),
    ("graphsha+revar", "gcn"),
    ("eerm+iceberg", "mlp"),
  ],
)
def test_the_loop_lowers_for_cuda_and_tpu(task, method, backbone, monkeypatch):
  run = Run(task, make_method(method, "nodereg"), dataclasses.replace(QUICK, backbone=backbone))
  (problem,) = to_problems([run])
  monkeypatch.setattr(jax, "default_backend", lambda: "gpu")

  def stacked_runs(problem, seeds):
    def one(seed):
      own = problem.replace(seed=seed)
      return loop.advance(own, loop.init(own), 10).best.logits

    return jax.vmap(one)(seeds)

  export = jax.export.export(jax.jit(stacked_runs), platforms=["cuda", "tpu"])
  exported = export(problem, np.uint32([0, 1]))
  assert exported.platforms == ("cuda", "tpu") and "stablehlo.while" in exported.mlir_module()
