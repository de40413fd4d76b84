"""Methods for classes with unequal numbers of labels."""
