"""Times one method and its backbone in a fresh process. Takes a JSON request and prints JSON."""

import dataclasses
import json
import sys
import time
from typing import Any

import jax

from experiments.benchmark.process import peak_megabytes
from nodereg_jax.config import Experiment
from nodereg_jax.data import load_dataset
from nodereg_jax.models import Model
from nodereg_jax.scenarios.imbalance import PROTOCOLS
from nodereg_jax.scenarios.plan import make_plan
from nodereg_jax.training import Method, Run, Settings, loop
from nodereg_jax.training.problem import to_problems

_SECONDS, _REPEATS = 0.25, 5


def measure(request: dict[str, Any]) -> dict[str, float]:
  config = Experiment(**request)
  plan = make_plan(config, config.dataset)
  dataset = load_dataset(config.dataset, config.data_dir)
  ((task, _),) = PROTOCOLS["paper"].tasks(dataset, 0.1, [0], plan)
  settings = dataclasses.replace(plan.settings, epochs=10**6, patience=0)
  whole = plan.method

  class Backbone(Method):
    """The same network, trained plainly."""

    def model(self, settings: Settings, num_classes: int) -> Model | None:
      return whole.model(settings, num_classes)

  def compiled(method: Method) -> Any:
    problem = jax.device_put(to_problems([Run(task, method, settings)])[0])
    state = jax.jit(loop.init)(problem)
    advance = jax.jit(loop.advance).lower(problem, state, 1).compile()

    def seconds_per_epoch(epochs: int) -> float:
      start = time.perf_counter()
      jax.block_until_ready(advance(problem, state, epochs))
      return (time.perf_counter() - start) / epochs

    return seconds_per_epoch

  start = time.perf_counter()
  own = compiled(whole)
  setup_seconds, epochs = time.perf_counter() - start, max(2, int(_SECONDS / own(2)))
  peak, plain = peak_megabytes(), compiled(Backbone())
  # In turns, so that a slow spell of the machine reaches both.
  times = [(own(epochs), plain(epochs)) for _ in range(_REPEATS)]
  own_ms, plain_ms = (1000 * min(column) for column in zip(*times, strict=True))
  return {"ms": own_ms, "backbone_ms": plain_ms, "setup_seconds": setup_seconds, "peak_mb": peak}


if __name__ == "__main__":
  print(json.dumps(measure(json.loads(sys.argv[1]))))
