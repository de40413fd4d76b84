"""Times the library's functions on graphs of extreme shapes, and `aggregate` against the memory.

  python -m experiments.function_costs --shapes=hub,edges

`aggregate`'s floor is the time to move, at the speed of a large copy, each entry's index and weight
and the operand and the result once. Its *traffic* reads a row of the operand for every entry.
"""

import time
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from absl import flags

from experiments import runner
from experiments.benchmark.graphs import SHAPES, generate
from nodereg_jax import graph as ops
from nodereg_jax import losses, metrics, models
from nodereg_jax.errors import check_name
from nodereg_jax.methods.neighbors import neighbor_consistency
from nodereg_jax.report.tables import Entry
from nodereg_jax.training import Labels

_SHAPES = flags.DEFINE_list("shapes", list(SHAPES)[:-1], f"Among {', '.join(SHAPES)}.")
_WIDTH, _CONTRASTED = 64, 20_000


def main() -> None:
  jax.config.update("jax_enable_compilation_cache", False)
  block = jax.numpy.ones(2**27)
  # In place, so that no time goes into fresh pages.
  bump = jax.jit(lambda x: x + 1, donate_argnums=0)
  times = []
  for _ in range(5):
    start, block = time.perf_counter(), jax.block_until_ready(bump(block))
    times.append(time.perf_counter() - start)
  bandwidth = 2 * block.nbytes / min(times)
  entries = []
  for shape in _SHAPES.value:
    check_name("shape", shape, SHAPES)
    entries += _measure(shape, bandwidth)
    runner.save("function_costs", "", entries)
  caption = f"Milliseconds, at width {_WIDTH}. A large copy moves {bandwidth / 1e9:.0f} GB/s."
  runner.publish("function_costs", caption, entries)


def _measure(shape: str, bandwidth: float) -> list[Entry]:
  data, rng, sizes = generate(SHAPES[shape]), np.random.default_rng(0), SHAPES[shape]
  ends, start = np.hstack([data.edges, data.edges[::-1]]), time.perf_counter()
  graph = ops.precompute(ops.build_graph(data.features, *ends), ops.SYMMETRIC)
  built = 1000 * (time.perf_counter() - start)
  graph = ops.precompute(graph, ops.attention_edges())
  x, logits = (
    jax.device_put(rng.standard_normal((sizes.nodes, w), np.float32))
    for w in (_WIDTH, sizes.classes)
  )
  y, groups = jax.device_put((data.labels, data.labels % 2))
  nodes, gcn = np.flatnonzero(data.known >= 0), models.GCN(sizes.classes, _WIDTH)
  variables = jax.jit(gcn.init)(jax.random.key(0), graph)
  host = (
    ops.to_scipy(graph),
    np.asarray(graph.nodes),
    Labels.of(nodes, data.labels[nodes]),
    sizes.classes,
  )
  slope = lambda loss, **options: jax.jit(jax.grad(lambda *given: loss(*given, **options)))
  heads = lambda g, x: ops.attend(g, x.reshape(len(x), 8, -1), x[:, :8], x[:, 8:16])
  calls: dict[str, tuple] = {
    "aggregate": (jax.jit(ops.aggregate), graph, x),
    "attend": (jax.jit(heads), graph, x),
    "propagate, 3 steps": (jax.jit(lambda g, x: ops.propagate(g, x, steps=3)), graph, logits),
    "GCN": (jax.jit(gcn.apply), variables, graph),
    "neighbor_consistency": (neighbor_consistency, *host),
    "∇ nodereg_loss": (slope(losses.nodereg_loss), logits),
    "∇ bound_loss": (slope(losses.bound_loss), logits),
    "∇ center_loss": (slope(losses.center_loss), logits, y),
    "∇ supervised_contrastive_loss": (
      slope(losses.supervised_contrastive_loss),
      logits[:_CONTRASTED],
      y[:_CONTRASTED],
    ),
    "∇ irm_penalty": (slope(losses.irm_penalty, num_environments=2), logits, y, groups),
    "∇ coral_loss": (slope(losses.coral_loss, num_environments=2), x, groups),
    "∇ cmd_loss": (slope(losses.cmd_loss), x, x[::2]),
    "confusion_matrix": (jax.jit(metrics.confusion_matrix), logits, y),
    "auc": (jax.jit(metrics.auc), logits, y),
  }
  entries, warm = [Entry("First call", "build_graph, precompute", shape, built, digits=0)], {}
  for name, call in calls.items():
    first, warm[name] = _milliseconds(*call), min(_milliseconds(*call) for _ in range(2))
    entries += [
      Entry("First call", name, shape, first, digits=0),
      Entry("Later calls", name, shape, warm[name], digits=1 if warm[name] < 10 else 0),
    ]
  count = ends.shape[1] + sizes.nodes
  floor, traffic = 8 * count + 2 * x.nbytes, count * (8 + 4 * _WIDTH) + x.nbytes
  for name, moved in {"Times its floor": floor, "Times its traffic": traffic}.items():
    entries.append(Entry("aggregate", name, shape, warm["aggregate"] / (1000 * moved / bandwidth)))
  return entries


def _milliseconds(function: Callable, *arguments: Any) -> float:
  start = time.perf_counter()
  jax.block_until_ready(function(*arguments))
  return 1000 * (time.perf_counter() - start)


if __name__ == "__main__":
  runner.launch(main)
