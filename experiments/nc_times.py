"""The NC-GNN paper's running times: what the weights add to one run of the backbone.

  python -m experiments.nc_times --datasets=cora,arxiv

Both arms train the same number of epochs. arXiv's features are random.
"""

import dataclasses
import time
from collections.abc import Callable

import numpy as np

from experiments import runner
from experiments.benchmark.workload import load_workload
from nodereg_jax.config import Experiment
from nodereg_jax.graph import graph_from_adjacency
from nodereg_jax.methods.neighbors.nc_gnn import NCGNN
from nodereg_jax.report.tables import Entry
from nodereg_jax.scenarios import neighbors
from nodereg_jax.training import Labels, Run, Task, by_accuracy, train


def main() -> None:
  entries = []
  for name in runner.datasets("cora", "citeseer", "pubmed", "photo", "computers", "arxiv"):
    work = load_workload(name, "gcn", runner.DATA_DIR.value)
    train_labels, val = (Labels.of(nodes, work.labels[nodes]) for nodes in (work.train, work.val))
    graph = graph_from_adjacency(work.features, work.adjacency)
    task = Task(graph, train_labels, val, work.num_classes, by_accuracy)
    weights = _seconds(lambda task=task: NCGNN().prepare(task, np.random.default_rng(0)))  # type: ignore[misc]
    entries.append(Entry("Seconds", name, "Weights", weights, digits=3))
    for backbone in runner.backbones("gcn", "gat"):
      settings = neighbors.settings(Experiment(), name, backbone)
      settings = dataclasses.replace(settings, backbone=backbone, patience=0)
      run = lambda epochs: train([Run(task, settings=dataclasses.replace(settings, epochs=epochs))])  # noqa: B023
      run(1)
      seconds = _seconds(lambda: run(runner.EPOCHS.value or 200), repeats=1)  # noqa: B023
      entries += [
        Entry("Seconds", name, backbone, seconds, digits=2),
        Entry("Seconds", name, f"Added to {backbone}, %", 100 * weights / seconds),
      ]
  runner.publish("nc_times", "One run, after compilation.", entries)


def _seconds(work: Callable[[], object], repeats: int = 3) -> float:
  times = []
  for _ in range(repeats):
    start = time.perf_counter()
    work()
    times.append(time.perf_counter() - start)
  return min(times)


if __name__ == "__main__":
  runner.launch(main)
