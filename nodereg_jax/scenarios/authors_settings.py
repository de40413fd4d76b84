"""Where a method's authors chose other settings for a dataset than the method's defaults.

The weights of the shift baselines are those that the GOOD benchmark (Gui et al., 2022) tuned.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from nodereg_jax.config import Settings

_REVAR = (
  "layers", "hidden", "learning_rate", "temperature", "confidence", "variance", "compactness",
  "first_edge_drop", "second_edge_drop", "first_feature_drop", "second_feature_drop",
)  # fmt: skip
_CANET = ("weight_decay", "temperature", "dropout")
_DROP_EDGE = ("keep", "dropout", "input_dropout", "learning_rate", "weight_decay")


def _named(names: Sequence[str], *values: Any, **others: Any) -> dict[str, Any]:
  return dict(zip(names, values, strict=True), **others)


# By scenario, then by method, dataset and optionally backbone: fields of `Settings`, and options.
_TUNED: Mapping[str, Mapping[str, Mapping[str, Any]]] = {
  "imbalance": {
    "revar citeseer": _named(_REVAR, 4, 512, 0.005, 0.13, 0.6, 0.25, 2.85, 0.65, 0.35, 0.4, 0.2),
    "revar pubmed": _named(_REVAR, 2, 512, 0.1, 0.13, 0.93, 3, 3, 0.65, 0.15, 0.4, 0.1),
    "revar computers": _named(_REVAR, 3, 256, 1e-4, 0.26, 0.66, 0.35, 3, 0.7, 0.2, 0.4, 0.1),
    "iceberg pubmed": {"learning_rate": 0.05},
  },
  "shift": {
    "canet cora gat": _named(_CANET, 0.0, 3, 0.2),
    "canet citeseer gcn": _named(_CANET, 5e-5, 1, 0.1),
    "canet citeseer gat": _named(_CANET, 0.0, 3, 0.2),
    "canet pubmed gcn": _named(_CANET, 5e-5, 2, 0.2),
    "canet arxiv gcn": _named(_CANET, 5e-4, 1, 0.2, gate="node", neighbors="sum"),
    # The scenario turns arXiv's edges round, so that every method reads the cited papers.
    "canet arxiv gat": _named(_CANET, 5e-5, 2, 0.2, attends="incoming"),
    "canet twitch gcn": _named(_CANET, 5e-5, 3, 0.0),
    "canet twitch gat": _named(_CANET, 5e-5, 2, 0.0),
    "eerm cora gcn": {"graphs": 10, "learning_rate": 0.005},
    "eerm twitch gcn": {"edits": 5, "beta": 3, "growth": 10},
    "eerm twitch gat": {"edits": 5, "growth": 10, "editor_rate": 0.005},
    "eerm arxiv": {
      "graphs": 5,
      "editor_steps": 5,
      "beta": 0.5,
      "learning_rate": 0.005,
      "editor_rate": 0.01,
    },
    "irm twitch": {"weight": 10},
    "irm arxiv": {"weight": 0.1},
    "coral arxiv": {"weight": 0.1},
    "dann twitch": {"weight": 0.01},
    "group_dro arxiv": {"rate": 0.01},
    "mixup arxiv": {"alpha": 1},
  },
  "neighbors": {
    "drop_edge cora": _named(_DROP_EDGE, 0.4, 0.8, 0.8, 0.007, 1e-5),
    "drop_edge citeseer": _named(_DROP_EDGE, 0.2, 0.3, 0.0, 0.01, 5e-4),
    "drop_edge pubmed": _named(_DROP_EDGE, 0.7, 0.5, 0.0, 0.003, 5e-3),
    "simp_gcn cora": {"weight": 50, "gate_bias": 2},
    "simp_gcn citeseer": {"weight": 10},  # Validation prefers this to the authors' 100 and 2.
  },
}


def for_dataset(
  scenario: str, methods: Sequence[str], dataset: str, backbone: str
) -> tuple[dict[str, Any], dict[str, Any]]:
  """Settings, of which the first method's win, and options by `method.field`."""
  settings, options, tuned = {}, {}, _TUNED.get(scenario, {})
  for method in reversed([name.strip() for name in methods]):
    own = tuned.get(f"{method} {dataset} {backbone}") or tuned.get(f"{method} {dataset}", {})
    for name, value in own.items():
      if hasattr(Settings, name):
        settings[name] = value
      else:
        options[f"{method}.{name}"] = value
  return settings, options
