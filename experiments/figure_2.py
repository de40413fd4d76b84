"""The NodeReg paper's Figure 2: logits under each loss that evens out norms.

python -m experiments.figure_2
"""

from experiments import logit_plane, runner

_LOSSES = {
  "Cross-entropy alone": "erm",
  "With the contrastive loss": "erm+contrastive",
  "With the centre loss": "erm+center",
  "With the bound loss": "erm+bound",
  "With NodeReg": "erm+nodereg",
}


def main() -> None:
  logit_plane.draw("figure_2", _LOSSES)


if __name__ == "__main__":
  runner.launch(main)
