"""The NC-GNN paper's accuracy table, with NC-GNN's difference from its backbone.

python -m experiments.nc_accuracy --datasets=cora --methods=gcn,nc_gcn
"""

import dataclasses
from typing import Any

from experiments import paired, runner

_FRESH = {"seed": 100}  # For rows whose first seeds were scored before their settings were final.
_GAT = {"backbone": "gat", **_FRESH}
_ROWS: dict[str, tuple[str, dict[str, Any]]] = {
  "deepwalk": ("deepwalk", {}),
  "gcn": ("erm", {}),
  "gat": ("erm", _GAT),
  "sage": ("erm", {"backbone": "sage", **_FRESH}),
  "drop_edge": ("drop_edge", {}),
  "simp_gcn": ("simp_gcn", _FRESH),
  "nc_gcn": ("nc_gnn", {}),
  "nc_gat": ("nc_gnn", _GAT),
  "auto": ("auto", {}),
}


def main() -> None:
  entries = []
  for name in runner.datasets("cora", "citeseer", "pubmed", "photo", "computers"):
    configs = {}
    for row in runner.methods(*_ROWS):
      method, values = _ROWS.get(row, (row, {}))
      configs[row] = runner.experiment(method, name, scenario="neighbors", runs=10, **values)
      paper, _ = runner.published("nc", name, row, {"": "accuracy"}).get("", (None, None))
      entry = paired.score("Accuracy", row, name, configs[row])
      entries.append(dataclasses.replace(entry, paper_mean=paper))
    entries += [
      paired.difference("Difference", f"{row} − {row[3:]}", name, (config, configs[row[3:]]))
      for row, config in configs.items()
      if row.startswith("nc_") and row[3:] in configs
    ]
  caption = f"Test accuracy in %, {paired.CAPTION} Other papers' figures are in round brackets."
  runner.publish("nc_accuracy", caption, entries)


if __name__ == "__main__":
  runner.launch(main)
