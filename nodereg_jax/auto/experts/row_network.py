"""An MLP on the labelled nodes' rows, whose blocks already hold their neighbourhoods."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax

from nodereg_jax.auto import costs
from nodereg_jax.auto.experts.base import Diverged, Expert, Output, Parameters, padded_chunks
from nodereg_jax.auto.features.edges import ALL, Nodes
from nodereg_jax.auto.features.graph import GraphFeatures
from nodereg_jax.auto.holdout import labelled_sample
from nodereg_jax.config import Settings
from nodereg_jax.graph import host_graph
from nodereg_jax.parallel import in_threads
from nodereg_jax.training import Callbacks, Method, build_model
from nodereg_jax.training.step import make_optimizer

_BATCH_ROWS, _PREDICTED_ROWS, _MAX_LABELS = 256, 2048, 100_000


@dataclasses.dataclass(frozen=True)
class RowNetwork(Expert):
  """Trains with Balanced Softmax, on batches that lean towards rare classes so that none is unseen.

  Attributes:
    settings: Fields of `Settings`. An epoch is one batch.
  """

  settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)

  has_embeddings = True

  def fit(
    self, graph: GraphFeatures, label_sets: Sequence[np.ndarray], seed: int, callbacks: Callbacks
  ) -> list[Parameters]:
    settings = self._settings
    # One number of rows, so that the folds and the final training share a compilation.
    rows = min(int(np.sum(graph.dataset.labels >= 0)), _MAX_LABELS)

    def arguments(labels: np.ndarray) -> tuple[Any, ...]:
      nodes = labelled_sample(labels, _MAX_LABELS)
      inputs, classes = self.inputs(graph, labels, nodes), labels[nodes]
      (x,) = padded_chunks(inputs, rows, sum(block.shape[1] for block in inputs))
      mass = np.sqrt(np.maximum(np.bincount(classes, minlength=graph.num_classes), 1))
      odds, shape = 1 / mass[classes], (settings.epochs, _BATCH_ROWS)
      batches = np.random.default_rng(seed).choice(len(nodes), shape, p=odds / odds.sum())
      return x, batches, classes[batches], np.log(mass, dtype=np.float32), np.uint32(seed)

    first = arguments(label_sets[0])  # Also builds the blocks, before the threads need them.
    train = _train.lower(settings, *first).compile()
    fit_one = lambda index: jax.device_get(train(*arguments(label_sets[index]) if index else first))
    trained = in_threads(fit_one, range(len(label_sets)))
    if not all(np.all(np.abs(leaf) < 1e6) for leaf in jax.tree.leaves(trained)):
      raise Diverged
    return trained

  def predict(
    self,
    graph: GraphFeatures,
    parameters: Parameters,
    labels: np.ndarray,
    nodes: Nodes = ALL,
    embed: bool = False,
  ) -> Output:
    inputs, variables = self.inputs(graph, labels, nodes), jax.device_put(parameters)
    logits, hidden = [], []
    width = len(parameters["params"]["layer_0"]["kernel"])
    for chunk in padded_chunks(inputs, _PREDICTED_ROWS, width):
      output = _apply(self._settings, graph.num_classes, variables, chunk)
      logits.append(np.asarray(output.logits))
      hidden += [np.asarray(output.hidden)] if embed else []
    size = len(inputs[0])
    return Output(np.concatenate(logits)[:size], np.concatenate(hidden)[:size] if embed else None)

  def cost(self, size: costs.Size) -> float:
    settings, context = self._settings, 5 * size.classes * self.reads_labels
    wide = size._replace(columns=size.columns * len(self.blocks) // 2 + context, entries=0)
    training = settings.epochs * costs.pass_seconds(wide._replace(nodes=_BATCH_ROWS), settings)
    inputs = self.reads_labels * costs.product_seconds(size, 2 * size.classes)
    return costs.COMPILE_SECONDS / size.trainings + training + inputs + wide.nodes * 2e-6

  def resolved(self) -> Self:
    return dataclasses.replace(self, settings=dataclasses.asdict(self._settings))

  @property
  def _settings(self) -> Settings:
    return Settings(**{**self.settings, "backbone": "mlp"})


def _rows_as_graph(x: jax.Array) -> Any:
  """Our models all take a graph, whose edges the MLP ignores."""
  return host_graph(np.zeros((len(x), 0)))._replace(nodes=x)


@functools.partial(jax.jit, static_argnums=0)
def _train(
  settings: Settings,
  x: jax.Array,
  batches: jax.Array,
  classes: jax.Array,
  log_prior: jax.Array,
  seed: jax.Array,
) -> Parameters:
  """`batches` and `classes` are `[steps, rows]`."""
  model, optimizer = build_model(Method(), settings, len(log_prior)), make_optimizer(settings)
  init_key, key = jax.random.split(jax.random.key(seed))
  statistics = dict(model.init(init_key, _rows_as_graph(x[:1])))
  params = statistics.pop("params")

  def loss(params: Any, statistics: Any, step: jax.Array) -> tuple[jax.Array, Any]:
    output: Any
    output, statistics = model.apply(
      {"params": params, **statistics},
      _rows_as_graph(x[batches[step]]),
      train=True,
      rngs={"dropout": jax.random.fold_in(key, step)},
      mutable=list(statistics),
    )
    targets = jax.nn.one_hot(classes[step], len(log_prior))
    return optax.softmax_cross_entropy(output.logits + log_prior, targets).mean(), dict(statistics)

  def update(step: jax.Array, carry: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
    params, statistics, state = carry
    gradients, statistics = jax.grad(loss, has_aux=True)(params, statistics, step)
    updates, state = optimizer.update(gradients, state, params, value=jnp.float32(0))
    return optax.apply_updates(params, updates), statistics, state

  start = params, statistics, optimizer.init(params)
  params, statistics, _ = jax.lax.fori_loop(0, len(batches), update, start)
  return {"params": params, **statistics}


@functools.partial(jax.jit, static_argnums=(0, 1))
def _apply(settings: Settings, num_classes: int, variables: Parameters, x: jax.Array) -> Any:
  return build_model(Method(), settings, num_classes).apply(variables, _rows_as_graph(x))
