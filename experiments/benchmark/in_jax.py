"""The workload in nodereg_jax, through its public `train`."""

from collections.abc import Callable
from typing import Any

import jax

from experiments.benchmark import workload as w
from nodereg_jax.cli.main import use_compilation_cache
from nodereg_jax.graph import graph_from_adjacency
from nodereg_jax.methods.regularizers import NodeReg
from nodereg_jax.methods.shift.canet import CaNet
from nodereg_jax.training import Labels, Method, Run, Settings, Task, by_accuracy, combine, train


def make_job(work: w.Workload, setup: str) -> Callable[[int, int], list[float]]:
  """A function from runs and epochs to each run's best validation accuracy."""
  use_compilation_cache()
  jax.config.update("jax_default_matmul_precision", "highest")  # No TF32, as in PyTorch.
  labels = [Labels.of(nodes, work.labels[nodes]) for nodes in (work.train, work.val)]
  graph = graph_from_adjacency(work.features, work.adjacency)
  task = Task(graph, labels[0], labels[1], work.num_classes, by_accuracy)

  method: Method = NodeReg(gamma=w.GAMMA)
  network: dict[str, Any] = {"backbone": work.backbone, "dropout": w.DROPOUT}
  if work.seen:
    method, network = combine(CaNet(w.EXPERTS), method), {"dropout": w.CANET_DROPOUT}
    part = slice(work.seen)
    task = task.replace(
      eval_graph=graph_from_adjacency(work.features[part], work.adjacency[part, part])
    )

  def job(runs: int, epochs: int) -> list[float]:
    settings = Settings(
      **network,
      hidden=work.hidden,
      heads=w.HEADS,
      learning_rate=w.LEARNING_RATE,
      weight_decay=w.WEIGHT_DECAY,
      epochs=epochs,
    )
    results = train([Run(task, method, settings, seed) for seed in range(runs)])
    return [result.score for result in results]

  return job


def device() -> tuple[str, int]:
  """The device's name, and its peak memory in bytes if it is an accelerator."""
  first = jax.devices()[0]
  return first.device_kind, (first.memory_stats() or {}).get("peak_bytes_in_use", 0)
