import numpy as np
import pytest
import scipy.sparse as sp

from nodereg_jax.adjacency import diffused, normalized
from nodereg_jax.auto import Overrides
from nodereg_jax.auto.costs import Size
from nodereg_jax.auto.features import columns, structure
from nodereg_jax.auto.features import transforms as T
from nodereg_jax.auto.portfolio import portfolio
from nodereg_jax.data.dataset import Dataset, FeatureKind
from tests.auto.graphs import features_of
from tests.graphs import assert_close


def test_a_nodes_label_context_never_holds_its_own_label(small_dataset):
  graph, labels = features_of(small_dataset), small_dataset.labels
  (context,) = graph.inputs(["labels"], labels)
  for node in range(0, 150, 7):
    (without,) = graph.inputs(["labels"], np.where(np.arange(150) == node, -1, labels))
    assert_close(without[node], context[node], 1e-4)


def test_triangles_and_diffusion_match_dense_formulas():
  upper = np.triu(np.random.default_rng(0).random((40, 40)) < 0.2, 1)
  dense = (upper + upper.T).astype(np.float32)
  adjacency = sp.csr_array(dense)
  triangles = np.expm1(structure.roles(adjacency, adjacency, thorough=True)[:, 4])
  assert_close(triangles, np.diag(np.linalg.matrix_power(dense, 3)) / 2)
  matrix = normalized(adjacency)
  expected = 0.3 * np.linalg.solve(np.eye(40) - 0.7 * matrix.toarray(), dense)
  assert_close(diffused(matrix, dense, 60, 0.3), expected)


@pytest.mark.parametrize("sizes, heaviest", [((1, 30), 1), ((40,) * 4, 1), ((40,) * 3, 1e7)])
def test_positions_span_the_leading_singular_vectors(sizes, heaviest):
  """A star, whose matrix has rank 2, and communities."""
  groups, rng = np.repeat(range(len(sizes)), sizes), np.random.default_rng(0)
  odds = np.where(groups[:, None] == groups, *((0, 1) if sizes[0] == 1 else (0.5, 0.02)))
  upper = np.triu(rng.random(odds.shape) < odds, 1)
  dense = (upper + upper.T).astype(np.float64)
  dense[0, 1] = dense[1, 0] = heaviest
  scale = (dense.sum(axis=1) + dense.sum() / len(dense)) ** -0.5
  vectors, values, _ = np.linalg.svd(scale[:, None] * dense * scale)
  expected = vectors[:, :5] * (values[:5] - 0.9 * values[4])
  expected /= np.linalg.norm(expected, axis=1, keepdims=True)
  found = structure.positions(sp.csr_array(dense, dtype=np.float32), 5)
  assert_close(found @ found.T, expected @ expected.T, 0.02)


@pytest.mark.parametrize(
  "kind, options",
  [(T.RobustScaling, {}), (T.PCA, {"width": 2}), (T.BlockScaling, {}), (T.QuantileRamps, {})],
)
def test_predicting_applies_the_fitted_transforms_and_never_fits(kind, options):
  fitting, x = T.FittingTransforms(), np.random.default_rng(0).normal(size=(50, 4))
  fitted = fitting.apply(kind, "x", x, **options)
  assert_close(T.Transforms(fitting.statistics).apply(kind, "x", x[:5]), fitted[:5])
  with pytest.raises(KeyError):
    T.Transforms(fitting.statistics).apply(kind, "other", x, **options)


def typed_graph(adjacency, form=np.asarray, **widths):
  """Blocks of random columns of some kinds, in a shuffled order."""
  rng = np.random.default_rng(0)
  kinds = rng.permutation(np.repeat([FeatureKind[name] for name in widths], [*widths.values()]))
  x = rng.normal(size=(adjacency.shape[0], len(kinds)))
  x = np.where(np.isin(kinds, [FeatureKind.BAG, FeatureKind.CATEGORY]), x > 1, x)
  x[0] = np.nan
  labels = np.arange(len(x)) % 6
  return features_of(Dataset("typed", form(x), adjacency, labels, feature_kinds=kinds))


def all_blocks(graph):
  names = "own bins numbers neighbors neighbor_bins nearby similar propagated alone roles positions"
  names = graph.available(*names.split(), "summaries", "summary_bins")
  return {name: graph.block(name) for name in names}


def test_dense_and_sparse_features_of_every_kind_give_the_same_blocks(small_dataset):
  widths = dict.fromkeys(FeatureKind.__members__, 20)
  dense, sparse = (
    all_blocks(typed_graph(small_dataset.adjacency, form, **widths))
    for form in (np.asarray, sp.csr_array)
  )
  for name, block in dense.items():
    assert np.isfinite(block).all()
    assert_close(block @ block.T, sparse[name] @ sparse[name].T, 1e-2)


def test_many_categories_leave_a_number_its_bins_and_trees(small_dataset):
  graph = typed_graph(small_dataset.adjacency, NUMBER=1, CATEGORY=300)
  experts = portfolio(graph, Size.of(graph.dataset, 6), Overrides()).experts
  assert graph.available("bins") and "boosted_trees" in [expert.name for expert in experts]


def test_words_an_embedding_and_numbers_weigh_alike(small_dataset):
  own = typed_graph(small_dataset.adjacency, BAG=70, EMBEDDING=384, NUMBER=9).block("own")
  for part in np.split(own, [70, -18], axis=1):  # Each number has a flag for its missing value.
    assert np.square(part).sum(axis=1).mean() == pytest.approx(9, rel=0.01)


def test_summaries_of_edges_are_not_features_of_the_nodes(small_dataset):
  bare = all_blocks(typed_graph(small_dataset.adjacency, EDGE_SUMMARY=0))
  blocks = all_blocks(typed_graph(small_dataset.adjacency, EDGE_SUMMARY=40))
  assert blocks.keys() - bare.keys() == {"summaries", "summary_bins"}
  for name in ("roles", "positions"):
    np.testing.assert_array_equal(blocks[name], bare[name])


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_only_numbers_are_guessed_to_be_a_bag(form):
  x = (np.random.default_rng(0).random((50, 140)) < 0.2).astype(np.float32)
  kinds = np.tile([FeatureKind.NUMBER, FeatureKind.CATEGORY], 70)
  expected = [FeatureKind.BAG, FeatureKind.CATEGORY] * 70
  assert columns.resolve_kinds(form(x), kinds).tolist() == expected
  x[30:] = np.nan  # Nodes of another kind.
  assert columns.mark_partial_bags(form(x), kinds).tolist() == expected
