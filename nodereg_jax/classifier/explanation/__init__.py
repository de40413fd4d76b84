"""Why a model predicts what it does: over a whole graph, and for one node."""
