"""The NodeReg paper's Table 6: shift by region (Twitch) and by year (arXiv).

python -m experiments.table_6 --datasets=twitch --backbones=gcn
"""

from experiments import runner, shift_rows
from nodereg_jax.data.twitch import MUSAE_FEATURES

_SETS = {"Shifted 1": "ood_1", "Shifted 2": "ood_2", "Shifted 3": "ood_3", "Unshifted": "test"}
_CAPTION = (
  "Test AUC (Twitch) or accuracy (arXiv) in %, mean ± sd; the NodeReg paper's are in brackets."
)
_ON_MUSAE = (
  " Twitch has MUSAE's features here, not the paper's 128, so its scores are not comparable."
)


def main() -> None:
  rows = "auto", "auto_without_target_statistics", *shift_rows.PAPER_METHODS
  cells = shift_rows.cells(6, ("twitch", "arxiv"), rows, _SETS, protocol="paper")
  columns = {title: shift_rows.column(part) for title, part in _SETS.items()}
  widths = {dataset.name: dataset.features.shape[1] for dataset in runner.loaded("twitch")}
  remark = _ON_MUSAE if widths.get("twitch") == MUSAE_FEATURES else ""
  runner.run_table("table_6", _CAPTION + remark, cells, columns)


if __name__ == "__main__":
  runner.launch(main)
