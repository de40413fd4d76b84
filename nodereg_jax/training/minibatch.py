"""An epoch as a pass over the labels, in batches with sampled neighbourhoods."""

from typing import Any

import jax
import jax.numpy as jnp
import jraph

from nodereg_jax.graph import num_nodes, sample, uniform
from nodereg_jax.training.combine import parts_of
from nodereg_jax.training.method import Named
from nodereg_jax.training.problem import Problem
from nodereg_jax.training.step import Learner, learn
from nodereg_jax.training.task import Labels, LabelSample, Task


def learn_in_batches(
  problem: Problem,
  learner: Learner,
  epoch: jax.Array,
  key: jax.Array,
  val_loss: jax.Array,
  steps: Any,
) -> tuple[Learner, jax.Array]:
  """Takes `steps` steps through the shuffled labels. Also returns their summed loss."""
  task, labels = problem.task, problem.task.train
  size, count = min(problem.settings.batch_size, len(labels.nodes)), jnp.sum(labels.mask)
  order_key, key = jax.random.split(key)
  order = jnp.argsort(uniform(order_key, labels.mask.shape) + ~labels.mask)  # Padding goes last.
  totals, slots = labels.counts(task.num_classes), jnp.arange(size)

  def step(index: jax.Array, carry: tuple[Learner, jax.Array]) -> tuple[Learner, jax.Array]:
    draw_key, step_key = jax.random.split(jax.random.fold_in(key, index))
    chosen = order[(index * size + slots) % count]  # The last batch fills up from the start.
    drawn = LabelSample(
      slots, labels.classes[chosen], labels.weights[chosen], slots < count, totals
    )
    batch = problem.replace(task=_batch_task(problem, labels.nodes[chosen], drawn, draw_key))
    learner, loss = learn(batch, carry[0], epoch, step_key, _no_evaluation, val_loss)
    return learner, carry[1] + loss

  return jax.lax.fori_loop(0, steps, step, (learner, jnp.float32(0)))


def validation_logits(problem: Problem, variables: Named) -> jax.Array:
  """On neighbourhoods that are the same in every epoch, so that the scores can be compared."""
  task = problem.task
  assert task.val is not None
  count = len(task.val.nodes)
  size = min(problem.settings.batch_size, count)
  batches = jnp.pad(task.val.nodes, (0, -count % size)).reshape(-1, size)

  def logits(nodes: jax.Array) -> jax.Array:
    graph = _sample(problem, task.evaluated_graph, nodes, jax.random.key(nodes[0]))
    output: Any = problem.model.apply(variables, graph)
    return output.logits

  return problem.method.predict(
    jax.lax.map(logits, batches).reshape(-1, task.num_classes)[:count], task
  )


def _batch_task(problem: Problem, nodes: jax.Array, labels: Labels, key: jax.Array) -> Task:
  """For a method that reads all nodes, as many random ones join, and stand for them."""
  task, node_mask = problem.task, None
  if any(part.reads == "nodes" for part in parts_of(problem.method)):
    node_key, key = jax.random.split(key)
    others = jax.random.randint(node_key, nodes.shape, 0, num_nodes(task.graph))
    is_real = jnp.ones(len(others), bool) if task.node_mask is None else task.node_mask[others]
    nodes, node_mask = jnp.append(nodes, others), jnp.append(jnp.zeros_like(is_real), is_real)
  return task.replace(
    graph=_sample(problem, task.graph, nodes, key),
    train=labels,
    node_mask=node_mask,
    environments=None if task.environments is None else task.environments[nodes],
  )


def _sample(
  problem: Problem, graph: jraph.GraphsTuple, nodes: jax.Array, key: jax.Array
) -> jraph.GraphsTuple:
  return sample(key, graph, nodes, layers=problem.settings.layers, fanout=problem.settings.fanout)


def _no_evaluation() -> Any:
  raise TypeError('A method that calls `step.evaluate` must have `reads = "graph"`.')
