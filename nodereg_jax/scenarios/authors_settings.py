"""Where a method's authors chose other settings for a dataset than the method's defaults."""

from collections.abc import Mapping, Sequence
from typing import Any

from nodereg_jax.config import Settings

_REVAR = (
  "layers", "hidden", "learning_rate", "temperature", "confidence", "variance", "compactness",
  "first_edge_drop", "second_edge_drop", "first_feature_drop", "second_feature_drop",
)  # fmt: skip


def _named(names: Sequence[str], *values: Any) -> dict[str, Any]:
  return dict(zip(names, values, strict=True))


# Fields of `Settings`, and the method's own options.
_TUNED: Mapping[tuple[str, str], Mapping[str, Any]] = {
  ("revar", "citeseer"): _named(_REVAR, 4, 512, 0.005, 0.13, 0.6, 0.25, 2.85, 0.65, 0.35, 0.4, 0.2),
  ("revar", "pubmed"): _named(_REVAR, 2, 512, 0.1, 0.13, 0.93, 3, 3, 0.65, 0.15, 0.4, 0.1),
  ("revar", "computers"): _named(_REVAR, 3, 256, 1e-4, 0.26, 0.66, 0.35, 3, 0.7, 0.2, 0.4, 0.1),
  ("iceberg", "pubmed"): {"learning_rate": 0.05},
}


def for_dataset(methods: Sequence[str], dataset: str) -> tuple[dict[str, Any], dict[str, Any]]:
  """Settings, of which the first method's win, and options by `method.field`."""
  settings, options = {}, {}
  for method in reversed([name.strip() for name in methods]):
    for name, value in _TUNED.get((method, dataset), {}).items():
      if hasattr(Settings, name):
        settings[name] = value
      else:
        options[f"{method}.{name}"] = value
  return settings, options
