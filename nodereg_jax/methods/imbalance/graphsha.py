"""GraphSHA (Li et al., 2023): harder minority nodes, which push a class's boundary outwards.

Each epoch fills every class to the mean count. A new node takes nearly all its features from a
node of a class that its hard source is confused with, and its edges from the source's PageRank.
Evaluation uses the original graph.
"""

import functools

import jax
import jax.numpy as jnp
import jraph
import numpy as np

from nodereg_jax.graph import Propagation, num_nodes, propagate, uniform
from nodereg_jax.methods.common import (
  CORRECTS_COUNTS,
  OWNS_LABELS,
  hyperparameter,
  one_hot_labels,
)
from nodereg_jax.methods.imbalance.neighborhoods import Neighborhoods
from nodereg_jax.methods.imbalance.synthesis import (
  attach,
  central_shares,
  class_deficits,
  draw,
  draw_pairs,
  listed_edges,
)
from nodereg_jax.training import Batch, Method, Named, Pass, Step, Task

_CANDIDATES, _STEPS, _SOURCES_PER_PASS = 128, 200, 16


class GraphSHA(Method):
  """Its warm-up draws pairs as GraphENS does, and copies the source's neighbours."""

  roles = frozenset({OWNS_LABELS, CORRECTS_COUNTS})

  temperature: float = hyperparameter(2.0, "Of the predictions that measure hardness.", above=0)
  restart: float = hyperparameter(0.05, "Of personalised PageRank.", above=0, at_most=1)
  beta: float = hyperparameter(100.0, "The source's share is drawn from Beta(1, this).", above=0)
  warmup: float = hyperparameter(5, "Epochs before hardness counts.", at_least=1)

  def init_state(self, task: Task) -> Named:
    labels, hoods = task.train, Neighborhoods.of(task.graph)
    classes = class_deficits(task, np.mean)
    sources = np.flatnonzero(labels.mask & np.isin(labels.classes, classes))
    shape = len(labels.nodes), max(_CANDIDATES, hoods.width)
    ranks, nearby = np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    if len(sources):
      count = min(_CANDIDATES, num_nodes(task.graph))
      ranks[sources, :count], nearby[sources, :count] = top_pageranks(
        task.graph, labels.nodes[sources], self.restart, count
      )
    return {
      "new_classes": classes,
      "neighborhoods": hoods,
      "pageranks": (nearby, ranks),
      "label_logits": np.zeros((len(labels.nodes), task.num_classes), np.float32),
    }

  def inputs(self, batch: Batch, step: Step) -> Batch:
    classes, nodes = step.state["new_classes"], step.task.train.nodes
    if not len(classes):
      return batch
    pair_key, share_key, edge_key = jax.random.split(step.key, 3)
    is_warm = step.epoch >= self.warmup
    hard = self.hard_pairs(pair_key, step.task, classes, step.state["label_logits"])
    sources, targets = jnp.where(
      is_warm, jnp.stack(hard), jnp.stack(draw_pairs(pair_key, step.task, classes))
    )
    slight = 1 - uniform(share_key, (len(classes), 1)) ** (1 / self.beta)
    shares = jnp.where(is_warm, slight, central_shares(share_key, len(classes)))
    x = step.task.graph.nodes
    features = shares * x[nodes[sources]] + (1 - shares) * x[nodes[targets]]
    candidates, mass = (table[sources] for table in step.state["pageranks"])
    drawn = step.state["neighborhoods"].draw(edge_key, nodes[sources], candidates, mass, ~is_warm)
    return attach(batch, features, classes, listed_edges(*drawn))

  def hard_pairs(
    self, key: jax.Array, task: Task, classes: jax.Array, logits: jax.Array
  ) -> tuple[jax.Array, jax.Array]:
    """Positions of sources that look unlike their class, and of targets that look like it."""
    source_key, class_key, target_key = jax.random.split(key, 3)
    members = one_hot_labels(task.train, task.num_classes)
    p = jax.nn.softmax(logits / self.temperature) + 1e-12
    to_others = p * (1 - members)  # Its row sums are 1 − p of the own class, without cancellation.
    sources = draw(source_key, members.T * to_others.sum(axis=1), classes)
    confused = draw(class_key, to_others * members.any(axis=0), sources)
    # With k a target's class and c the source's, targets go by p_c within k.
    order = jnp.argsort(jnp.where(task.train.mask, task.train.classes, task.num_classes))
    ends = jnp.append(0, jnp.cumsum(members.sum(axis=0))).astype(int)
    weights = (p / jnp.maximum(members @ (members.T @ p), 1e-30) * task.train.mask[:, None])[
      order
    ].T
    return sources, order[draw(target_key, weights, classes, (ends[confused], ends[confused + 1]))]

  def observe(self, result: Pass, probe_gradients: Named, step: Step) -> Named:
    return {"label_logits": result.output.logits[step.task.train.nodes]}


@functools.partial(jax.jit, static_argnums=3)
def top_pageranks(
  graph: jraph.GraphsTuple, nodes: jax.Array, restart: float, count: int
) -> tuple[jax.Array, jax.Array]:
  """The largest entries of each node's row of personalised PageRank, and their columns."""

  def of_block(block: jax.Array) -> tuple[jax.Array, jax.Array]:
    starts = jax.nn.one_hot(block, num_nodes(graph), axis=0)
    rows = propagate(
      graph, starts, steps=_STEPS, restart=restart, propagation=Propagation(reverse=True)
    )
    ranks, columns = jax.lax.top_k(rows.T, count)
    return ranks, columns

  blocks = jnp.pad(nodes, (0, -len(nodes) % _SOURCES_PER_PASS)).reshape(-1, _SOURCES_PER_PASS)
  return jax.tree.map(lambda x: x.reshape(-1, count)[: len(nodes)], jax.lax.map(of_block, blocks))
