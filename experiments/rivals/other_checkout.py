"""Runs `fit` from another checkout of this project, on arrays, in a process of its own."""

import os
import pathlib
import pickle
import subprocess
import sys
from typing import Any

import numpy as np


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
  features, adjacency, known, seed = pickle.load(sys.stdin.buffer)
  # As numbers, many classes with few labels each would be refused as a continuous target.
  names = [f"class {label:03}" if label >= 0 else None for label in known]
  found = fit(features, adjacency, names, config=Fitting(seed=seed)).predictions
  classes, predicted = ([int(name[-3:]) for name in own] for own in (found.classes, found.labels))
  pickle.dump((classes, found.probabilities, np.array(predicted)), sys.stdout.buffer)
