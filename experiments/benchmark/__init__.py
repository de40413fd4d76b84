"""The workload of `experiments.speed`, and its two implementations."""
