"""How many of `fit`'s top suspects are really wrong, with half the nodes labelled and 10% flipped.

python -m experiments.label_audit --datasets=cora
"""

import numpy as np

from experiments import runner
from nodereg_jax.classifier import Fitting, fit
from nodereg_jax.data import Dataset
from nodereg_jax.report.tables import Entry
from nodereg_jax.scenarios.neighbor_splits import flipped, labelled_nodes

_RANKINGS = {
  "Both": ("suspicion", False),
  "Predictions": ("p_label", True),
  "Consistency": ("consistency", True),
}


def main() -> None:
  entries = []
  for dataset in runner.loaded("cora", "citeseer", "pubmed", "photo"):
    runs = np.array([_precisions(dataset, seed) for seed in runner.seeds(10)])
    entries += [
      Entry("Ranked by", dataset.name, title).with_values(100 * column)
      for title, column in zip(_RANKINGS, runs.T, strict=True)
    ]
  caption = "The flipped share, in %, of as many top suspects as labels were flipped; mean ± sd."
  runner.publish("label_audit", caption, entries)


def _precisions(dataset: Dataset, seed: int) -> list[float]:
  rng, size = np.random.default_rng(seed), len(dataset.labels)
  nodes, known = rng.permutation(labelled_nodes(dataset))[: size // 2], np.full(size, -1)
  known[nodes] = flipped(dataset.labels[nodes], 0.1, dataset.num_classes, rng)
  suspects = fit(dataset.features, dataset.adjacency, known, config=Fitting(seed=seed)).suspects
  is_wrong = (known >= 0) & (known != dataset.labels)
  ranked = (suspects.sort_values(by, ascending=rising).id for by, rising in _RANKINGS.values())
  return [is_wrong[ids[: is_wrong.sum()]].mean() for ids in ranked]


if __name__ == "__main__":
  runner.launch(main)
