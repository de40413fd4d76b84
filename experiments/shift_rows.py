"""The rows and columns that the shift tables share."""

from collections.abc import Mapping, Sequence
from typing import Any

from experiments import runner
from nodereg_jax.scenarios.cells import Results

# Cheapest first, which is the order that they run in.
PAPER_METHODS = (
  "erm", "irm", "group_dro", "dann", "coral", "mixup", "sr_gnn", "canet", "canet+nodereg", "eerm",
)  # fmt: skip
# Further rows: a method, and what they change.
VARIANTS: Mapping[str, tuple[str, Mapping[str, Any]]] = {
  "erm_without_spurious": ("erm", {"spurious": "none"}),
  "canet_one_expert": ("canet", {"canet.experts": 1}),
  "auto_without_target_statistics": ("auto", {"target_statistics": False}),
}


def cells(
  table: int, names: Sequence[str], rows: Sequence[str], sets: Mapping[str, str], **values: Any
) -> list[runner.Cell]:
  """A section for each dataset and backbone. `auto` picks its own, and stands in the first."""
  found = []
  for name in runner.datasets(*names):
    for backbone in runner.backbones("gcn", "gat"):
      for row in runner.methods(*rows):
        method, changes = VARIANTS.get(row, (row, {}))
        if method != "auto":
          changes = {**changes, "backbone": backbone}
        elif backbone != runner.backbones("gcn", "gat")[0]:
          continue
        config = runner.experiment(method, name, scenario="shift", **{**values, **changes})
        published = runner.published(table, f"{name} {backbone}", row, sets)
        found.append(runner.Cell(f"{name}, {backbone}", row, config, published))
  return found


def column(part: str) -> runner.Column:
  """Accuracy, or AUC where there are two classes."""

  def read(found: Results) -> Any:
    has_set = part in (found["summary"] or ())
    return runner.percent(part, found["dataset"]["score"])(found) if has_set else []

  return read
