"""Columns that would earn a good score on the labelled nodes, and say nothing about the others.

The labelled nodes may be of other classes than the rest, so a good column can differ between them
too. A column is left out only if no mix of the classes explains what the unlabelled nodes have.
"""

from nodereg_jax.classifier.leaks.finding import Leaks, find_leaks, without_leaks

__all__ = ["Leaks", "find_leaks", "without_leaks"]
