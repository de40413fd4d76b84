"""NC-GNN and NodeReg, apart and together, under imbalance and under wrong labels.

  python -m experiments.nc_with_nodereg

Each arm tries three settings on the same validation seeds, and is then scored on fresh ones.
"""

from typing import Any

from experiments import paired, runner
from nodereg_jax.scenarios.grid import configured

_DECAYS, _ALPHAS, _WEIGHTS = (5e-4, 2e-3, 1e-4), (1, 2, 4), (0.1, 0.3, 1.0)
_ARMS: dict[str, list[dict[str, Any]]] = {
  "": [{"weight_decay": decay} for decay in _DECAYS],
  "+nc_gnn": [{"nc_gnn.alpha": alpha} for alpha in _ALPHAS],
  "+nodereg": [{"regularizer_weight": weight} for weight in _WEIGHTS],
  "+nc_gnn+nodereg": [
    {"nc_gnn.alpha": alpha, "regularizer_weight": weight}
    for alpha, weight in ((1, 0.1), (2, 0.3), (4, 0.1))
  ],
}
_CASES: dict[str, tuple[str, dict[str, Any]]] = {
  "Imbalance": ("balanced_softmax", {"protocol": "redrawn", "hidden": 64, "patience": 100}),
  **{
    f"{share:.0%} wrong": ("erm", {"scenario": "neighbors", "label_noise": share})
    for share in (0.1, 0.2, 0.3, 0.4)
  },
}
_TITLES = dict(zip(_ARMS, ("Neither", "NC-GNN", "NodeReg", "Both"), strict=True))


def main() -> None:
  entries = []
  for name in runner.datasets("cora", "citeseer"):
    for case, (method, values) in _CASES.items():
      best = {}
      for arm, trials in _ARMS.items():
        base = runner.experiment(method + arm, name, runs=20, **values)
        score = "macro_f1" if base.scenario == "imbalance" else "accuracy"
        best[arm] = runner.best_on_validation([configured(base, t) for t in trials], score, 6)
        where = name, case, _TITLES[arm]
        entries.append(
          paired.difference(*where, (best[arm], best[""]))
          if arm
          else paired.score(*where, best[""])
        )
  caption = "Test macro-F1 under imbalance, else accuracy, in %, and each arm's gain over it:"
  runner.publish("nc_with_nodereg", f"{caption} {paired.CAPTION}", entries)


if __name__ == "__main__":
  runner.launch(main)
