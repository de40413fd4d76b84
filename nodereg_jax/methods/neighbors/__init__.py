"""NC-GNN and its baselines."""

from nodereg_jax.methods.neighbors.consistency import (
  consistency_scores,
  context_features,
  neighbor_consistency,
  training_weights,
)

__all__ = ["consistency_scores", "context_features", "neighbor_consistency", "training_weights"]
