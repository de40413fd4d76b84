"""The NC-GNN paper's study of training sets with 20%, 50% and 80% inconsistent nodes.

python -m experiments.nc_label_quality
"""

from experiments import paired, runner


def main() -> None:
  entries = []
  for name in runner.datasets("cora", "citeseer"):
    for backbone in runner.backbones("gcn"):
      for share in (0.2, 0.5, 0.8):
        values = {"scenario": "neighbors", "runs": 10, "backbone": backbone, "inconsistent": share}
        weighted, plain = (runner.experiment(row, name, **values) for row in ("nc_gnn", "erm"))
        row = f"{backbone}, {share:.0%} inconsistent"
        entries += paired.side_by_side(name, row, {"Backbone": plain, "NC-GNN": weighted})
  runner.publish("nc_label_quality", f"Test accuracy in %, {paired.CAPTION}", entries)


if __name__ == "__main__":
  runner.launch(main)
