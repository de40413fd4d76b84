"""The graphs and the rival methods of `experiments.fit_quality`."""
