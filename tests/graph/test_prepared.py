import pickle

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import pytest

from nodereg_jax import graph as G
from nodereg_jax.errors import InputError
from nodereg_jax.graph.prepared import cache_of
from tests.graphs import assert_close, awkward_graph, dense_matrix


@jax.jit
def smoothed(graph):
  return G.aggregate_projected(graph, G.node_features(graph), jnp.eye(12), G.SYMMETRIC)


EDITS = {
  "nothing": lambda g: g._replace(globals=jnp.ones(1)),
  "nodes": lambda g: g._replace(nodes=g.nodes + 1),
  "more_nodes": lambda g: g._replace(nodes=jnp.tile(g.nodes, (2, 1))),
  "ends": lambda g: g._replace(senders=g.receivers, receivers=g.senders),
  "weights": lambda g: G.reweight_edges(g, jnp.arange(len(g.senders)) % 3),
  "batch": lambda g: jraph.batch([g, g]),
  "pad": lambda g: jraph.pad_with_graphs(g, 30, 200),
  "pickle": lambda g: pickle.loads(pickle.dumps(g)),
}


@pytest.mark.parametrize("density", [1.0, 0.1])
@pytest.mark.parametrize("edit", EDITS)
def test_no_edit_leaves_a_stale_layout(edit, density):
  graph = G.prepare(awkward_graph(weighted=True, density=density))
  edited = EDITS[edit](G.precompute(graph, G.SYMMETRIC, features=True))
  assert_close(smoothed(edited), dense_matrix(edited) @ np.asarray(edited.nodes))


@pytest.mark.parametrize("density", [1.0, 0.1])
def test_additions_stay_on_the_fast_path(density):
  @jax.jit
  def grow(graph):
    graph = G.add_nodes(graph, jnp.ones((2, 12)))
    graph = G.add_edges(graph, jnp.array([0, 24, 5, 7]), jnp.array([24, 1, 25, 7]), jnp.arange(4.0))
    return G.add_to_features(
      G.add_nodes(graph, jnp.ones((1, 12))), jnp.array([1, 24]), jnp.eye(2, 12)
    )

  plain = awkward_graph(density=density)
  grown, expected = grow(G.precompute(G.prepare(plain), G.SYMMETRIC, features=True)), grow(plain)
  assert cache_of(grown) is not None and grown.n_node.sum() == 27
  assert_close(smoothed(grown), dense_matrix(expected) @ np.asarray(expected.nodes))


@pytest.mark.parametrize(
  "change, message",
  [
    ({"senders": [0, 3]}, r"senders\[1\] is 3"),
    ({"receivers": [-1, 0]}, r"receivers\[0\] is -1"),
    ({"senders": [0.5, 1]}, "integers"),
    ({"receivers": [0]}, "2 senders but 1"),
    ({"weights": [1, -2]}, "Edge 1 has weight -2"),
    ({"weights": [1]}, "one weight for each"),
    ({"features": [[0], [np.inf], [0]]}, "node 1 is inf"),
    ({"features": [0, 1, 2]}, "shape"),
  ],
)
def test_bad_graphs_are_refused(change, message):
  with pytest.raises(InputError, match=message):
    G.build_graph(**{"features": np.ones((3, 1)), "senders": [0, 1], "receivers": [1, 2]} | change)


def test_features_from_before_an_edit_bring_no_old_product():
  graph = G.precompute(G.prepare(awkward_graph()), G.SYMMETRIC, features=True)

  @jax.jit
  def without_edges(graph):
    edited = G.reweight_edges(graph, 0.0)
    return G.aggregate_projected(edited, G.node_features(graph), jnp.eye(12), G.SYMMETRIC)

  assert_close(without_edges(graph), graph.nodes)
