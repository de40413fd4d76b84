"""Figures 1 and 2: a GCN's logits for three classes, one of which has a single label."""

import dataclasses
from collections.abc import Mapping

import numpy as np
import scipy.sparse as sp

from experiments import runner
from nodereg_jax.data import Dataset, load_dataset
from nodereg_jax.errors import InputError
from nodereg_jax.report import figures
from nodereg_jax.scenarios.imbalance import PROTOCOLS
from nodereg_jax.scenarios.imbalance_splits import ImbalancedSplit, paper_split
from nodereg_jax.scenarios.plan import make_plan
from nodereg_jax.scenarios.scoring import score
from nodereg_jax.training import Run, train

_ANGLES = np.radians([150, 30, 270])
# An orthonormal basis of the plane across (1, 1, 1); row c is where a lead of class c points.
PLANE = np.sqrt(2 / 3) * np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)


def draw(name: str, losses: Mapping[str, str]) -> None:
  """Trains under each loss, given as a title and a row such as `erm+nodereg`, and draws them."""
  if not runner.TRAIN.value:
    raise InputError("This figure saves no cells, so it has to train.")
  losses = {row: row for row in runner.methods()} or losses
  source = load_dataset(runner.only("dataset", runner.datasets("cora")), runner.DATA_DIR.value)
  dataset, split = three_classes(source)
  protocol = PROTOCOLS["paper"]
  task, test = protocol.task(dataset, protocol.graph(dataset), split)
  runs = []
  for config in (runner.experiment(row, dataset.name) for row in losses.values()):
    if config.method == "auto":
      raise InputError("This figure needs single networks, which auto is not.")
    runs.append(Run(task.replace(val=None), *make_plan(config, dataset.name), config.seed))
  figure, axes = figures.panels(
    f"A GCN's three logits on {dataset.name}, as points: further out is more confident.\n"
    "Grey lines are the decision boundaries. Each column has its own scale.",
    2, len(runs), sharex="col", sharey="col",
  )  # fmt: skip
  for column, title, result in zip(axes.T, losses, train(runs), strict=True):
    points, scores = result.logits @ PLANE, score(result.logits, test)
    reach = 1.05 * np.abs(points[np.append(split.train, split.test)]).max()
    for panel, labels, size in zip(column, (task.train, test), (30, 8), strict=True):
      for label, count in enumerate(np.bincount(task.train.classes)):
        panel.scatter(
          *points[labels.nodes[labels.classes == label]].T,
          size,
          figures.COLORS[label],
          "os^"[label],
          alpha=0.75,
          linewidths=0,
          label=f"Class {'ABC'[label]}: {count} label{'s' * int(count > 1)}",
        )
        panel.plot(*np.outer(-3 * reach * PLANE[label], [0, 1]), color="0.7", lw=1, zorder=0)
      panel.set(xlim=(-reach, reach), ylim=(-reach, reach), aspect="equal")
    column[0].set_title(f"{title}\nTraining nodes", size="medium")
    column[1].set_title(
      f"Test nodes: {scores['recall'][2]:.0%} of the rare class found", size="medium"
    )
  figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
  figures.save(figure, runner.output(f"{name}.png"))
  print(f"Wrote {runner.output(name)}.png")


def three_classes(dataset: Dataset) -> tuple[Dataset, ImbalancedSplit]:
  """The subgraph of the three largest classes, and its split; the third keeps one label."""
  if dataset.num_classes < 3:
    raise InputError(f"This figure needs three classes, and {dataset.name} has fewer.")
  largest = np.argsort(-np.bincount(dataset.labels), kind="stable")[:3]
  nodes = np.flatnonzero(np.isin(dataset.labels, largest))
  subgraph = dataclasses.replace(
    dataset,
    features=sp.csr_array(dataset.features)[nodes],
    adjacency=dataset.adjacency[nodes][:, nodes],
    labels=np.argmax(dataset.labels[nodes, None] == largest, axis=1),
    public_split=None,
  )
  return subgraph, paper_split(subgraph, 0.05)
