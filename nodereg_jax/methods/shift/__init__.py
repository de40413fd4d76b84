"""Methods for test nodes that differ from the training nodes."""
