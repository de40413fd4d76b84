"""The one training loop: `init`, then `advance` by compiled chunks of epochs.

Every key is folded from the seed, the stage and the epoch, so chunk sizes change no result.
"""

import functools
from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jax import lax
from jax.typing import ArrayLike

from nodereg_jax.graph import num_nodes
from nodereg_jax.models import Output
from nodereg_jax.numerics import masked_mean
from nodereg_jax.training import minibatch
from nodereg_jax.training.method import Named
from nodereg_jax.training.placement import outputs_in_trace
from nodereg_jax.training.problem import Problem
from nodereg_jax.training.step import (
  Learner,
  cross_entropies,
  init_learner,
  learn,
  without_plateaus,
)


class Checkpoint(struct.PyTreeNode):
  """A stage's best epoch so far, with its validation score and every node's logits."""

  params: Named
  statistics: Named
  logits: jax.Array
  score: jax.Array
  epoch: jax.Array

  @property
  def variables(self) -> Named:
    return {"params": self.params["model"], **self.statistics}


class State(struct.PyTreeNode):
  """A run between chunks. `epoch` counts those of this stage, and `key` is a key's plain data."""

  learner: Learner
  best: Checkpoint
  key: jax.Array
  epoch: jax.Array
  done: jax.Array
  diverged: jax.Array


def init(problem: Problem) -> State:
  """The state before the first epoch."""
  init_key, key = jax.random.split(jax.random.key(problem.seed))
  learner = init_learner(problem, init_key)
  size = 0 if problem.settings.batch_size else num_nodes(problem.task.evaluated_graph)
  logits, key = jnp.zeros((size, problem.task.num_classes)), jax.random.key_data(key)
  best = Checkpoint(learner.params, learner.statistics, logits, jnp.float32(-jnp.inf), jnp.int32(0))
  return State(learner, best, key, jnp.int32(0), jnp.bool_(False), jnp.bool_(False))


def restart(problem: Problem, state: State) -> State:
  """Starts the next stage from the best weights, at the full rate, with Adam's last moments."""
  best = state.best
  key = jax.random.fold_in(jax.random.wrap_key_data(state.key), jnp.uint32(2**32 - 1))
  return state.replace(
    learner=state.learner.replace(
      params=best.params,
      statistics=best.statistics,
      optimizer_states=without_plateaus(state.learner.optimizer_states),
    ),
    best=best.replace(score=jnp.float32(-jnp.inf), epoch=jnp.int32(0)),
    key=jax.random.key_data(key),
    epoch=jnp.int32(0),
    done=state.diverged,
  )


def advance(problem: Problem, state: State, epochs: jax.Array | int) -> State:
  """Trains for `epochs` more epochs, or until the run ends, stops early or diverges."""
  end = state.epoch + epochs

  def goes_on(state: State) -> jax.Array:
    # The last update is scored by one more round, which belongs to the same chunk.
    return ~state.done & ((state.epoch < end) | (state.epoch == problem.settings.epochs))

  return lax.while_loop(goes_on, functools.partial(_epoch, problem), state)


def _epoch(problem: Problem, state: State) -> State:
  """Scores the current weights, then updates them.

  In this order both passes see the same weights, so XLA computes a dropout-free first layer once.
  """
  task, settings, learner, epoch = problem.task, problem.settings, state.learner, state.epoch

  @functools.cache
  def apply(on_training_graph: bool = False) -> Output:
    own = task.replace(eval_graph=None) if on_training_graph else task
    return outputs_in_trace(problem.model, learner.variables, problem.method, own)

  if task.val is None:  # Only the last epoch counts.
    score, val_loss = epoch.astype(jnp.float32), jnp.float32(0)
    is_better, is_stale = epoch == settings.epochs, jnp.bool_(False)
  else:
    if settings.batch_size:
      val_logits = minibatch.validation_logits(problem, learner.variables)
    else:
      val_logits = apply().logits[task.val.nodes]
    score = task.selection(val_logits, task.val).astype(jnp.float32)
    val_loss = masked_mean(cross_entropies(val_logits, task.val, task.sigmoid), task.val.mask)
    is_better = (epoch > 0) & (score > state.best.score)
    is_stale = (
      ~is_better & (settings.patience > 0) & (epoch - state.best.epoch >= settings.patience)
    )

  is_last = is_stale | (epoch == settings.epochs)
  key = jax.random.fold_in(jax.random.wrap_key_data(state.key), epoch)
  logits = state.best.logits
  if settings.batch_size:
    steps = jnp.where(is_last, 0, problem.batches)
    updated, loss = minibatch.learn_in_batches(problem, learner, epoch, key, val_loss, steps)
  else:
    evaluate = apply if task.eval_graph is None else functools.partial(apply, True)
    updated, loss = learn(problem, learner, epoch, key, evaluate, val_loss)
    # Unless validation or the method has asked for this pass, only the last epoch pays for it.
    is_wanted = (task.val is not None) | (
      task.eval_graph is None and apply.cache_info().currsize > 0
    )
    logits = (
      apply().logits if is_wanted else lax.cond(is_last, lambda: apply().logits, lambda: logits)
    )

  is_finite = is_sane(logits if task.val is None else val_logits)
  current = Checkpoint(learner.params, learner.statistics, logits, score, epoch)
  best = _select(is_better & is_finite, current, state.best)
  diverged = ~is_finite | (~is_last & ~jnp.isfinite(loss))
  done = is_last | diverged
  return State(_select(done, learner, updated), best, state.key, epoch + ~done, done, diverged)


def with_logits(problem: Problem, state: State) -> State:
  """After sampled training: every node's exact logits, computed layer by layer."""
  logits = outputs_in_trace(
    problem.model, state.best.variables, problem.method, problem.task
  ).logits
  return state.replace(
    best=state.best.replace(logits=logits), diverged=state.diverged | ~is_sane(logits)
  )


def is_sane(logits: ArrayLike) -> jax.Array:
  return jnp.all(jnp.abs(logits) < 1e15)  # Beyond this their squares overflow.


def _select(condition: jax.Array, if_true: Any, if_false: Any) -> Any:
  return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), if_true, if_false)
