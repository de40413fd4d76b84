"""Scripts that reproduce the figures in the docs. Run them from a checkout."""
