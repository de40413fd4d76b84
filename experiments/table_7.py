"""The NodeReg paper's Table 7: BIM with each loss that evens out norms.

python -m experiments.table_7
"""

from experiments import runner
from experiments.imbalance_rows import CAPTION

_ROWS = ("bim", "bim+contrastive", "bim+center", "bim+bound", "bim+nodereg")
_SCORES = {"Macro-F1": "macro_f1", "Seconds per run": "seconds"}


def main() -> None:
  cells = [
    runner.Cell(name, row, runner.experiment(row, name), runner.published(7, name, row, _SCORES))
    for name in runner.datasets("cora", "citeseer")
    for row in runner.methods(*_ROWS)
  ]
  columns = {"Macro-F1": runner.percent("test", "macro_f1"), "Seconds per run": runner.seconds}
  runner.run_table("table_7", f"{CAPTION} Its times are from a GPU.", cells, columns)


if __name__ == "__main__":
  runner.launch(main)
