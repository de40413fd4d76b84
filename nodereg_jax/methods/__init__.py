"""Published methods, each a `training.Method`. They compose with `training.combine`."""

from nodereg_jax.methods.registry import METHODS, REGULARIZERS, describe, make_method

__all__ = ["METHODS", "REGULARIZERS", "describe", "make_method"]
