"""EERM (Wu et al., 2022): the loss should not vary over environments made by editing the edges.

Each editor toggles a few edges into every node. The authors give it N × N logits, but reset them
before they can affect the network, so their draws are uniform: `editors="random"`. `"learned"`
trains logits over a few candidates per node, to raise the variance.
"""

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax
from flax import struct

from nodereg_jax.graph import add_edges, num_nodes, reweight_edges, uniform
from nodereg_jax.methods.common import REDUCES_LOSSES, hyperparameter
from nodereg_jax.numerics import masked_mean
from nodereg_jax.training import Batch, Forward, Method, Named, Pass, Settings, Step, Task, Update

_CANDIDATES = 32  # Up to half of them are neighbours.


class EdgeIndex(struct.PyTreeNode):
  """A graph's edges, sorted by receiver and then by sender.

  Attributes:
    starts: `[nodes + 1]`: where each node's edges begin.
    senders: `[edges + 1]`.
    positions: `[edges + 1]`: each one's place in the graph's own list.
    steps: Of a binary search in the longest run.
  """

  starts: jax.Array
  senders: jax.Array
  positions: jax.Array
  steps: int = struct.field(pytree_node=False)

  @classmethod
  def of(cls, graph: jraph.GraphsTuple) -> "EdgeIndex":
    senders, receivers = np.asarray(graph.senders), np.asarray(graph.receivers)
    order, degrees = (
      np.lexsort((senders, receivers)),
      np.bincount(receivers, minlength=num_nodes(graph)),
    )
    parts = np.append(0, np.cumsum(degrees)), np.pad(senders[order], (0, 1)), np.append(order, 0)
    starts, ends, positions = jax.device_put([part.astype(np.int32) for part in parts])
    return cls(starts, ends, positions, int(degrees.max()).bit_length())

  def toggled(self, graph: jraph.GraphsTuple, sources: jax.Array) -> jraph.GraphsTuple:
    """Removes each edge from `sources[v]` into v if the graph has it, and adds it if not."""
    receivers = jnp.broadcast_to(jnp.arange(len(sources))[:, None], sources.shape)
    low, end = self.starts[receivers], self.starts[receivers + 1]
    high = end
    for _ in range(self.steps):
      middle = (low + high) // 2
      is_before = (low < high) & (self.senders[middle] < sources)
      low, high = jnp.where(is_before, middle + 1, low), jnp.where(is_before, high, middle)
    is_present = (low < end) & (self.senders[low] == sources)
    is_repeat = jnp.tril(sources[:, :, None] == sources[:, None], -1).any(axis=2)
    removed = jnp.where(is_present, self.positions[low], len(graph.senders))
    graph = reweight_edges(graph, jnp.ones(len(graph.senders)).at[removed].set(0, mode="drop"))
    is_added = ~is_present & ~is_repeat
    return add_edges(graph, sources.ravel(), receivers.ravel(), is_added.ravel().astype(float))


class EERM(Method):
  """Minimises Var(L) + β mean(L) over the edited graphs. Evaluation uses the unedited one."""

  roles = frozenset({REDUCES_LOSSES})
  defaults = {"optimizer": "adamw"}

  graphs: int = hyperparameter(3, "K, the edited graphs.", static=True, at_least=2)
  edits: int = hyperparameter(1, "s, per node.", static=True, at_least=1, below=_CANDIDATES)
  beta: float = hyperparameter(1.0, "The weight of the mean loss.", at_least=0)
  growth: float = hyperparameter(1.0, "β grows linearly to this multiple of itself.", at_least=0)
  editors: str = hyperparameter("random", "See above.", static=True, choices=("random", "learned"))
  editor_steps: int = hyperparameter(1, "T, per epoch, if learned.", static=True, at_least=1)
  editor_rate: float = hyperparameter(0.001, "Their AdamW's rate.", above=0)

  def init_state(self, task: Task) -> Named:
    index = EdgeIndex.of(task.graph)
    if self.editors == "random":
      return {"edge_index": index}
    size, slots = num_nodes(task.graph), np.arange(_CANDIDATES)
    candidates = np.random.default_rng(0).integers(size, size=(size, _CANDIDATES), dtype=np.int32)
    is_neighbor = slots < np.minimum(np.diff(index.starts), _CANDIDATES // 2)[:, None]
    candidates[is_neighbor] = index.senders[(index.starts[:-1, None] + slots)[is_neighbor]]
    return {"edge_index": index, "candidates": candidates}

  def init_params(self, key: jax.Array, task: Task, settings: Settings) -> Named:
    shape = self.graphs, num_nodes(task.graph), _CANDIDATES
    return {"editors": uniform(key, shape)} if self.editors == "learned" else {}

  def loss(self, forward: Forward, batch: Batch, step: Step) -> Pass:
    sources, _ = self.draw(step)
    last = self._pass(forward, batch, step, sources, self.graphs - 1)
    others = self._losses(forward, batch, step, sources, self.graphs - 1)
    risks, totals = (jnp.append(*pair) for pair in zip(others, _risk_and_total(last), strict=True))
    beta = self.beta * (1 + (self.growth - 1) * step.epoch / step.settings.epochs)
    return last.replace(loss=risks.var(ddof=1) + beta * risks.mean() + jnp.mean(totals - risks))

  def updates(self) -> Sequence[Update]:
    update = Update(self._editors_loss, ("editors",), optax.adamw(self.editor_rate))
    return [update] * self.editor_steps if self.editors == "learned" else []

  def draw(self, step: Step) -> tuple[jax.Array, jax.Array | float]:
    """`[graphs, nodes, edits]` sources to toggle, and the log-probability of learned draws."""
    size = num_nodes(step.task.graph)
    if self.editors == "random":
      return (uniform(step.key, (self.graphs, size, self.edits)) * size).astype(int), 0.0
    logits = step.params["editors"]
    noisy = jax.lax.stop_gradient(logits) - jnp.log(-jnp.log(uniform(step.key, logits.shape)))
    chosen, log_p = jax.lax.top_k(noisy, self.edits)[1], jnp.float32(0)
    for turn in range(self.edits):
      is_chosen = chosen[..., turn, None] == jnp.arange(_CANDIDATES)
      log_p += jnp.sum(jax.nn.log_softmax(logits), where=is_chosen)
      logits = jnp.where(is_chosen, -1e9, logits)
    return jnp.take_along_axis(step.state["candidates"][None], chosen, axis=2), log_p

  def _editors_loss(self, forward: Forward, batch: Batch, step: Step) -> jax.Array:
    """REINFORCE, with the variance as the reward."""
    sources, log_p = self.draw(step)
    risks, _ = self._losses(forward, batch, step, sources, self.graphs)
    return -jax.lax.stop_gradient(risks.var(ddof=1)) * log_p

  def _losses(
    self, forward: Forward, batch: Batch, step: Step, sources: jax.Array, count: int
  ) -> tuple[jax.Array, jax.Array]:
    """One graph at a time, recomputed for the gradient, so that memory does not grow with K."""
    one = functools.partial(self._pass, forward, batch, step, sources)
    return jax.lax.map(
      jax.checkpoint(lambda index: _risk_and_total(one(index)), prevent_cse=False),
      jnp.arange(count),
    )

  def _pass(
    self, forward: Forward, batch: Batch, step: Step, sources: jax.Array, index: jax.Array | int
  ) -> Pass:
    graph = step.state["edge_index"].toggled(batch.graph, sources[index])
    return forward(batch.replace(graph=graph, key=jax.random.fold_in(batch.key, index)))


def _risk_and_total(result: Pass) -> tuple[jax.Array, jax.Array]:
  """The mean cross-entropy, and the loss with any regulariser's term."""
  return masked_mean(result.losses, result.batch.labels.mask), result.loss
