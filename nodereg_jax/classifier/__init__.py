"""Classifying the nodes of your own graph: `fit`, `predict`, `evaluate`, `save` and `load`."""

from nodereg_jax.classifier.evaluation import Evaluation, evaluate
from nodereg_jax.classifier.explanation.explaining import explain
from nodereg_jax.classifier.explanation.result import Explanation
from nodereg_jax.classifier.fitting import fit
from nodereg_jax.classifier.model import Classifier
from nodereg_jax.classifier.predictions import Predictions
from nodereg_jax.classifier.result import Fit
from nodereg_jax.classifier.saving import load, save
from nodereg_jax.config import Fitting

__all__ = [
  "Classifier",
  "Evaluation",
  "Explanation",
  "Fit",
  "Fitting",
  "Predictions",
  "evaluate",
  "explain",
  "fit",
  "load",
  "save",
]
