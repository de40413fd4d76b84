import numpy as np
import pytest
import scipy.sparse as sp
import scipy.special
from nodereg_jax.methods.auto import columns, structure, trees
from sklearn.ensemble import HistGradientBoostingClassifier

from nodereg_jax.adjacency import diffused, normalized
from nodereg_jax.config import Fitting
from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.methods import auto
from nodereg_jax.scenarios import Experiment, run_experiment
from nodereg_jax.training import Callbacks
from tests.graphs import assert_close


@pytest.fixture(scope="module")
def views(small_dataset):
  data = small_dataset
  return auto.make_views(data.features, data.column_kinds, data.adjacency, auto.Basis())


def test_a_nodes_label_context_never_holds_its_own_label(views, small_dataset):
  one_hot = np.eye(3, dtype=np.float32)[small_dataset.labels]
  context = views.matrix(["labels"], one_hot)
  for node in range(0, 150, 7):
    without = views.matrix(["labels"], one_hot * (np.arange(150) != node)[:, None])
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


@pytest.mark.parametrize("num_classes, bins", [(2, 255), (4, 255), (2, 13)])
def test_stored_trees_predict_what_scikit_learn_does(num_classes, bins):
  x, y = np.random.default_rng(0).normal(size=(400, 5)), np.arange(200) % num_classes
  x = x.astype(np.float32)  # As all blocks are. A bin's edge may be one of the values.
  x[:200, 0] += y
  options = {"max_iter": 10, "min_samples_leaf": 3, "max_bins": bins}
  expected = HistGradientBoostingClassifier(**options).fit(x[:200], y).predict_proba(x)
  logits = trees.apply_trees(trees.fit_trees(x[:200], y, 0, **options), x)
  assert_close(scipy.special.softmax(logits, axis=1), expected)


def test_a_threshold_between_two_float32s_parts_them():
  low = np.nextafter(np.float32(1), 2, dtype=np.float32)  # Their midpoint rounds to the higher.
  y = np.arange(40) % 2
  x = np.array([low, np.nextafter(low, 2, dtype=np.float32)])[y, None]
  logits = trees.apply_trees(trees.fit_trees(x, y, 0, max_iter=10, min_samples_leaf=3), x)
  assert logits.argmax(axis=1).tolist() == y.tolist()


def test_a_fitted_basis_does_not_refit():
  basis, x = auto.Basis(), np.random.default_rng(0).normal(size=(50, 4))
  transform = lambda x: basis.scaled("s", basis.projected("p", basis.standardized("z", x), 2))
  assert_close(transform(x)[:5], transform(x[:5]))


@pytest.mark.parametrize(
  "config, searched",
  [
    ({}, {0.0, 1.0}),
    ({"regularizer_weight": 0.5}, {0.5}),
    ({"regularizer": "nodereg"}, {1.0}),
    ({"regularizer": "none"}, {None}),
  ],
)
def test_it_searches_only_what_is_left_unset(views, config, searched):
  choices = auto.Choices.of(Fitting(settings={"hidden": 5}, **config))
  experts = [expert.resolved() for expert in auto.portfolio(views, np.array([8, 8, 2]), choices)]
  assert {e.options.get("nodereg.weight") for e in experts if e.kind == "graph"} == searched
  assert {e.settings["hidden"] for e in experts if e.is_network} == {5}


def test_auto_is_the_default_and_far_ahead_of_plain_training():
  quick = {"runs": 1, "settings": {"epochs": 60}}
  default, plain = (run_experiment(Experiment(**quick, **c)) for c in ({}, {"method": "erm"}))
  assert default["config"]["method"] == "auto" and sum(default["runs"][0]["blend"].values()) > 0
  score = lambda results: results["summary"]["test"]["macro_f1"]["mean"]
  assert score(default) > score(plain) + 0.15


def test_an_expert_predicts_with_the_class_counts_that_it_was_trained_on(small_dataset, task):
  data, known = small_dataset, np.full(150, -1)
  known[task.train.nodes] = task.train.classes
  basis = auto.Basis({"lean": np.array(True)})
  views = auto.make_views(data.features, data.column_kinds, data.adjacency, basis)
  plain, corrected = (
    auto.single_expert(views, name, auto.Choices({"epochs": 3, "backbone": "mlp"}))
    for name in ("erm", "pc_softmax")
  )
  (variables,) = auto.train_experts(views, 3, [auto.Job(corrected, known, 0)], Callbacks())
  a, b = (auto.apply_expert(views, e, variables, 0 * known - 1, 3)[0] for e in (plain, corrected))
  assert_close(a - b, np.tile(np.log([8, 8, 2]), (150, 1)))


def typed_views(adjacency, form=np.asarray, **widths):
  """Views of random columns of some kinds, in a shuffled order."""
  rng = np.random.default_rng(0)
  kinds = rng.permutation(np.repeat([FeatureKind[name] for name in widths], [*widths.values()]))
  x = rng.normal(size=(adjacency.shape[0], len(kinds)))
  x = np.where(np.isin(kinds, [FeatureKind.BAG, FeatureKind.CATEGORY]), x > 1, x)
  x[0] = np.nan
  return auto.make_views(form(x), kinds, adjacency, auto.Basis())


def test_dense_and_sparse_features_of_every_kind_give_the_same_blocks(small_dataset):
  widths = dict.fromkeys(FeatureKind.__members__, 20)
  dense, sparse = (
    typed_views(small_dataset.adjacency, form, **widths) for form in (np.asarray, sp.csr_array)
  )
  for name, block in dense.blocks.items():
    assert np.isfinite(block).all()
    assert_close(block @ block.T, sparse.blocks[name] @ sparse.blocks[name].T, 1e-2)


def test_many_categories_leave_a_number_its_bins_and_trees(small_dataset):
  views = typed_views(small_dataset.adjacency, NUMBER=1, CATEGORY=300)
  experts = auto.portfolio(views, np.full(6, 25), auto.Choices())
  assert "bins" in views.blocks and "boosted_trees" in [expert.name for expert in experts]


def test_words_an_embedding_and_numbers_weigh_alike(small_dataset):
  own = typed_views(small_dataset.adjacency, BAG=70, EMBEDDING=384, NUMBER=9).blocks["own"]
  for part in np.split(own, [70, -18], axis=1):  # Each number has a flag for its missing value.
    assert np.square(part).sum(axis=1).mean() == pytest.approx(9, rel=0.01)


def test_summaries_of_edges_are_not_features_of_the_nodes(small_dataset):
  bare = typed_views(small_dataset.adjacency, EDGE_SUMMARY=0).blocks
  blocks = typed_views(small_dataset.adjacency, EDGE_SUMMARY=40).blocks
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
