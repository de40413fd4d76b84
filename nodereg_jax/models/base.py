"""What every model shares: its output, dropout and initialisers."""

from typing import Any, TypeVar

import flax.linen as nn
import jax
import jraph
from flax import struct

from nodereg_jax import graph as graph_ops
from nodereg_jax.graph import Features, matmul

Rate = float | jax.Array | None  # None or 0 skips the dropout; an array lets a sweep trace it.
Inputs = jax.Array | Features
_Dropped = TypeVar("_Dropped", bound=Inputs)


class Output(struct.PyTreeNode):
  """A model's result.

  Attributes:
    logits: `[nodes, classes]`.
    hidden: `[nodes, width]`: the last hidden representation, before dropout.
    extras: Whatever else the model's method needs, such as CaNet's gate penalty.
  """

  logits: jax.Array
  hidden: jax.Array
  extras: Any = None


class Model(nn.Module):
  """A node classifier: `model(graph, train=False, mask=None)` returns an `Output`.

  Training draws from the `dropout` random stream. `mask` marks the real nodes of a padded graph,
  for batch statistics.
  """

  def precompute(self, graph: jraph.GraphsTuple) -> jraph.GraphsTuple:
    """Caches, in a prepared graph, what this model would otherwise derive in every step."""
    return graph


def is_active(rate: Rate) -> bool:
  return isinstance(rate, jax.Array) or bool(rate)


def drop(module: nn.Module, x: _Dropped, rate: Rate, train: bool) -> _Dropped:
  """Dropout on an array or on node features."""
  if rate is None or not (train and is_active(rate)):
    return x
  key = module.make_rng("dropout")
  if isinstance(x, Features):
    return x.dropout(key, rate)  # type: ignore[return-value]
  return graph_ops.dropout(key, x, rate)  # type: ignore[arg-type, return-value]


def uniform(bound: float) -> nn.initializers.Initializer:
  """Uniform on [−bound, bound]."""
  return lambda key, shape, dtype=float: jax.random.uniform(key, shape, dtype, -bound, bound)


def weight(module: nn.Module, name: str, shape: tuple[int, int], init: str) -> jax.Array:
  """Declares a kernel: `glorot`, or uniform in ±1/√`fan_in` or ±1/√`fan_out`."""
  fan_in, fan_out = shape
  fan = {"glorot": (fan_in + fan_out) / 6, "fan_in": fan_in, "fan_out": fan_out}[init]
  return module.param(name, uniform(fan**-0.5), shape)


def bias(module: nn.Module, shape: tuple[int, int], init: str) -> jax.Array:
  """Declares the bias of a kernel of `shape`: zero under `glorot`, else drawn like the kernel."""
  if init == "glorot":
    return module.param("bias", nn.initializers.zeros, shape[1:])
  return module.param("bias", uniform(shape[init == "fan_out"] ** -0.5), shape[1:])


class Linear(nn.Module):
  """An affine layer that also takes sparse node features."""

  width: int
  init_scheme: str = "glorot"

  @nn.compact
  def __call__(self, x: Inputs) -> jax.Array:
    shape = (x.shape[1], self.width)
    kernel = weight(self, "kernel", shape, self.init_scheme)
    return matmul(x, kernel) + bias(self, shape, self.init_scheme)
