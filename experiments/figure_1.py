"""The NodeReg paper's Figure 1: logits with and without NodeReg.

python -m experiments.figure_1
"""

from experiments import logit_plane, runner


def main() -> None:
  logit_plane.draw("figure_1", {"Cross-entropy alone": "erm", "With NodeReg": "erm+nodereg"})


if __name__ == "__main__":
  runner.launch(main)
