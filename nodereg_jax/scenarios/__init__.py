"""The papers' experiments: dataset → task → scores."""

from nodereg_jax.config import Experiment
from nodereg_jax.scenarios.experiment import run_experiment

__all__ = ["Experiment", "run_experiment"]
