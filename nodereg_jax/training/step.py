"""One epoch's optimiser steps."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import optax
from flax import struct

from nodereg_jax.config import Settings
from nodereg_jax.graph import num_nodes
from nodereg_jax.models import Output
from nodereg_jax.numerics import masked_mean
from nodereg_jax.training.method import Batch, Named, Pass, Step
from nodereg_jax.training.problem import Problem
from nodereg_jax.training.task import Labels


class Learner(struct.PyTreeNode):
  """What the optimiser steps change.

  Attributes:
    params: The model's under "model", and the method's.
    statistics: The model's other variable collections.
    optimizer_states: The main step's, then those of `Method.updates`.
    method_state: See `Method.init_state`.
  """

  params: Named
  statistics: Named
  optimizer_states: tuple[Any, ...]
  method_state: Named

  @property
  def variables(self) -> Named:
    """As `Model.apply` takes them."""
    return {"params": self.params["model"], **self.statistics}


def init_learner(problem: Problem, key: jax.Array) -> Learner:
  model_key, method_key = jax.random.split(key)
  statistics = dict(problem.model.init(model_key, problem.task.graph))
  params = problem.method.init_params(method_key, problem.task, problem.settings)
  params = {**params, "model": statistics.pop("params")}
  states = tuple(
    optimizer.init({name: params[name] for name in names})
    for optimizer, names in _optimizers(problem, params)
  )
  return Learner(params, statistics, states, problem.initial_state)


def learn(
  problem: Problem,
  learner: Learner,
  epoch: jax.Array,
  key: jax.Array,
  evaluate: Callable[[], Output],
  val_loss: jax.Array,
) -> tuple[Learner, jax.Array]:
  """Takes the main step and the method's further ones. Also returns the main loss."""
  task, method = problem.task, problem.method
  params, probes = learner.params, method.probes(task)
  objectives: list[Callable] = [method.loss, *(update.loss for update in method.updates())]
  keys = jax.random.split(key, (len(objectives), 2))
  step = Step(task, problem.settings, epoch, key, params, learner.method_state, probes, evaluate)

  def loss(trained: Named, probes: Named, index: int) -> tuple[jax.Array, Any]:
    own = dataclasses.replace(step, params=params | trained, probes=probes, key=keys[index, 0])
    forward = functools.partial(_forward, problem, learner.statistics, own)
    result = objectives[index](forward, Batch(task.graph, task.train, keys[index, 1]), own)
    return (result, None) if index else (result.loss, result)

  states = []
  for index, (optimizer, names) in enumerate(_optimizers(problem, params)):
    trained = {name: params[name] for name in names}
    gradient = jax.grad(loss, argnums=(0, 1), has_aux=True)
    (gradients, probe_gradients), result = gradient(trained, probes, index)
    if index == 0:
      main = result
      changes = method.observe(main, probe_gradients, dataclasses.replace(step, key=keys[0, 0]))
    state = learner.optimizer_states[index]
    updates, state = optimizer.update(gradients, state, trained, value=val_loss)
    params = params | optax.apply_updates(trained, updates)
    states.append(state)
  return Learner(params, main.statistics, tuple(states), learner.method_state | changes), main.loss


def without_plateaus(optimizer_states: Any) -> Any:
  """Forgets the halvings of the rate, which would leave a later stage none."""
  is_plateau = lambda state: isinstance(state, optax.contrib.ReduceLROnPlateauState)
  fresh = optax.contrib.reduce_on_plateau().init(jnp.zeros(()))
  return jax.tree.map(lambda s: fresh if is_plateau(s) else s, optimizer_states, is_leaf=is_plateau)


def cross_entropies(logits: jax.Array, labels: Labels, sigmoid: bool) -> jax.Array:
  """The weighted loss of each label, given its node's logits; 0 for padding."""
  targets = jax.nn.one_hot(labels.classes, logits.shape[-1])
  if sigmoid:
    losses = optax.sigmoid_binary_cross_entropy(logits, targets).mean(axis=-1)
  else:
    losses = optax.softmax_cross_entropy(logits, targets)
  return jnp.where(labels.mask, labels.weights * losses, 0)


def _forward(problem: Problem, statistics: Named, step: Step, batch: Batch) -> Pass:
  mask = None if problem.settings.batch_size else problem.task.node_mask  # Samples are all real.
  if mask is not None:
    mask = jnp.pad(mask, (0, num_nodes(batch.graph) - len(mask)))

  def edit(hidden: jax.Array) -> tuple[jraph.GraphsTuple, jax.Array]:
    nonlocal batch
    assert batch.edit
    batch, hidden = batch.edit(batch.replace(edit=None), hidden)
    return batch.graph, hidden

  output: Any
  edits: dict[str, Any] = {"edit": edit} if batch.edit else {}
  output, updated = problem.model.apply(
    {"params": step.params["model"], **statistics},
    batch.graph,
    train=True,
    mask=mask,
    rngs={"dropout": batch.key},
    mutable=list(statistics),
    **edits,
  )
  logits = problem.method.adjust_logits(output.logits[batch.labels.nodes], batch, output, step)
  losses = cross_entropies(logits, batch.labels, problem.task.sigmoid)
  return Pass(batch, output, losses, masked_mean(losses, batch.labels.mask), dict(updated))


def _optimizers(
  problem: Problem, params: Named
) -> list[tuple[optax.GradientTransformationExtraArgs, tuple[str, ...]]]:
  """Each step's optimiser, and the names of the parameters that it trains."""
  updates, batches = problem.method.updates(), 1 if problem.batches is None else problem.batches
  main = make_optimizer(problem.settings, batches)
  claimed = {name for update in updates for name in update.trains} - {"model"}
  further = [(optax.with_extra_args_support(u.optimizer or main), u.trains) for u in updates]
  return [(main, tuple(name for name in params if name not in claimed)), *further]


def make_optimizer(settings: Settings, batches: Any = 1) -> optax.GradientTransformationExtraArgs:
  """For `batches` steps an epoch. `adam` is PyTorch's `Adam(weight_decay=...)`, unlike `adamw`."""
  last_layer = jax.tree_util.DictKey(f"layer_{settings.layers - 1 + settings.linear_head}")

  def is_decayed(params: Any) -> Any:
    return jax.tree.map_with_path(
      lambda path, _: settings.decay_last_layer or last_layer not in path, params
    )

  def rate(count: Any) -> Any:
    steps = settings.epochs * batches
    share = (1 + jnp.cos(jnp.pi * (count % steps) / steps)) / 2
    return settings.learning_rate * share

  decay, adam = optax.add_decayed_weights(settings.weight_decay, is_decayed), optax.scale_by_adam()
  parts = {"adam": [decay, adam], "adamw": [adam, decay], "sgd": [decay]}[settings.optimizer]
  parts.append(optax.scale_by_learning_rate(rate if settings.anneal else settings.learning_rate))
  if settings.plateau:
    parts.append(optax.contrib.reduce_on_plateau(factor=0.5, patience=settings.plateau * batches))
  return optax.chain(*parts)
