"""Run by `test_sharding.py` in processes with their own devices. Prints what it measured."""

import dataclasses
import json
import sys

import jax
import numpy as np

from nodereg_jax.data import generate_citations
from nodereg_jax.graph import host_graph, mesh
from nodereg_jax.methods.regularizers import NodeReg
from nodereg_jax.training import Labels, Run, Settings, Task, batching, loop, train
from nodereg_jax.training.problem import to_problems

SETTINGS = Settings(hidden=8, heads=2, dropout=0, epochs=5)
NETWORKS = {"gcn": {}, "gat": {"backbone": "gat", "normalization": "layer"}}


def make_runs(nodes=203, **settings):
  """Directed and weighted, with sizes that no number of devices divides."""
  data = generate_citations(nodes=nodes, classes=3, vocabulary=12, words=6, degree=16)
  adjacency = data.adjacency.copy()
  adjacency.data = np.maximum(np.random.default_rng(0).normal(1, 1, adjacency.nnz), 0)
  adjacency.eliminate_zeros()
  labels = np.arange(0, 200, 7)
  task = Task(host_graph(data.features, adjacency), Labels.of(labels, data.labels[labels]), None, 3)
  return [
    Run(task, NodeReg(), dataclasses.replace(SETTINGS, **settings), seed) for seed in range(3)
  ]


def numbers(results):
  leaves = jax.tree.leaves([(result.variables, result.logits) for result in results])
  return np.concatenate([np.ravel(leaf) for leaf in leaves]).tolist()


def bytes_per_device(count):
  """The compiled loop's arguments, result and working memory."""
  mesh.all_devices = lambda: jax.sharding.Mesh(np.array(jax.devices()[:count]), (mesh.AXIS,))
  (problem,) = to_problems(make_runs(4001, shard_graph=True, hidden=64)[:1])
  state = batching.Stack([problem]).call(loop.init)
  usage = jax.jit(loop.advance).lower(problem, state, 1).compile().memory_analysis()
  return usage.argument_size_in_bytes + usage.output_size_in_bytes + usage.temp_size_in_bytes


if __name__ == "__main__":
  if sys.argv[1:]:
    jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]))
  used, start = set(), batching.Stack.__init__
  batching.Stack.__init__ = lambda own, p, device=None: used.add(device) or start(own, p, device)
  found = {"spread": numbers(train(make_runs())), "devices": len(used)}
  for name in list(NETWORKS)[: 1 if sys.argv[1:] else None]:
    found[name] = numbers(train(make_runs(shard_graph=True, **NETWORKS[name])[:1]))
  if not sys.argv[1:]:
    found["bytes"] = [bytes_per_device(count) for count in (1, 2, 4)]
  print(json.dumps(found))
