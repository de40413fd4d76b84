"""Finding and correcting the columns that differ between environments."""
