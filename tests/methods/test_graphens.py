import jax
import jax.numpy as jnp
import numpy as np
import pytest

from nodereg_jax.methods.imbalance.graphens import GraphENS
from nodereg_jax.training import Run, Settings, loop
from nodereg_jax.training.problem import to_problems
from tests.graphs import assert_close, dense_matrix
from tests.methods.steps import edited_batch


@pytest.mark.parametrize("epoch", [0, 5])
def test_new_nodes_balance_the_classes_and_only_receive(task, epoch):
  batch = edited_batch(GraphENS(), task, epoch)
  assert batch.labels.counts(3).tolist() == [8, 8, 8]
  before, after = (dense_matrix(g, "sum", self_loops=False) for g in (task.graph, batch.graph))
  assert_close(after[:150], np.pad(before, ((0, 0), (0, 6))))
  assert set(np.unique(after[150:])) == {0, 1}
  minority = before[task.train.nodes[task.train.classes == 2]]
  assert after[150:].sum(axis=1).max() <= minority.sum(axis=1).max()
  if epoch == 0:
    assert all((row[:150] == minority).all(axis=1).any() for row in after[150:])


def test_the_salient_features_stay_the_sources():
  source, saliency = jnp.ones((5000, 20)), jnp.zeros((5000, 20)).at[:, :4].set(1)
  mix = jax.jit(GraphENS(keep=0.2).mix)
  mixed = np.asarray(mix(jax.random.key(0), source, 0 * source, saliency, jnp.zeros(5000), True))
  assert ((mixed[:, :4] == 1).sum(axis=1) == 2).all()  # ⌊4 · σ(0)⌋
  assert abs(mixed[:, 4:].mean() - 0.5) < 0.01 and abs(mixed[:, 4:].var() - 0.05) < 0.003


def test_it_remembers_ego_logits_and_input_gradients(task):
  # With equal counts there is nothing to add, so the gradients have a closed form.
  task = task.replace(train=jax.tree.map(lambda x: x[:6], task.train))
  (problem,) = to_problems([Run(task, GraphENS(), Settings(layers=1))])
  state = jax.jit(loop.init)(problem)
  kernel, nodes = np.asarray(state.learner.params["model"]["layer_0"]["kernel"]), task.train.nodes
  matrix = dense_matrix(task.graph)
  logits = matrix @ np.asarray(task.graph.nodes) @ kernel
  d_logits = (jax.nn.softmax(logits[nodes]) - np.eye(3)[task.train.classes]) / 6
  seen = jax.jit(loop.advance)(problem, state, 1).learner.method_state
  assert_close(seen["ego_logits"], (dense_matrix(task.graph, "mean") @ logits)[nodes])
  assert_close(seen["saliency"], np.abs(matrix[nodes].T @ d_logits @ kernel.T)[nodes])
