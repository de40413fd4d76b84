"""Training experts on the shared loop, and applying them. A class of -1 means unlabelled."""

import dataclasses
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp

from nodereg_jax.graph import host_graph, plain_graph
from nodereg_jax.methods.auto import trees
from nodereg_jax.methods.auto.portfolio import Expert
from nodereg_jax.methods.auto.views import Views
from nodereg_jax.training import (
  Batch,
  Labels,
  Method,
  Named,
  Run,
  Step,
  Task,
  Watch,
  build_model,
  combine,
  outputs,
  train,
)
from nodereg_jax.training.combine import in_the_loop
from nodereg_jax.training.placement import graph_for, host_outputs
from nodereg_jax.training.task import LabelSample

_BATCH_ROWS, _PREDICTED_ROWS = 256, 2048
_TREE_ROWS = 30_000
_SMOOTHED_NEIGHBORS = 32
_BYTES_IN_FLIGHT = 2**28


@dataclasses.dataclass(frozen=True)
class Job:
  """An expert, and each node's training class."""

  expert: Expert
  classes: np.ndarray
  seed: int


class _Minibatch(Method):
  """Trains on a draw of labelled rows, leaning towards rare classes so that none goes unseen."""

  def inputs(self, batch: Batch, step: Step) -> Batch:
    labels = batch.labels
    if len(labels.nodes) <= _BATCH_ROWS:
      return batch
    points = 1 - jax.random.uniform(step.key, (_BATCH_ROWS,))
    chosen = jnp.searchsorted(step.state["cumulative_odds"], points)
    labels = jax.tree.map(lambda x: x[chosen], labels)
    graph = batch.graph._replace(nodes=batch.graph.nodes[labels.nodes])
    return batch.replace(graph=graph, labels=labels.replace(nodes=jnp.arange(_BATCH_ROWS)))

  def init_state(self, task: Task) -> Named:
    classes, mask = np.asarray(task.train.classes), np.asarray(task.train.mask)
    odds = np.cumsum(mask / np.sqrt(np.maximum(np.bincount(classes, mask), 1))[classes])
    return {"cumulative_odds": (odds / odds[-1]).astype(np.float32)}


def train_experts(
  views: Views, num_classes: int, jobs: Sequence[Job], watch: Watch
) -> list[Named | None]:
  """Each job's variables after its last epoch; None if it diverged."""
  trained: list[Named | None] = [_grown(views, j) if j.expert.kind == "trees" else {} for j in jobs]
  indices = [i for i, job in enumerate(jobs) if job.expert.is_network]
  done = 0
  for runs in _batches(_runs(views, num_classes, [jobs[i] for i in indices])):
    for result in train(runs, **watch.part(done, done + len(runs), len(indices))._asdict()):
      classes = jobs[indices[done]].classes
      counts = np.bincount(classes[classes >= 0], minlength=num_classes).astype(np.float32)
      # Kept beside the weights, because `Method.predict` may read them.
      trained[indices[done]] = None if result.diverged else result.variables | {"counts": counts}
      done += 1
  return trained


def apply_expert(
  views: Views,
  expert: Expert,
  variables: Named,
  classes: np.ndarray,
  num_classes: int,
  rows: Any = slice(None),
) -> tuple[np.ndarray, np.ndarray]:
  """The logits and hidden representations of some nodes."""
  views, one_hot = views.along(expert.relation), _one_hot(classes, num_classes)
  if expert.kind == "trees":
    logits = trees.apply_trees(variables, views.matrix(expert.blocks, one_hot, rows))
    return logits, logits
  if expert.kind == "spread":
    logits = views.label_paths.spread(one_hot, **expert.options)[rows]
    return logits, logits
  (method, settings), variables = expert.build(), dict(variables)
  counts = variables.pop("counts", np.ones(num_classes, np.float32))
  labels = LabelSample(**vars(Labels.of([0], [0])), totals=counts)
  # What only training reads would make equal networks compile apart.
  model = build_model(
    method, dataclasses.replace(settings, dropout=0, input_dropout=0), num_classes
  )
  if expert.kind == "graph":
    graph = host_graph(views.matrix(expert.blocks, one_hot), _edges(views, expert))
    task = Task(graph, labels, None, num_classes)
    output = host_outputs(model, variables, in_the_loop(method), task, settings)
    return output.logits[rows], output.hidden[rows]

  x, width = (
    views.matrix(expert.blocks, one_hot, rows),
    len(variables["params"]["layer_0"]["kernel"]),
  )
  parts = []
  for start in range(0, len(x), _PREDICTED_ROWS):
    chunk = _padded(x[start : start + _PREDICTED_ROWS], _PREDICTED_ROWS, width)
    task = Task(plain_graph(chunk), labels, None, num_classes)
    output = outputs(model, variables, Method(), task)
    parts.append((output.logits, output.hidden))
  logits, hidden = (np.concatenate(part)[: len(x)] for part in zip(*parts, strict=True))
  return logits, hidden


def stratified_sample(classes: np.ndarray, most: int) -> np.ndarray:
  """At most `most` positions, ascending; only the largest classes lose any."""
  order = np.random.default_rng(0).permutation(len(classes))
  order = order[np.argsort(classes[order], kind="stable")]
  rank = np.arange(len(order)) - np.searchsorted(classes[order], classes[order])
  return np.sort(order[np.argsort(rank, kind="stable")[:most]])


def self_training_size(nodes: int, classes: int) -> int:
  """The nodes that a self-training MLP trains on. An epoch's cost grows with nodes × classes."""
  most = int(np.clip(1_250_000 // classes, 12_000, 25_000))
  return nodes if nodes <= most else most * 2 // 3


def _grown(views: Views, job: Job) -> Named:
  rows = np.flatnonzero(job.classes >= 0)
  rows = rows[stratified_sample(job.classes[rows], _TREE_ROWS)]
  x = np.hstack([views.blocks[name][rows] for name in job.expert.blocks])
  return trees.fit_trees(x, job.classes[rows], job.seed, **job.expert.options)


def _runs(views: Views, num_classes: int, jobs: Sequence[Job]) -> Iterator[Run]:
  """Pads all jobs of a kind to one shape, so that they share a compilation."""
  if not jobs:
    return
  known = functools.reduce(np.maximum, (job.classes for job in jobs))
  labelled, width = np.flatnonzero(known >= 0), views.row_width(num_classes)
  graph, nodes, built_for = None, labelled, None
  for job in jobs:
    expert, (method, settings) = job.expert, job.expert.build()
    inputs, seen = (expert.kind, expert.blocks, expert.relation), views.along(expert.relation)
    if built_for != inputs or expert.reads_labels:
      built_for, one_hot = inputs, _one_hot(job.classes, num_classes)
      if expert.kind == "rows":
        nodes = labelled
        x = _padded(seen.matrix(expert.blocks, one_hot, nodes), len(nodes), width)
        graph = plain_graph(x)
      else:
        nodes = _training_nodes(known) if settings.backbone == "mlp" else np.arange(len(known))
        rows: Any = slice(None)
        edges = _edges(seen, expert)
        if len(nodes) < len(known):
          rows, edges = nodes, edges[nodes][:, nodes]
        edges = _thinned(edges) if settings.backbone == "mlp" else edges
        graph = graph_for(settings, seen.matrix(expert.blocks, one_hot, rows), edges)
    assert graph is not None
    own = np.flatnonzero(job.classes[nodes] >= 0)
    labels = Labels.of(own, job.classes[nodes][own]).padded(int(np.sum(known[nodes] >= 0)))
    task = Task(graph, labels, None, num_classes)
    if expert.kind == "rows" or settings.batch_size:  # Nothing reads the loop's logits: one row.
      task = task.replace(eval_graph=host_graph(np.zeros((1, graph.nodes.shape[1]), np.float32)))
    if expert.kind == "rows":
      method = combine(_Minibatch(), method)
    elif views.environments is not None:
      task = task.replace(environments=views.environments[nodes])
    yield Run(task, method, settings, job.seed)


def _batches(runs: Iterator[Run]) -> Iterator[list[Run]]:
  batch: list[Run] = []
  for run in runs:
    batch.append(run)
    sizes = {id(run.task.graph): run.task.graph.nodes.nbytes for run in batch}
    if sum(sizes.values()) > _BYTES_IN_FLIGHT and len(batch) % 2 == 0:
      yield batch
      batch = []
  if batch:
    yield batch


def _training_nodes(known: np.ndarray) -> np.ndarray:
  """All nodes, or on a large graph a sample: their features hold their neighbourhoods already."""
  room = self_training_size(len(known), known.max() + 1)
  if room == len(known):
    return np.arange(len(known))
  labelled, others = np.flatnonzero(known >= 0), np.flatnonzero(known < 0)
  labelled = labelled[stratified_sample(known[labelled], room // 2)]
  others = np.random.default_rng(0).permutation(others)[: room - len(labelled)]
  return np.union1d(labelled, others)


def _thinned(edges: sp.csr_array) -> sp.csr_array:
  """A dense graph's pseudo-labels are smoothed over a sample of each node's edges, scaled up."""
  if edges.nnz <= 2 * _SMOOTHED_NEIGHBORS * edges.shape[0]:
    return edges
  degrees = np.bincount(edges.indices, minlength=edges.shape[0])[edges.indices]
  odds, thinned = np.minimum(_SMOOTHED_NEIGHBORS / degrees, 1), edges.copy()
  thinned.data *= (np.random.default_rng(0).random(edges.nnz) < odds) / odds
  thinned.eliminate_zeros()
  return thinned


def _edges(views: Views, expert: Expert) -> sp.csr_array:
  return views.undirected if "smoothing" in expert.method else views.adjacency


def _padded(x: np.ndarray, rows: int, width: int) -> np.ndarray:
  return np.pad(x, ((0, rows - len(x)), (0, width - x.shape[1])))


def _one_hot(classes: np.ndarray, num_classes: int) -> np.ndarray:
  return (classes[:, None] == np.arange(num_classes)).astype(np.float32)
