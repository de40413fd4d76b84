"""From a graph to the blocks of features that the experts read."""
