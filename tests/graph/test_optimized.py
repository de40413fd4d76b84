"""The other tests switch XLA's optimisations off, to compile faster. Users run with them on."""

import jax
import numpy as np
import pytest

from nodereg_jax import graph as G
from tests.graphs import assert_close, awkward_graph, dense_matrix

OPTIONS = {"xla_backend_optimization_level": 3}
if jax.__version__.startswith("0.10."):
  OPTIONS["xla_cpu_use_fusion_emitters"] = True


@pytest.mark.parametrize("width", [3, 12, 40])
def test_the_sparse_product_and_its_gradient_survive_optimisation(width):
  plain = awkward_graph(weighted=True, nodes=200, width=width)

  def forward_and_back(graph, x):
    out, pull_back = jax.vjp(lambda x: G.aggregate(graph, x, G.SYMMETRIC), x)
    return out, pull_back(np.float32(2) * x)[0]

  out, gradient = jax.jit(forward_and_back, compiler_options=OPTIONS)(G.prepare(plain), plain.nodes)
  assert_close(out, dense_matrix(plain) @ plain.nodes)
  assert_close(gradient, 2 * dense_matrix(plain).T @ plain.nodes)
