import jax
import jax.numpy as jnp
import numpy as np
import pytest

from nodereg_jax import graph as G
from nodereg_jax.graph.sparse import Pattern, SparseMatrix
from tests.graphs import assert_close, awkward_graph, dense_matrix

both_paths = pytest.mark.parametrize("path", [lambda g: g, G.prepare], ids=["plain", "prepared"])


@both_paths
@pytest.mark.parametrize(
  "kind",
  [
    ("symmetric", True, False),
    ("symmetric", False, True),
    ("mean", False, False),
    ("sum", True, True),
  ],
)
def test_aggregate_and_its_gradient_match_the_dense_product(path, kind):
  graph = awkward_graph(weighted=True)
  matrix, g = dense_matrix(graph, *kind), awkward_graph(1).nodes

  @jax.jit
  def both_ways(graph, x):
    out, pull_back = jax.vjp(lambda x: G.aggregate(graph, x, G.Propagation(*kind)), x)
    return out, pull_back(g)[0]

  assert_close(both_ways(path(graph), graph.nodes), (matrix @ graph.nodes, matrix.T @ g))


@both_paths
def test_edge_weight_gradients_match_finite_differences(path):
  graph, g = awkward_graph(weighted=True), awkward_graph(1).nodes
  ready, weights = path(graph), graph.edges.astype(float)
  loss = lambda w: jnp.sum(g * G.aggregate(ready._replace(edges=w), graph.nodes))
  exact = lambda w: np.sum(g * (dense_matrix(graph._replace(edges=w)) @ graph.nodes))
  expected = [(exact(weights + s) - exact(weights - s)) / 2e-6 for s in 1e-6 * np.eye(len(weights))]
  assert_close(jax.jit(jax.grad(loss))(graph.edges), expected)


@pytest.mark.parametrize("seed", range(4))
def test_any_sparse_matrix_multiplies_like_its_dense_form(seed):
  rng = np.random.default_rng(seed)
  shape, size = tuple(map(int, rng.integers(1, 40, 2))), rng.integers(1, 300)
  rows, columns = (rng.zipf(1.3, size) % n for n in shape)
  values, x = rng.normal(size=size), rng.normal(size=(shape[1], rng.integers(1, 20)))
  dense = np.zeros(shape)
  np.add.at(dense, (rows, columns), values)

  @jax.jit
  def there_and_back(pattern):
    matrix = SparseMatrix.of(pattern, jnp.asarray(values))
    return matrix.T @ (matrix @ jnp.asarray(x))

  assert_close(there_and_back(Pattern.laid_out(rows, columns, shape)), dense.T @ dense @ x, 1e-4)


@both_paths
def test_attention_weights_edges_and_survives_huge_scores(path):
  graph = awkward_graph(weighted=True)
  graph.edges[::3] = 0
  values = graph.nodes.reshape(24, 2, 6)
  sent, received = np.random.default_rng(0).integers(-99, 99, (2, 24, 2)).astype(np.float32)
  scores = received[:, None].astype(float) + sent
  shares = dense_matrix(graph, "sum")[..., None] * np.exp(np.maximum(scores, 0.25 * scores))
  expected = np.einsum("vuh,uhd->vhd", shares / shares.sum(axis=1, keepdims=True), values)
  attend = jax.jit(lambda graph: G.attend(graph, values, sent, received, negative_slope=0.25))
  assert_close(attend(path(graph)), expected)


@both_paths
@pytest.mark.parametrize("heads", [1, 3])
def test_attention_gradients_match_finite_differences(path, heads):
  graph, rng = awkward_graph(weighted=True), np.random.default_rng(0)
  values, g = rng.normal(size=(2, 24, heads, 2))
  inputs = [graph.edges.astype(float), *rng.normal(size=(2, 24, heads)), 0.25]
  ready = path(graph)

  def loss(weights, sent, received, slope):
    out = G.attend(ready._replace(edges=weights), values, sent, received, negative_slope=slope)
    return jnp.sum(g * out)

  def exact(weights, sent, received, slope):
    scores, matrix = received[:, None] + sent, dense_matrix(graph._replace(edges=weights), "sum")
    shares = matrix[..., None] * np.exp(np.maximum(scores, slope * scores))
    return np.einsum("vuh,uhd,vhd->", shares / shares.sum(axis=1, keepdims=True), values, g)

  for index, gradient in enumerate(jax.jit(jax.grad(loss, (0, 1, 2, 3)))(*inputs)):
    step = rng.normal(size=gradient.shape)
    ends = [
      exact(*(x + h * step if i == index else x for i, x in enumerate(inputs)))
      for h in (1e-6, -1e-6)
    ]
    assert_close(np.sum(gradient * step), (ends[0] - ends[1]) / 2e-6, 1e-4)


def test_propagate_converges_to_personalised_pagerank():
  graph = awkward_graph()
  expected = 0.3 * np.linalg.solve(np.eye(24) - 0.7 * dense_matrix(graph), graph.nodes)
  assert_close(G.propagate(G.prepare(graph), graph.nodes, steps=60, restart=0.3), expected)


@both_paths
def test_a_graph_without_edges_keeps_its_features(path):
  graph = awkward_graph()._replace(senders=np.zeros(0, int), receivers=np.zeros(0, int))
  assert_close(jax.jit(G.aggregate)(path(graph), graph.nodes), graph.nodes)


def test_nan_reaches_only_neighbours():
  graph = awkward_graph()
  x = graph.nodes.copy()
  x[0] = np.nan
  out = jax.jit(G.aggregate)(G.prepare(graph), x)
  np.testing.assert_array_equal(np.isnan(out[:, 0]), dense_matrix(graph)[:, 0] > 0)


@pytest.mark.parametrize("rate", [0.1, 0.5, 0.9])
def test_dropout_has_its_rate_and_no_visible_correlation(rate):
  draw = jax.jit(G.dropout)
  masks = np.stack([draw(jax.random.key(i), jnp.ones((500, 64)), rate) for i in range(20)])
  assert abs(np.mean(masks == 0) - rate) < 0.003 and abs(masks.mean() - 1) < 0.02
  z = (masks - masks.mean()) / masks.std()
  for axis in range(3):
    assert abs(np.mean(z * np.roll(z, 1, axis))) < 0.01
  # Whole rows and columns are as variable as sums of independent draws.
  assert abs(z.sum(axis=2).var() / 64 - 1) < 0.1 and abs(z.sum(axis=1).var() / 500 - 1) < 0.15


def test_sparse_dropout_uses_one_mask_in_both_directions():
  graph = G.prepare(awkward_graph(nodes=200, width=50, density=0.1))

  @jax.jit
  def both_ways(graph):
    x = G.node_features(graph).dropout(jax.random.key(0), 0.25)
    dropped, pull_back = jax.vjp(lambda kernel: x @ kernel, jnp.eye(50))
    return dropped, pull_back(graph.nodes)[0]

  dropped, gradient = map(np.asarray, both_ways(graph))
  nodes = np.asarray(graph.nodes)
  assert_close(dropped[dropped != 0], nodes[dropped != 0] / 0.75)
  assert abs(np.count_nonzero(dropped) / np.count_nonzero(nodes) - 0.75) < 0.05
  assert_close(gradient, dropped.T @ nodes)
