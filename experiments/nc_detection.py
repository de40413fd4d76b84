"""The NC-GNN paper's count of inconsistent nodes, their detection, and flagged neighbourhoods.

python -m experiments.nc_detection
"""

from typing import Any

import numpy as np

from experiments import runner
from nodereg_jax.adjacency import without_self_loops
from nodereg_jax.data import Dataset
from nodereg_jax.data.dataset import rows_summing_to_one
from nodereg_jax.methods.neighbors import neighbor_consistency
from nodereg_jax.methods.neighbors.consistency import CONTEXTS
from nodereg_jax.report import figures
from nodereg_jax.report.tables import Entry
from nodereg_jax.scenarios.neighbor_splits import inconsistent_nodes, make_split
from nodereg_jax.scenarios.neighbors import UNSCALED
from nodereg_jax.training import Labels

_DRAWN, _MOST_NEIGHBORS = 4, 12


def main() -> None:
  entries, flagged = [], []
  for dataset in runner.loaded("cora", "citeseer", "pubmed", "photo", "computers"):
    is_inconsistent, name = inconsistent_nodes(dataset), dataset.name
    entries += [
      Entry("Inconsistent", name, "Nodes", int(is_inconsistent.sum()), digits=0),
      Entry("Inconsistent", name, "% of all", 100 * is_inconsistent.mean()),
    ]
    for context in CONTEXTS[::-1]:
      runs = [_scores(dataset, context, seed) for seed in runner.seeds(10)]
      truth = [is_inconsistent[nodes] for nodes, _ in runs]
      found = [is_inconsistent[nodes[scores < 0]] for nodes, scores in runs]
      columns = {
        "Inconsistent, %": [100 * own.mean() for own in truth],
        "Flagged": [len(own) for own in found],
        "Rightly, %": [100 * own.mean() for own in found if len(own)],
        "Found, %": [100 * a.sum() / b.sum() for a, b in zip(found, truth, strict=True)],
      }
      row = f"{name}, {context}"
      entries += [Entry("Training nodes", row, c).with_values(v) for c, v in columns.items()]
    nodes, scores = runs[0]
    flagged.append((dataset, sorted(zip(scores, nodes, strict=True))[:_DRAWN]))

  title = (
    "The training nodes with the lowest scores. Blue shares the centre's class; orange does not"
  )
  figure, axes = figures.panels(title, len(flagged[:2]), _DRAWN, (2.2, 2.2))
  for panels, (dataset, lowest) in zip(axes, flagged, strict=False):
    for panel, (score, node) in zip(panels, lowest, strict=True):
      _draw(panel, dataset, node)
      panel.set_title(f"{dataset.name} {node}: {score:.2f}", fontsize=10)
  figures.save(figure, runner.output("nc_detection.png"))
  caption = "A node is flagged if its score is negative; mean ± sd over seeds."
  runner.publish("nc_detection", caption, entries)


def _scores(dataset: Dataset, context: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
  nodes = make_split(dataset, None, np.random.default_rng(seed)).train
  labels, features = (
    Labels.of(nodes, dataset.labels[nodes]),
    dataset.features if dataset.name in UNSCALED else rows_summing_to_one(dataset.features),
  )
  return nodes, neighbor_consistency(
    dataset.adjacency, features, labels, dataset.num_classes, context=context, seed=seed
  )


def _draw(panel: Any, dataset: Dataset, node: int) -> None:
  """The node, a ring of its neighbours, and theirs fanned out behind each."""
  adjacency = without_self_loops(dataset.adjacency)
  around = lambda own: adjacency[[own]].indices
  color = lambda own: figures.COLORS[int(dataset.labels[own] != dataset.labels[node])]

  def link(start: complex, end: complex, own: int, size: int) -> None:
    panel.plot([start.real, end.real], [start.imag, end.imag], color="0.7", lw=0.8, zorder=0)
    panel.scatter(end.real, end.imag, size, color(own))

  link(0, 0, node, 200)
  first = around(node)[:_MOST_NEIGHBORS]
  for index, neighbor in enumerate(first):
    point = np.exp(2j * np.pi * index / len(first))
    link(0, point, neighbor, 80)
    second = np.setdiff1d(around(neighbor), [node, *first])[:_MOST_NEIGHBORS]
    for turn, own in zip(np.linspace(-1, 1, len(second) + 2)[1:], second, strict=False):
      link(point, 2 * point * np.exp(1j * turn * min(np.pi / len(first), 1.2)), own, 25)
  panel.set(xlim=(-2.3, 2.3), ylim=(-2.3, 2.3), aspect="equal")
  panel.axis("off")


if __name__ == "__main__":
  runner.launch(main)
