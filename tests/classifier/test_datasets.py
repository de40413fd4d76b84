"""`fit` on a `Dataset`: its split, its ids and classes, and several kinds of node."""

import dataclasses

import numpy as np
import pytest
import scipy.sparse as sp

from nodereg_jax.adjacency import undirected
from nodereg_jax.auto.training_graph import describe_training_graph, find_training_nodes
from nodereg_jax.classifier import fit, load, save
from nodereg_jax.classifier.identities import class_array
from nodereg_jax.classifier.saving import to_bytes
from nodereg_jax.data import Split
from nodereg_jax.data.dataset import Dataset, binary_matrix
from nodereg_jax.errors import InputError
from nodereg_jax.report import fit_summary, page

SPLIT = Split(np.arange(30), np.arange(30, 45), np.arange(60, 120))


@pytest.fixture(scope="module")
def split_dataset(small_dataset):
  return dataclasses.replace(small_dataset, public_split=SPLIT, class_names=["a", 2, 2.5, "late"])


@pytest.fixture(scope="module")
def fitted(split_dataset):
  return fit(split_dataset)


def test_test_labels_are_scored_and_reported(fitted, split_dataset, capsys):
  summary, predicted = fitted.summary, fitted.predictions.chosen
  accuracy = np.mean((predicted == split_dataset.labels)[SPLIT.test])
  assert summary["test"].keys() == summary["held_out"].keys()
  assert summary["test"]["scores"]["accuracy"] == pytest.approx(accuracy)
  assert sum(summary["label_counts"]) == 45 and "45 labels are in no part" in summary["warnings"][0]
  assert not {int(node["id"]) for node in summary["label_next"]} & set(SPLIT.test)
  fit_summary.print_fit(summary)
  assert "On test labels" in capsys.readouterr().out
  assert "These 60 labels played no part" in page.report_html(summary)


def test_other_test_labels_change_no_bit_and_a_new_class_is_an_error(fitted, split_dataset):
  labels = split_dataset.labels.copy()
  labels[SPLIT.test] = 3
  other = fit(dataclasses.replace(split_dataset, labels=labels))
  assert to_bytes(other.model) == to_bytes(fitted.model) and other.suspects.equals(fitted.suspects)
  np.testing.assert_array_equal(other.predictions.probabilities, fitted.predictions.probabilities)
  assert other.summary["test"]["scores"]["accuracy"] == 0
  assert "'late'" in other.summary["warnings"][0]


def test_a_split_that_trains_on_one_class_is_refused(split_dataset):
  split = SPLIT._replace(train=np.arange(1), val=np.arange(0))
  with pytest.raises(InputError, match="at least two classes"):
    fit(dataclasses.replace(split_dataset, public_split=split))


def test_classes_keep_their_types_through_a_file(fitted, split_dataset, tmp_path):
  save(fitted.model, tmp_path)
  frame = load(tmp_path).predict(split_dataset).to_frame()
  for column in (frame.prediction, fitted.suspects.label):
    assert set(map(repr, column)) == {"'a'", "2", "2.5"}


@pytest.mark.parametrize(
  "classes", [[1, 2], [False, True], [0.5, 2.0], [1, 2.5], [True, 2], [-1, 2**63], [(1, 2), (3, 4)]]
)
def test_an_array_of_classes_changes_none(classes):
  assert repr(class_array(classes).tolist()) == repr(classes)


def papers_and_authors():
  """90 papers, then 30 authors with the ids of the first papers."""
  rng, truth = np.random.default_rng(0), np.arange(120) % 3
  papers = np.repeat(np.arange(90), 2)
  authors = 90 + 3 * rng.integers(10, size=180) + truth[papers]
  is_paper = np.arange(120) < 90
  return Dataset(
    "papers",
    np.where(is_paper, truth + rng.normal(size=120), np.nan)[:, None],
    undirected(binary_matrix(papers, authors, (120, 120))),
    np.where(np.arange(120) < 48, truth, -1),
    environments=np.where(is_paper, np.array(["early", "late"])[np.arange(120) % 2], ""),
    node_kinds=(~is_paper).astype(int),
    ids=np.fromiter([("no", i % 90) for i in range(120)], object),
    rows=np.arange(90)[::-1],
  )


def test_only_the_kind_with_labels_is_predicted_and_reported():
  dataset = papers_and_authors()
  result = fit(dataset)
  summary, frame = result.summary, result.predictions.to_frame()
  assert frame.id.tolist() == [("no", i) for i in range(89, -1, -1)]
  assert np.mean(frame.prediction == np.arange(90)[::-1] % 3) > 0.9
  assert isinstance(result.suspects.id[0], tuple) and summary["test"] is None
  assert sum(summary["predicted_counts"]) == len(summary["picture"]) == 90
  assert {node["id"] for node in summary["label_next"]} <= set(map(str, dataset.ids[48:90]))
  assert [own["name"] for own in summary["environments"]] == ["early", "late"]
  again = result.model.predict(dataset)
  np.testing.assert_allclose(again.probabilities, result.predictions.probabilities, atol=1e-5)


def test_ids_are_recalled_within_their_kind():
  dataset, order = papers_and_authors(), np.random.default_rng(0).permutation(120)
  shuffled = dataclasses.replace(
    dataset,
    adjacency=dataset.adjacency[order][:, order],
    node_kinds=dataset.node_kinds[order],
    ids=dataset.ids[order],
  )
  training = describe_training_graph(dataset, dataset.adjacency, np.zeros((120, 0)), order)
  assert order[find_training_nodes(training, shuffled)].tolist() == list(range(120))


@pytest.mark.parametrize("form", [np.asarray, lambda x: sp.csr_array(x.astype(float))])
def test_large_numbers_that_differ_little_stay_apart(form, tmp_path):
  rng = np.random.default_rng(0)
  steps = rng.integers(5, size=150)
  x = form(np.stack([4_000_000_000 + steps, rng.integers(9, size=150)], axis=1))
  edges, known = rng.integers(150, size=(300, 2)), np.where(np.arange(150) < 90, steps > 1, -1)
  save(fit(x, edges, known).model, tmp_path)
  model = load(tmp_path)
  assert (
    model.learned.origins[1] == 0 and np.mean(model.predict(x, edges).labels == (steps > 1)) > 0.95
  )
