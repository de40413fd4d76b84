"""Figure 4: a method's score with NodeReg at several γ, beside its score without."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from experiments import runner
from nodereg_jax.report import figures


def draw(
  name: str, method: str, gammas: Sequence[float], title: str, column: runner.Column, **values: Any
) -> None:
  """Writes the figure, and its numbers as a table. `title` names the score that `column` reads."""
  names = runner.datasets("cora", "citeseer", "pubmed")
  method = runner.only("method", runner.unregularized(runner.methods(method)))
  cells = [
    runner.Cell(
      dataset,
      f"γ = {gamma:g}",
      runner.experiment(f"{method}+nodereg", dataset, gamma=gamma, **values),
    )
    if gamma
    else runner.Cell(dataset, "Without NodeReg", runner.experiment(method, dataset, **values))
    for dataset in names
    for gamma in (None, *gammas)
  ]
  entries = runner.run_table(name, f"{method}, in %, mean ± sd.", cells, {title: column})
  means, sds = np.array([(e.mean, e.sd) for e in entries], float).T.reshape(2, len(names), -1)
  shown = np.flatnonzero(~np.isnan(means[:, 1:]).all(axis=1))
  if not len(shown):
    return
  figure, axes = figures.panels(
    f"{method} with NodeReg's threshold γ varied: mean ± sd over runs", 1, len(shown)
  )
  for panel, index in zip(axes[0], shown.tolist(), strict=True):
    (plain, *mean), (plain_sd, *sd) = means[index], np.nan_to_num(sds[index])
    panel.axhspan(plain - plain_sd, plain + plain_sd, color="0.9")
    panel.axhline(plain, color="0.4", ls="--", label="Without NodeReg")
    panel.errorbar(gammas, mean, sd, marker="o", capsize=3, color=figures.COLORS[0], label="With")
    panel.set(
      xscale="log",
      xlabel="γ (larger is gentler near the mean norm)",
      ylabel=f"{title}, %",
      title=names[index],
    )
  figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
  figures.save(figure, runner.output(f"{name}.png"))
