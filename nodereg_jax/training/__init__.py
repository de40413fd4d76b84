"""Tasks, the method interface and the training loop."""

from nodereg_jax.config import Settings
from nodereg_jax.storage import Checkpoints
from nodereg_jax.training.combine import combine, default_settings, parts_of
from nodereg_jax.training.group import Progress
from nodereg_jax.training.method import Batch, Forward, Method, Named, Pass, Step, Update
from nodereg_jax.training.placement import outputs
from nodereg_jax.training.problem import Run, build_model
from nodereg_jax.training.result import Result
from nodereg_jax.training.runs import Callbacks, train
from nodereg_jax.training.task import (
  Labels,
  Task,
  by_accuracy,
  by_accuracy_and_macro_f1,
  by_auc,
  by_macro_f1,
)

__all__ = [
  "Batch",
  "Checkpoints",
  "Forward",
  "Labels",
  "Method",
  "Named",
  "Pass",
  "Progress",
  "Result",
  "Run",
  "Settings",
  "Step",
  "Task",
  "Update",
  "Callbacks",
  "build_model",
  "by_accuracy",
  "by_accuracy_and_macro_f1",
  "by_auc",
  "by_macro_f1",
  "combine",
  "default_settings",
  "outputs",
  "parts_of",
  "train",
]
