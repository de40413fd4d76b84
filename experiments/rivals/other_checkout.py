"""Runs `fit` from another checkout of this project, on arrays, in a process of its own."""

import os
import pathlib
import pickle
import subprocess
import sys
from typing import Any


def fit_in(checkout: str, features: Any, adjacency: Any, known: Any, seed: int) -> tuple[Any, ...]:
  """Its classes, their probabilities, and the predicted labels."""
  paths = [str(pathlib.Path(checkout).resolve()), os.environ.get("PYTHONPATH", "")]
  finished = subprocess.run(
    [sys.executable, "-P", __file__],
    input=pickle.dumps((features, adjacency, known, seed)),
    env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, paths))},
    stdout=subprocess.PIPE,
    check=True,
  )
  return pickle.loads(finished.stdout)


if __name__ == "__main__":
  from nodereg_jax.classifier import Fitting, fit
  from nodereg_jax.cli.main import use_compilation_cache

  use_compilation_cache()
  *graph, seed = pickle.load(sys.stdin.buffer)
  found = fit(*graph, config=Fitting(seed=seed)).predictions
  pickle.dump((found.classes, found.probabilities, found.labels), sys.stdout.buffer)
