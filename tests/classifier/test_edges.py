"""`fit` learns from the types of edges, and from summaries of what they carry."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected
from nodereg_jax.auto import costs
from nodereg_jax.auto.experts import LabelPropagation
from nodereg_jax.classifier import Fitting, fit, load, save
from nodereg_jax.data.dataset import Dataset, FeatureKind, binary_matrix
from nodereg_jax.errors import InputError

SIZE, LABELS = 240, 60
TRUTH = np.arange(SIZE) % 3
KNOWN = np.where(np.arange(SIZE) < LABELS, TRUTH, -1)


def typed_graph(width=0, directed=False):
  """`works_with` joins nodes of one class, and four times as many `emailed` edges are random."""
  rng = np.random.default_rng(0)
  senders = rng.integers(SIZE, size=3 * SIZE)
  ends = {
    "emailed": rng.integers(SIZE, size=(2, 12 * SIZE)),
    "works_with": (senders, (senders + 3 * rng.integers(SIZE, size=3 * SIZE)) % SIZE),
  }
  relations = {name: binary_matrix(*pair, (SIZE, SIZE)) for name, pair in ends.items()}
  if not directed:
    relations = {name: undirected(edges) for name, edges in relations.items()}
  features = rng.normal(size=(SIZE, width))
  return Dataset("typed", features, sum(relations.values()), KNOWN, relations=relations)


def accuracy(predictions):
  return np.mean(predictions.labels[LABELS:] == TRUTH[LABELS:])


@pytest.mark.parametrize(
  "dataset, settings",
  [
    (typed_graph(), {}),
    (typed_graph(width=40, directed=True), {}),
    (typed_graph(width=2), {"epochs": 5, "batch_size": 32}),
  ],
  ids=["featureless", "directed", "lean"],
)
def test_the_relation_that_tells_the_class_outweighs_the_other(dataset, settings, tmp_path):
  result = fit(dataset, config=Fitting(settings=settings))
  assert accuracy(result.predictions) > 0.9
  save(result.model, tmp_path)
  model = load(tmp_path)
  again = model.predict(dataset).probabilities
  np.testing.assert_allclose(again, result.predictions.probabilities, atol=1e-4)

  relations = dataset.relations | {"emailed": sp.csr_array((SIZE, SIZE), dtype=np.float32)}
  emptied = dataclasses.replace(dataset, relations=relations, adjacency=relations["works_with"])
  assert np.isfinite(model.predict(emptied).probabilities).all()
  with pytest.raises(InputError, match="types 'emailed', 'works_with'"):
    model.predict(dataclasses.replace(dataset, relations={}))


def test_the_labels_choose_direction_unless_the_user_has(tmp_path):
  """Each class sends to the next, so that without direction all neighbourhoods look alike."""
  rng = np.random.default_rng(0)
  senders, known = rng.integers(SIZE, size=6 * SIZE), np.where(np.arange(SIZE) < 120, TRUTH, -1)
  edges = np.stack([senders, (senders + 1 + 3 * rng.integers(SIZE, size=6 * SIZE)) % SIZE])
  chosen, forbidden = (fit(None, edges, known, directed=given) for given in (None, False))
  assert chosen.summary["directed"] and not forbidden.summary["directed"]
  save(chosen.model, tmp_path)
  assert accuracy(load(tmp_path).predict(None, edges)) > 0.95


def test_an_undirected_table_in_any_order_stays_undirected():
  edges = np.array(sp.triu(typed_graph().relations["works_with"]).nonzero())
  result = fit(None, edges, KNOWN)
  assert not result.summary["directed"]
  reversed_ends = result.model.predict(None, edges[::-1]).probabilities
  np.testing.assert_allclose(reversed_ends, result.predictions.probabilities, atol=1e-5)


def test_the_order_in_which_undirected_edges_are_listed_does_not_give_away_the_labels():
  """The edges are random, the nodes are sorted by class, and each edge starts at its lower end."""
  rng = np.random.default_rng(0)
  edges = np.sort(rng.integers(SIZE, size=(2, 6 * SIZE)), axis=0)
  known = np.where(rng.random(SIZE) < 0.4, np.arange(SIZE) // (SIZE // 2), -1)
  summary = fit(None, edges, known).summary
  assert not summary["directed"] and summary["held_out"]["scores"]["accuracy"] < 0.65


def test_self_loops_are_no_edges():
  x = np.eye(3)[TRUTH] + np.random.default_rng(0).normal(size=(SIZE, 3))
  result = fit(x, sp.eye_array(SIZE), KNOWN)
  again = result.model.predict(x, sp.eye_array(SIZE))
  np.testing.assert_allclose(again.probabilities, result.predictions.probabilities, atol=1e-5)
  assert not again.notes
  with pytest.raises(InputError, match="neither features nor edges"):
    fit(None, sp.eye_array(SIZE), KNOWN)


@pytest.mark.parametrize("within, between, meaning", [(20, 1, "given"), (1, 20, "inverted")])
def test_the_labels_choose_what_the_weights_mean(within, between, meaning, tmp_path):
  rng = np.random.default_rng(0)
  ends = rng.integers(SIZE, size=(2, 8 * SIZE))
  weights = np.where(TRUTH[ends[0]] == TRUTH[ends[1]], within, between) * rng.uniform(
    1, 2, 8 * SIZE
  )
  x, edges = np.eye(3)[TRUTH] + rng.normal(size=(SIZE, 3)), sp.coo_array((weights, ends))
  result = fit(x, edges, KNOWN)
  save(result.model, tmp_path)
  again = load(tmp_path).predict(x, edges)
  assert result.summary["weights"] == meaning and accuracy(again) > 0.9
  np.testing.assert_allclose(again.probabilities, result.predictions.probabilities, atol=1e-5)


def test_relations_cost_memory_and_time_by_their_own_edges():
  typed = costs.Size.of(typed_graph(), 3)
  plain = typed._replace(relations={})
  for estimate in (costs.host_bytes, costs.fixed_seconds):
    assert all(estimate(typed, lean) > estimate(plain, lean) for lean in (False, True))
  many, few = (LabelPropagation("", "", relation=name).cost(typed) for name in typed.relations)
  assert many > 1.5 * few


@pytest.mark.parametrize(
  "config",
  [
    Fitting(),
    Fitting(settings={"epochs": 30, "batch_size": 32}),
    Fitting(method="erm", settings={"backbone": "sage"}),
  ],
  ids=["portfolio", "lean", "named"],
)
def test_summaries_of_edges_tell_the_class(config):
  rng = np.random.default_rng(0)
  summaries = np.eye(3)[TRUTH] + rng.normal(size=(SIZE, 3)) / 8
  summaries[::11, 0] = np.nan
  dataset = Dataset(
    "rated",
    np.hstack([summaries, rng.normal(size=(SIZE, 1))]),
    typed_graph().relations["emailed"],
    KNOWN,
    feature_kinds=np.array([FeatureKind.EDGE_SUMMARY] * 3 + [FeatureKind.NUMBER]),
  )
  assert accuracy(fit(dataset, config=config).predictions) > 0.85
