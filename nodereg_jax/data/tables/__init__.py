"""Users' node and edge tables: from files or DataFrames to a checked graph."""
