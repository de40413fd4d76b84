"""Training on sampled neighbourhoods against training on the whole graph.

python -m experiments.sampling --datasets=pubmed
"""

from experiments import paired, runner


def main() -> None:
  entries = []
  for name in runner.datasets("pubmed", "computers"):
    for backbone in runner.backbones("gcn", "sage", "gat"):
      values = {"scenario": "neighbors", "runs": 10, "backbone": backbone}
      whole, sampled = (runner.experiment("erm", name, batch_size=b, **values) for b in (0, 64))
      entries += paired.side_by_side(name, backbone, {"Whole graph": whole, "Sampled": sampled})
  runner.publish("sampling", f"Test accuracy in %, {paired.CAPTION}", entries)


if __name__ == "__main__":
  runner.launch(main)
