"""Every imbalance method under the redrawn protocol, over ten draws of the minorities' labels.

python -m experiments.leaderboard --datasets=cora
"""

from experiments import runner

# Cheapest first. TAM, BAT and double balancing correct no class counts, so they follow a method.
_ROWS = (
  "erm", "reweight", "balanced_softmax", "pc_softmax", "renode", "balanced_softmax+tam",
  "balanced_softmax+double_balancing", "auto", "ros", "smote", "graphsha", "graphens", "bat",
  "graphens+tam", "graphens+bat", "iceberg", "dr_gcn", "graph_smote", "bim", "bim+nodereg", "revar",
)  # fmt: skip
_PATIENCE = 200  # By then the protocol has halved the rate twice.
_COLUMNS = {
  "Validation F1": runner.percent("val", "macro_f1"),
  "Balanced accuracy": runner.percent("test", "balanced_accuracy"),
  "Macro-F1": runner.percent("test", "macro_f1"),
}


def main() -> None:
  cells = []
  for name in runner.datasets("cora", "citeseer", "pubmed", "computers"):
    for row in runner.methods(*_ROWS):
      stopping = {} if row == "auto" else {"patience": _PATIENCE}
      config = runner.experiment(row, name, protocol="redrawn", runs=10, seed=20, **stopping)
      cells.append(runner.Cell(name, row, config))
  caption = (
    "Scores in %, mean ± sd over draws of the labels; the last two are on the test set. "
    f"Runs stop after {_PATIENCE} epochs without a better validation score."
  )
  runner.run_table("leaderboard", caption, cells, _COLUMNS)


if __name__ == "__main__":
  runner.launch(main)
