"""The NC-GNN paper's sweeps of α and β, for both readings of its weights, on validation.

python -m experiments.nc_sweeps
"""

import itertools

import numpy as np

from experiments import paired, runner
from nodereg_jax.methods.neighbors.consistency import FORMS
from nodereg_jax.report import figures

_SWEEPS = {"alpha": (-2, -1, 0, 0.5, 1, 2, 4), "beta": (-1, -0.5, 0, 0.1, 0.5, 1, 2)}
_SYMBOLS = {"alpha": "α", "beta": "β"}
_VALUES = {"scenario": "neighbors", "runs": 10, "seed": 1000}


def main() -> None:
  names, entries = runner.datasets("cora", "citeseer"), []
  title = "NC-GCN minus GCN on the validation set, with 95% intervals"
  figure, axes = figures.panels(title, len(_SWEEPS), len(names), sharey=True)
  for panel, (option, name) in zip(axes.flat, itertools.product(_SWEEPS, names), strict=True):
    plain, symbol = runner.experiment("erm", name, **_VALUES), _SYMBOLS[option]
    for form, color in zip(FORMS, figures.COLORS, strict=False):
      line = []
      for value in _SWEEPS[option]:
        options = {f"nc_gnn.{option}": value, "nc_gnn.form": form}
        configs = runner.experiment("nc_gnn", name, **_VALUES, **options), plain
        line.append(paired.difference(symbol, f"{value:g}", f"{name}, {form}", configs, "val"))
      means, lows, highs = np.array([(e.mean, e.low, e.high) for e in line], float).T
      panel.plot(_SWEEPS[option], means, marker="o", color=color, label=form)
      panel.fill_between(_SWEEPS[option], lows, highs, color=color, alpha=0.2, lw=0)
      entries += line
    panel.axhline(0, color="0.4", ls="--")
    panel.set(title=name, xlabel=symbol, ylabel="Points of accuracy", ylim=(-4, 2))
  figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
  figures.save(figure, runner.output("nc_sweeps.png"))
  runner.publish("nc_sweeps", f"{title}. The other parameter keeps its default.", entries)


if __name__ == "__main__":
  runner.launch(main)
