"""Any registered method and backbone, trained on the graph by the shared loop."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from nodereg_jax.auto import costs
from nodereg_jax.auto.experts.base import Diverged, Expert, Output, Parameters
from nodereg_jax.auto.features.blocks import side_by_side
from nodereg_jax.auto.features.edges import ALL, Nodes
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.holdout import labelled_sample
from nodereg_jax.config import Settings
from nodereg_jax.graph import host_graph
from nodereg_jax.methods.registry import describe, make_method
from nodereg_jax.training import (
  Callbacks,
  Labels,
  Method,
  Run,
  Task,
  build_model,
  default_settings,
  train,
)
from nodereg_jax.training.combine import in_the_loop
from nodereg_jax.training.placement import graph_for, host_outputs
from nodereg_jax.training.task import LabelSample


@dataclasses.dataclass(frozen=True)
class GraphNetwork(Expert):
  """It trains for a fixed number of epochs, so stopping needs no held-out labels.

  Attributes:
    method: As `make_method` takes it, with `regularizer` and `options`.
    settings: Fields of `Settings`.
    undirected: Whether messages run both ways, even where direction matters.
    bagged: Whether the folds' networks predict together, which spares training another.
    upgrades: By a suffix for its name, changes to `settings` and `options`. If it earns its cost,
      they are tried in turn.
  """

  method: str = "erm"
  regularizer: str = "none"
  options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
  settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
  undirected: bool = False
  bagged: bool = False
  upgrades: Mapping[str, Mapping[str, Any]] = dataclasses.field(default_factory=dict)

  has_embeddings = True

  def fit(
    self, graph: GraphFeatures, label_sets: Sequence[np.ndarray], seed: int, callbacks: Callbacks
  ) -> list[Parameters]:
    (method, settings), known = self.build(), graph.dataset.labels
    nodes = _training_nodes(known, settings)
    x, edges = side_by_side(self.inputs(graph, known, nodes)), self._edges(graph)
    shared = graph_for(settings, x, edges if nodes is ALL else edges[nodes][:, nodes])
    # A sampled run would end by computing every node's logits, which nothing here reads.
    eval_graph = host_graph(x[:1]) if settings.batch_size else None
    environments = graph.dataset.environments

    def run(index: int, labels: np.ndarray) -> Run:
      own = np.flatnonzero(labels >= 0)
      # Padded, so that the folds and the final training share a compilation.
      padded = Labels.of(own, labels[own]).padded(int(np.sum(known[nodes] >= 0)))
      task = Task(shared, padded, None, graph.num_classes, eval_graph=eval_graph)
      task = task if environments is None else task.replace(environments=environments[nodes])
      return Run(task, method, settings, seed + index)

    runs = [run(index, labels[nodes]) for index, labels in enumerate(label_sets)]
    results = train(runs, **callbacks._asdict())
    if any(result.diverged for result in results):
      raise Diverged
    return [  # `Method.predict` may read the counts.
      {"variables": result.variables, "counts": graph.one_hot(labels[labels >= 0]).sum(axis=0)}
      for result, labels in zip(results, label_sets, strict=True)
    ]

  def predict(
    self,
    graph: GraphFeatures,
    parameters: Parameters,
    labels: np.ndarray,
    nodes: Nodes = ALL,
    embed: bool = False,
  ) -> Output:
    method, settings = self.build()
    # What only training reads would make equal networks compile apart.
    settings = dataclasses.replace(settings, dropout=0, input_dropout=0)
    model = build_model(method, settings, graph.num_classes)
    counted = LabelSample(**vars(Labels.of([0], [0])), totals=parameters["counts"])
    inputs = host_graph(side_by_side(self.inputs(graph, labels)), self._edges(graph))
    task = Task(inputs, counted, None, graph.num_classes)
    output = host_outputs(model, parameters["variables"], in_the_loop(method), task, settings)
    return Output(output.logits[nodes], output.hidden[nodes] if embed else None)

  def cost(self, size: costs.Size) -> float:
    settings, size = self.build()[1], size.along(self.relation)
    fixed = costs.COMPILE_SECONDS / size.trainings + size.entries * 1e-7
    training = settings.epochs * costs.epoch_seconds(size, settings)
    return fixed + training + costs.pass_seconds(size, settings)

  def variants(self) -> list[Self]:
    variants, left = [], dict(self.upgrades)
    for suffix, changes in self.upgrades.items():
      del left[suffix]
      variant = dataclasses.replace(
        self,
        name=f"{self.name}_{suffix}",
        options={**self.options, **changes.get("options", {})},
        upgrades=dict(left),
      )
      variants.append(variant.with_settings(**changes.get("settings", {})))
    return variants

  def resolved(self) -> Self:
    method, settings = self.build()
    options = {f"{part}.{k}": v for part, own in describe(method).items() for k, v in own.items()}
    return dataclasses.replace(self, options=options, settings=dataclasses.asdict(settings))

  @property
  def reads_edges(self) -> bool:
    return True

  @property
  def averages_folds(self) -> bool:
    return self.bagged

  def build(self) -> tuple[Method, Settings]:
    method = make_method(self.method, self.regularizer, self.options)
    return method, Settings(**{**default_settings(method), **self.settings})

  def with_settings(self, **settings: Any) -> Self:
    return dataclasses.replace(self, settings={**self.settings, **settings})

  def _edges(self, graph: GraphFeatures) -> sp.csr_array:
    edges = graph.edges(self.relation)
    return edges.undirected if self.undirected else edges.adjacency


def _training_nodes(labels: np.ndarray, settings: Settings) -> Nodes:
  """All nodes, or for an MLP on a large graph a sample, since it passes no messages."""
  room = costs.mlp_training_nodes(len(labels), labels.max() + 1)
  if settings.backbone != "mlp" or room == len(labels):
    return ALL
  labelled = labelled_sample(labels, room // 2)
  others = np.random.default_rng(0).permutation(np.flatnonzero(labels < 0))
  return np.union1d(labelled, others[: room - len(labelled)])
