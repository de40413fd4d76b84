"""Node classification with few, imbalanced or shifted labels.

Importing the package loads nothing else, so `nodereg_jax.losses` and `nodereg --help` stay light.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
  from nodereg_jax.classifier.estimator import NodeClassifier
  from nodereg_jax.classifier.fitting import fit

__all__ = ["NodeClassifier", "fit"]
__version__ = "0.1.0"

_MODULES = {"NodeClassifier": "classifier.estimator", "fit": "classifier.fitting"}


def __getattr__(name: str) -> Any:
  if name not in _MODULES:
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
  return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
  return sorted([*globals(), *__all__])
