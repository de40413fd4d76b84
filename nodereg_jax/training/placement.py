"""How a run's graph is held: whole on a device, sharded over all of them, or for sampling."""

from typing import Any

import jax
import jraph
import numpy as np
import scipy.sparse as sp

from nodereg_jax import graph as graphs
from nodereg_jax import models
from nodereg_jax.config import Settings
from nodereg_jax.errors import InputError
from nodereg_jax.graph import mesh
from nodereg_jax.graph.build import host_graph, padded_to_multiples
from nodereg_jax.training import processes
from nodereg_jax.training.combine import parts_of
from nodereg_jax.training.method import Method, Named
from nodereg_jax.training.task import Task


def graph_for(settings: Settings, features: Any, adjacency: sp.sparray) -> jraph.GraphsTuple:
  """A task's graph. One that will be sharded or sampled stays on the host until then."""
  graph = host_graph(features, adjacency)
  return graph if settings.shard_graph or settings.batch_size else graphs.prepare(graph)


def needs_whole_graph(method: Method) -> list[str]:
  """The names of the parts that cannot train on batches."""
  parts = [part for part in parts_of(method) if type(part) is not Method]
  return [type(part).__name__ for part in parts if part.reads == "graph"]


def check_placement(method: Method, settings: Settings) -> None:
  if settings.batch_size and settings.shard_graph:
    raise InputError("Choose batch_size or shard_graph, not both.")
  if settings.batch_size and (names := needs_whole_graph(method)):
    raise InputError(f"{names[0]} needs the whole graph in every step, so it takes no batch_size.")
  if settings.shard_graph and method.num_stages > 1 and jax.process_count() > 1:
    raise InputError(
      "A method with stages reads the whole graph, so it shards in one process only."
    )


def padded(graph: jraph.GraphsTuple, settings: Settings) -> jraph.GraphsTuple:
  return padded_to_multiples(graph, jax.device_count()) if settings.shard_graph else graph


def on_padded_graphs(task: Task, graph: jraph.GraphsTuple, eval_graph: Any) -> Task:
  """The task on graphs that may have more nodes, which then count for nothing."""
  size = graphs.num_nodes(task.graph)
  task, extra = task.replace(graph=graph, eval_graph=eval_graph), graphs.num_nodes(graph) - size
  if not extra:
    return task
  mask = np.ones(size, bool) if task.node_mask is None else task.node_mask
  environments = jax.tree.map(
    lambda x: np.pad(x, (0, extra), constant_values=-1), task.environments
  )
  return task.replace(node_mask=np.pad(mask, (0, extra)), environments=environments)


def placed(
  graph: jraph.GraphsTuple, method: Method, model: Any, settings: Settings
) -> jraph.GraphsTuple:
  """On the devices, with what the method and the model would otherwise derive in every epoch."""
  if settings.batch_size:
    return model.precompute_layers(graphs.prepare_for_sampling(graph), False)
  if settings.shard_graph:
    graph = graphs.prepare(graph, mesh.all_devices())
  return mesh.settled(mesh.off_the_host(model.precompute(method.precompute(graph))))


def outputs_in_trace(
  model: models.Model, variables: Named, method: Method, task: Task
) -> models.Output:
  """A trained model's output on the task's evaluation graph, after `Method.predict`."""
  output: Any = model.apply(variables, task.evaluated_graph)
  return output.replace(logits=method.predict(output.logits, task))


outputs = jax.jit(outputs_in_trace, static_argnums=0)


def host_outputs(
  model: models.Model, variables: Named, method: Method, task: Task, settings: Settings
) -> Any:
  """`outputs`, but for its extras, as NumPy arrays. The graph is sharded if the settings say so."""
  graph = task.evaluated_graph
  size = graphs.num_nodes(graph)
  if settings.shard_graph:
    graph = graphs.prepare(padded(graph, settings), mesh.all_devices())
  output = outputs(model, variables, method, task.replace(graph=graph, eval_graph=None))
  return jax.tree.map(lambda x: x[:size], processes.to_host(output.replace(extras=None)))
