"""The rows and columns that the imbalance tables share."""

from experiments import runner

# Cheapest first, which is the order that they run in.
PAPER_METHODS = (
  "erm", "reweight", "renode", "ros", "smote", "graph_smote", "graphens", "dr_gcn", "bim",
  "bim+nodereg", "revar",
)  # fmt: skip
SCORES = {"Macro-F1": "macro_f1", "Accuracy": "accuracy", "AUC": "auc"}
COLUMNS = {title: runner.percent("test", score) for title, score in SCORES.items()}
CAPTION = "Test scores in %, mean ± sd; the NodeReg paper's are in brackets."
