"""Feature values unlike those in training: finding them, and predicting in spite of them."""
