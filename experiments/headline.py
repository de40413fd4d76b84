"""The README's picture, drawn from the tables of the docs.

python -m experiments.headline
"""

import pathlib
import re

import numpy as np

from experiments import runner
from nodereg_jax.report import figures

_DOCS = pathlib.Path(__file__).parents[1] / "docs"


def main() -> None:
  figure, ((accuracy, speed),) = figures.panels("", 1, 2, (4.8, 2.2))
  graphs = ["Cora", "Citeseer", "PubMed", "Computers"]
  scores = {
    "fit, no validation set": _row("accuracy", "`fit`"),
    "Best published, with one": _row("accuracy", "Best published"),
  }
  timed = ["Cora", "PubMed", "Computers", "arXiv"]
  ratios = [_row("speed", f"GCN, {name}")[-1] for name in timed]
  speeds = {"nodereg_jax": ratios, "The fastest PyTorch": [1.0] * len(timed)}
  for panel, names, bars, title in (
    (accuracy, graphs, scores, "Macro-F1 from 2 labels per rare class, 20 per other"),
    (speed, timed, speeds, "A GCN's epochs per second on a CPU, relative"),
  ):
    for side, (label, values), color in zip(
      (-0.2, 0.2), bars.items(), (figures.COLORS[0], "0.7"), strict=True
    ):
      panel.bar_label(
        panel.bar(np.arange(4) + side, values, 0.4, label=label, color=color), fmt="%.1f"
      )
    panel.set(
      title=title,
      xticks=range(4),
      xticklabels=names,
      yticks=[],
      ylim=(0, 1.35 * panel.get_ylim()[1]),
    )
    panel.spines["left"].set_visible(False)
    panel.legend(loc="upper center", ncols=2, frameon=False)
  figures.save(figure, runner.output("headline.png"))
  print(f"Wrote {runner.output('headline.png')}")


def _row(page: str, label: str) -> list[float]:
  """The first number of each cell, in the first table row with that label."""
  lines = (_DOCS / f"{page}.md").read_text("utf-8").splitlines()
  cells = next(line for line in lines if line.startswith(f"| {label} |")).split("|")[2:]
  return [
    float(found[0].replace(",", "")) for cell in cells if (found := re.search(r"\d[\d,.]*", cell))
  ]


if __name__ == "__main__":
  runner.launch(main)
