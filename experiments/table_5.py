"""The NodeReg paper's Table 5: shift by spurious columns, under either protocol.

python -m experiments.table_5 --protocol=paper --datasets=cora --backbones=gcn
"""

from absl import flags

from experiments import runner, shift_rows

_PROTOCOL = flags.DEFINE_enum("protocol", "paper", ["paper", "strict"], "See docs/shift.md.")
_SPURIOUS = flags.DEFINE_enum("spurious", "offset", ["offset", "redrawn"], "The kind of shift.")


def main() -> None:
  protocol, spurious = _PROTOCOL.value, _SPURIOUS.value
  rows = "auto", *shift_rows.PAPER_METHODS, *shift_rows.VARIANTS
  sets, caption = {"Shifted": "ood", "Unshifted": "test"}, "Test accuracy in %, mean ± sd."
  compared = sets if (protocol, spurious) == ("paper", "offset") else {}
  names = "cora", "citeseer", "pubmed"
  cells = shift_rows.cells(5, names, rows, compared, protocol=protocol, spurious=spurious)
  if protocol == "paper":
    sets = sets | {"Shifted, no labelled twin": "ood_unseen"}
    caption += " About 88% of the shifted nodes are copies of labelled training nodes."
  if compared:
    caption += " The NodeReg paper's figures are in brackets."
  columns = {title: shift_rows.column(part) for title, part in sets.items()}
  runner.run_table(f"table_5_{protocol}_{spurious}", caption, cells, columns)


if __name__ == "__main__":
  runner.launch(main)
