"""The NodeReg paper's Table 2: its methods on Cora, at four imbalance ratios.

python -m experiments.table_2 --methods=erm,bim
"""

from experiments import runner
from experiments.imbalance_rows import CAPTION, COLUMNS, PAPER_METHODS, SCORES


def main() -> None:
  cells = [
    runner.Cell(
      f"{name}, ratio {ratio}",
      row,
      runner.experiment(row, name, imbalance_ratio=ratio),
      runner.published(2, str(ratio), row, SCORES) if name == "cora" else {},
    )
    for name in runner.datasets("cora")
    for ratio in (0.1, 0.3, 0.5, 0.7)
    for row in runner.methods(*PAPER_METHODS)
  ]
  runner.run_table("table_2", CAPTION, cells, COLUMNS)


if __name__ == "__main__":
  runner.launch(main)
