"""Node classification with few, imbalanced or shifted labels.

Importing the package loads nothing else, so `nodereg_jax.losses` and `nodereg --help` stay light.
"""

__version__ = "0.1.0"
