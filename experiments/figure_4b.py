"""The NodeReg paper's Figure 4b: CaNet + NodeReg under shift, against γ.

python -m experiments.figure_4b --datasets=cora
"""

from experiments import gamma_sweep, runner


def main() -> None:
  gammas, score = (1e-3, 1e-2, 1e-1, 1.0, 10.0), runner.percent("ood", "accuracy")
  title = "Accuracy on shifted nodes"
  gamma_sweep.draw("figure_4b", "canet", gammas, title, score, scenario="shift", protocol="paper")


if __name__ == "__main__":
  runner.launch(main)
