"""The NodeReg paper's Figure 4a: BIM + NodeReg under imbalance, against γ.

python -m experiments.figure_4a --datasets=cora
"""

from experiments import gamma_sweep, runner


def main() -> None:
  gammas, score = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1), runner.percent("test", "macro_f1")
  gamma_sweep.draw("figure_4a", "bim", gammas, "Test macro-F1", score)


if __name__ == "__main__":
  runner.launch(main)
