"""Calling a method's hooks without the loop."""

import jax
import jax.numpy as jnp

from nodereg_jax.models import Output
from nodereg_jax.training import Batch, Settings, Step


def make_step(method, task, epoch=0, *, seed=0, logits=None, params=None, **state):
  state = jax.device_put(method.init_state(task) | state)
  key, task, evaluate = jax.random.key(seed), jax.device_put(task), lambda: Output(logits, None)
  return Step(task, Settings(), jnp.int32(epoch), key, params, state, method.probes(task), evaluate)


def edited_batch(method, task, epoch=0, **arguments):
  step = make_step(method, task, epoch, **arguments)
  return jax.jit(lambda: method.inputs(Batch(task.graph, step.task.train, step.key), step))()
