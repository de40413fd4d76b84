import numpy as np
import pytest
import scipy.special

from nodereg_jax.methods.imbalance import bim_reach
from nodereg_jax.methods.imbalance.bim import BIM
from nodereg_jax.training import Run, Settings, train
from tests.graphs import assert_close, dense_matrix


def obvious_selection(bim, task, q, num_true):
  """Recomputes the objective of every candidate from the dense P²."""
  m = np.linalg.matrix_power(dense_matrix(task.graph, "mean"), 2)
  labels = task.train.unpadded()
  own = np.eye(3)[labels.classes[:num_true]].T @ m[labels.nodes[:num_true]]
  pseudo, classes = list(labels.nodes[num_true:]), list(labels.classes)

  def objective(nodes):
    reached = own + q[nodes].T @ m[nodes] > bim.influence
    shares = np.maximum(reached.sum(axis=1) / reached.sum(), 1e-7)
    return reached.any(axis=0).mean() - bim.balance * (shares * np.log(shares)).sum() / np.log(3)

  while True:
    candidates = [
      v
      for v in task.pool
      if v not in pseudo
      and q[v].max() >= bim.confidence
      and classes.count(q[v].argmax()) < bim.max_labels
    ]
    best = max(candidates, key=lambda v: objective([*pseudo, v]), default=None)
    if best is None or objective([*pseudo, best]) <= objective(pseudo):
      return pseudo[len(labels.nodes) - num_true :]
    pseudo.append(best)
    classes.append(q[best].argmax())


@pytest.mark.parametrize("seed", range(4))
def test_stages_pick_what_the_dense_search_picks(task, seed, monkeypatch):
  monkeypatch.setattr(bim_reach, "_CELLS_PER_CHUNK", 500)
  rng = np.random.default_rng(seed)
  bim = BIM(max_labels=14, confidence=0.8, influence=[5e-5, 0.0203][seed % 2])
  task, history = bim.prepare(task, rng), []
  for _ in range(3):
    history.append(rng.normal(size=(150, 3)) * 2)
    q = scipy.special.softmax(history[1:] or history, axis=-1).mean(axis=0)
    before, expected = task.train.unpadded(), obvious_selection(bim, task, q, 18)
    task = bim.next_stage(task, history)
    after = task.train.unpadded()
    assert after.nodes.tolist() == [*before.nodes, *expected]
    assert after.classes.tolist() == [*before.classes, *q[expected].argmax(axis=1)]
    assert_close(after.weights, [1] * 18 + list(q[after.nodes[18:]].max(axis=1)))
  assert len(after.nodes) > 20 and not set(after.nodes) & set(task.val.nodes)


def test_the_best_stage_is_reported(task):
  settings = Settings(hidden=8, epochs=40, learning_rate=0.05)
  first, staged = train([Run(task, BIM(stages=stages), settings) for stages in (0, 3)])
  assert (first.epochs_trained, staged.epochs_trained) == (40, 160)
  assert staged.score > first.score and staged.stage > 0
