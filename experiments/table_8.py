"""The NodeReg paper's Table 8: CaNet with each loss that evens out norms.

python -m experiments.table_8 --datasets=cora
"""

from experiments import runner

_ROWS = ("canet", "canet+nodereg", "canet+bound", "canet+center", "canet+contrastive")
_SCORES = {"Shifted": "ood", "Seconds per run": "seconds"}
_CAPTION = (
  "Test accuracy in %, mean ± sd; the NodeReg paper's figures are in brackets, and its times are "
  "from a GPU. About 88% of the shifted nodes are copies of labelled training nodes."
)


def main() -> None:
  cells = [
    runner.Cell(
      name,
      row,
      runner.experiment(row, name, scenario="shift", protocol="paper"),
      runner.published(8, name, row, _SCORES),
    )
    for name in runner.datasets("cora", "citeseer")
    for row in runner.methods(*_ROWS)
  ]
  columns = {"Shifted": runner.percent("ood", "accuracy"), "Seconds per run": runner.seconds}
  runner.run_table("table_8", _CAPTION, cells, columns)


if __name__ == "__main__":
  runner.launch(main)
