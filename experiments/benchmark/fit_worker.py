"""Times `fit` and `predict` on a generated graph. Takes a JSON request and prints JSON."""

import json
import sys
import time
from typing import Any

import jax
import numpy as np

from experiments.benchmark.graphs import SHAPES, generate
from experiments.benchmark.process import peak_megabytes
from nodereg_jax.classifier import Fitting, fit
from nodereg_jax.cli.main import use_compilation_cache


def measure(shape: str, config: dict[str, Any]) -> dict[str, Any]:
  use_compilation_cache()
  graph, start = generate(SHAPES[shape]), time.perf_counter()
  result = fit(graph.features, graph.edges, graph.known, config=Fitting(**config))
  fitted, model = time.perf_counter(), result.model
  answer = {
    "fit": fitted - start,
    "peak_mb": peak_megabytes(),
    "device_mb": (jax.devices()[0].memory_stats() or {}).get("peak_bytes_in_use", 0) / 2**20,
    "accuracy": np.mean((result.predictions.labels == graph.labels)[graph.known < 0]),
    "warnings": result.summary["warnings"],
  }
  del result
  model.predict(graph.features, graph.edges)
  return answer | {"predict": time.perf_counter() - fitted}


if __name__ == "__main__":
  print(json.dumps(measure(**json.loads(sys.argv[1]))))
