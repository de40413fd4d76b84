"""Each method's time per epoch, compile time and peak memory, under the paper's protocol.

  python -m experiments.method_costs --datasets=cora

One run, in a fresh process. A method's backbone is its own network, trained plainly.
"""

import dataclasses
import tempfile

from experiments import runner
from experiments.benchmark.process import ask
from nodereg_jax.errors import InputError
from nodereg_jax.report.tables import Entry
from nodereg_jax.scenarios.plan import checked

_ROWS = (
  "erm", "nodereg", "bound", "center", "contrastive", "reweight", "balanced_softmax", "pc_softmax",
  "renode", "tam", "ros", "smote", "graph_smote", "graphens", "graphsha", "bat", "double_balancing",
  "smoothing", "bim", "iceberg", "dr_gcn", "revar",
)  # fmt: skip
_TRAINING_PASSES = {"dr_gcn": 3, "revar": 2}
_CAPTION = (
  "One run. The ratio is to the backbone's epoch, for each training pass. Set-up is preparation "
  "and compilation, with no cache."
)


def main() -> None:
  entries = []
  for name in runner.datasets("cora", "computers"):
    for row in runner.methods(*_ROWS):
      config = checked(runner.experiment(row, name))
      if config.method == "auto":
        raise InputError("auto is many networks, and has no one epoch to time.")
      with tempfile.TemporaryDirectory() as cache:
        cost = ask("method_worker", dataclasses.asdict(config), cache)
      if "error" in cost:
        raise InputError(cost["error"])
      figures = {
        "ms per epoch": (cost["ms"], 2),
        "Ratio": (cost["ms"] / cost["backbone_ms"] / _TRAINING_PASSES.get(row, 1), 2),
        "Set-up, s": (cost["setup_seconds"], 1),
        "Peak MB": (cost["peak_mb"], 0),
      }
      entries += [Entry(name, row, k, x, digits=digits) for k, (x, digits) in figures.items()]
      runner.save("method_costs", _CAPTION, entries)
  runner.publish("method_costs", _CAPTION, entries)


if __name__ == "__main__":
  runner.launch(main)
