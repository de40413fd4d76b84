"""What a run learns from. Test labels have no place in it."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from flax import struct

from nodereg_jax import metrics
from nodereg_jax.errors import InputError
from nodereg_jax.graph import num_nodes
from nodereg_jax.graph.build import checked_edges
from nodereg_jax.graph.prepared import cache_of


class Labels(struct.PyTreeNode):
  """Some nodes' classes, as vectors of one length.

  Attributes:
    nodes: Node indices.
    classes: From 0.
    weights: Each node's factor in the loss.
    mask: False for padding, whose node and class are valid but mean nothing.
  """

  nodes: Any
  classes: Any
  weights: Any
  mask: Any

  @classmethod
  def of(cls, nodes: Any, classes: Any, weights: Any = None) -> Self:
    """Builds labels on the host."""
    nodes = np.asarray(nodes)
    if nodes.ndim != 1 or nodes.dtype == bool or nodes.shape != np.shape(classes):
      raise InputError("Labels need a vector of node indices and one class for each of them.")
    if np.any(np.mod(nodes, 1)) or np.any(np.mod(classes, 1)):
      raise InputError("Nodes and classes must be whole numbers.")
    weights = np.ones(len(nodes)) if weights is None else np.asarray(weights)
    if weights.shape != nodes.shape or not np.all(weights >= 0):
      raise InputError("Labels need one non-negative weight each.")
    return cls(
      np.asarray(nodes, np.int32),
      np.asarray(classes, np.int32),
      np.asarray(weights, np.float32),
      np.ones(len(nodes), bool),
    )

  def check(self, kind: str, num_nodes: int, num_classes: int) -> None:
    if not np.any(self.mask):
      raise InputError(f"There are no {kind} labels.")
    _check_range(f"The {kind} labels name node", self.nodes, num_nodes)
    _check_range(f"The {kind} labels name class", self.classes, num_classes)

  def padded(self, size: int) -> Self:
    """Pads on the host, so that runs with different labels share one compiled shape."""
    return jax.tree.map(lambda x: np.pad(x, (0, size - len(x))), self)

  def unpadded(self) -> Self:
    return jax.tree.map(lambda x: np.asarray(x)[np.asarray(self.mask)], self)

  def extended(self, other: "Labels") -> Self:
    return jax.tree.map(lambda a, b: jnp.concatenate([a, b]), self, other)

  def counts(self, num_classes: int) -> jax.Array:
    """Labels per class."""
    return jnp.sum(jax.nn.one_hot(self.classes, num_classes) * self.mask[:, None], axis=0)


class LabelSample(Labels):
  """Some of the labels, which report the class counts of them all."""

  totals: Any

  def counts(self, num_classes: int) -> jax.Array:
    return self.totals


Selection = Callable[[jax.Array, Labels], jax.Array]  # The labelled nodes' logits → a score.


def by_macro_f1(logits: jax.Array, labels: Labels) -> jax.Array:
  return metrics.macro_f1(metrics.confusion_matrix(logits, labels.classes, where=labels.mask))


def by_accuracy(logits: jax.Array, labels: Labels) -> jax.Array:
  return metrics.accuracy(metrics.confusion_matrix(logits, labels.classes, where=labels.mask))


def by_accuracy_and_macro_f1(logits: jax.Array, labels: Labels) -> jax.Array:
  return (by_accuracy(logits, labels) + by_macro_f1(logits, labels)) / 2


def by_auc(logits: jax.Array, labels: Labels) -> jax.Array:
  return metrics.auc(jax.nn.log_softmax(logits), labels.classes, where=labels.mask)


class Task(struct.PyTreeNode):
  """A graph and its labels. Runs that hold the same graph object share its memory.

  Attributes:
    graph: The training graph.
    train: The training labels.
    val: The validation labels, on the evaluation graph. Without them the last epoch is kept.
    num_classes: The width of the logits.
    selection: The validation score; the first epoch with the highest one is kept.
    eval_graph: The graph to evaluate on, if not `graph`.
    node_mask: The real nodes of a padded training graph. Default: all.
    pool: The nodes that may be pseudo-labelled, in order of preference among equals.
      Default: all real nodes without a label.
    environments: Each training-graph node's environment, for methods that use them.
    num_environments: Those that have a training label. `checked` counts them, numbers them from 0
      and gives the others -1.
    sigmoid: Train each logit as a yes-or-no answer, rather than through a softmax.
  """

  graph: jraph.GraphsTuple
  train: Labels
  val: Labels | None
  num_classes: int = struct.field(pytree_node=False)
  selection: Selection = struct.field(pytree_node=False, default=by_macro_f1)
  eval_graph: jraph.GraphsTuple | None = None
  node_mask: Any = None
  pool: Any = None
  environments: Any = None
  num_environments: int = struct.field(pytree_node=False, default=0)
  sigmoid: bool = struct.field(pytree_node=False, default=False)

  @property
  def evaluated_graph(self) -> jraph.GraphsTuple:
    return self.graph if self.eval_graph is None else self.eval_graph

  def checked(self) -> Self:
    """Refuses, on the host, the indices that JAX would clamp without a word."""
    size = num_nodes(self.graph)
    for graph in (self.graph, self.evaluated_graph):
      if cache_of(graph) is None:
        checked_edges(num_nodes(graph), graph.senders, graph.receivers, graph.edges)
    sets = {"training": (self.train, self.graph), "validation": (self.val, self.evaluated_graph)}
    for name, (labels, graph) in sets.items():
      if labels is not None:
        labels.check(name, num_nodes(graph), self.num_classes)
    given = {name: getattr(self, name) for name in ("node_mask", "pool", "environments")}
    arrays = {name: np.asarray(value) for name, value in given.items() if value is not None}
    for name, value in arrays.items():
      if name == "pool":
        _check_range("The pool names node", value, size)
      elif value.shape != (size,):
        raise InputError(f"{name} needs one entry for each of the {size} nodes.")
    task = self.replace(**arrays)
    if task.environments is None:
      return task
    seen = np.unique(task.environments[self.train.unpadded().nodes])
    numbers = np.where(
      np.isin(task.environments, seen), np.searchsorted(seen, task.environments), -1
    )
    return task.replace(environments=numbers.astype(np.int32), num_environments=len(seen))


def _check_range(subject: str, values: np.ndarray, size: int) -> None:
  bad = np.extract((values < 0) | (values >= size), values)
  if bad.size:
    raise InputError(f"{subject} {bad[0]}, outside 0 to {size - 1}.")
