"""The NodeReg paper's Table 1: its methods on five graphs, at 2 against 20 labels per class.

python -m experiments.table_1 --datasets=cora --methods=erm,bim
"""

from experiments import runner
from experiments.imbalance_rows import CAPTION, COLUMNS, PAPER_METHODS, SCORES


def main() -> None:
  cells = [
    runner.Cell(name, row, runner.experiment(row, name), runner.published(1, name, row, SCORES))
    for name in runner.datasets("cora", "citeseer", "pubmed", "computers", "arxiv_bim")
    for row in runner.methods(*PAPER_METHODS)
  ]
  runner.run_table("table_1", CAPTION, cells, COLUMNS)


if __name__ == "__main__":
  runner.launch(main)
