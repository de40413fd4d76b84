"""`auto`, the default learner: a portfolio of experts, blended on held-out labels."""

from nodereg_jax.auto.assessment import held_out_predictions
from nodereg_jax.auto.learner import Fitted, fit
from nodereg_jax.auto.model import Model, Prediction
from nodereg_jax.auto.overrides import Overrides

__all__ = ["Fitted", "Model", "Overrides", "Prediction", "fit", "held_out_predictions"]
