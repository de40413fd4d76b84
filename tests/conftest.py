import os
import pathlib

import jax
import numpy as np
import pytest

from nodereg_jax.data import generate_citations
from nodereg_jax.graph import graph_from_adjacency
from nodereg_jax.training import Labels, Task

# The tests' graphs are tiny, so they wait for the compiler. The command's own tests undo this.
# JAX 0.10 still has its older code generator, which compiles three times as fast.
older = " --xla_cpu_use_fusion_emitters=false" * jax.__version__.startswith("0.10.")
os.environ.setdefault("XLA_FLAGS", f"--xla_backend_optimization_level=0{older}")
# On a GPU, products are rounded to ten bits by default, far beyond the references' tolerances.
jax.config.update("jax_default_matmul_precision", "highest")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Test processes share the GPU.


@pytest.fixture(scope="session")
def data_dir():
  if not os.environ.get("NODEREG_DATA_DIR"):
    pytest.skip("NODEREG_DATA_DIR is not set")
  return pathlib.Path(os.environ["NODEREG_DATA_DIR"])


@pytest.fixture(scope="session")
def small_dataset():
  return generate_citations(nodes=150, classes=3, vocabulary=120, words=8, topicality=0.5, degree=3)


@pytest.fixture(scope="session")
def task(small_dataset):
  """8, 8 and 2 training labels, and 45 for validation."""
  labels = small_dataset.labels
  train = np.setdiff1d(np.arange(24), np.arange(8, 24, 3))
  val = np.arange(30, 75)
  graph = graph_from_adjacency(small_dataset.features, small_dataset.adjacency)
  return Task(graph, Labels.of(train, labels[train]), Labels.of(val, labels[val]), 3)
