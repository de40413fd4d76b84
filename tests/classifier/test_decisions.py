import numpy as np
import pandas as pd
import pytest
import scipy.special
import scipy.stats
from sklearn.metrics import precision_recall_curve

from nodereg_jax.classifier import fit, load, save
from nodereg_jax.classifier.held_out import HeldOutLabels
from nodereg_jax.classifier.ranking import ASSURANCE, Curve
from nodereg_jax.errors import InputError


def drawn(rng, size, shares):
  """Probabilities that are too sure, and classes."""
  logits = 2 * rng.normal(size=(size, len(shares))) + 1.5 * np.log(shares)
  classes = np.argmax(logits + rng.gumbel(size=logits.shape), axis=1)
  return scipy.special.softmax(1.5 * logits, axis=1), classes


def test_the_curve_is_scikit_learns_with_ties_and_weights():
  rng = np.random.default_rng(0)
  scores, weights = rng.random(200).round(1), rng.exponential(size=200)
  is_member = rng.random(200) < scores
  curve = Curve.of(scores, is_member, weights)
  precision, recall, thresholds = precision_recall_curve(is_member, scores, sample_weight=weights)
  np.testing.assert_allclose(curve[:3], [thresholds[::-1], precision[-2::-1], recall[-2::-1]])


def test_a_thresholds_interval_is_the_exact_binomial_one():
  is_member = np.arange(60) % 10 > 0
  at = Curve.of(np.ones(60), is_member, np.ones(60)).for_best_f1()
  assert at.precision_interval == pytest.approx(scipy.stats.binomtest(54, 60).proportion_ci(0.9))


@pytest.mark.parametrize(("name", "wanted"), [("precision", 0.7), ("recall", 0.8)])
def test_thresholds_keep_their_promise_as_often_as_they_say(name, wanted):
  rng, kept = np.random.default_rng(0), []
  probabilities, classes = drawn(rng, 50_000, [0.85, 0.15])
  for rows in rng.integers(50_000, size=(200, 600)):
    curve = Curve.of(probabilities[rows, 1], classes[rows] == 1, np.ones(600))
    if threshold := getattr(curve, f"for_{name}")(wanted):
      is_listed = probabilities[:, 1] >= threshold.probability
      kept.append(np.mean(classes[is_listed] if name == "precision" else is_listed[classes == 1]))
  assert len(kept) > 150 and np.mean(np.array(kept) >= wanted) >= ASSURANCE
  assert np.mean(kept) < wanted + 0.15


def test_sets_cover_each_class_that_has_the_labels_for_it():
  rng, covered = np.random.default_rng(0), []
  probabilities, classes = drawn(rng, 20_000, [0.6, 0.25, 0.14, 0.01])
  for rows in rng.integers(20_000, size=(60, 300)):
    held_out = HeldOutLabels(probabilities[rows], classes[rows], np.ones(300), np.zeros(300, bool))
    sets = probabilities >= held_out.set_thresholds(0.9)[0]
    covered.append(pd.Series(sets[np.arange(20_000), classes]).groupby(classes).mean())
    assert (
      held_out.set_thresholds(0.9)[1].tolist()
      == (np.bincount(classes[rows], None, 4) >= 9).tolist()
    )
  assert np.all(abs(np.mean(covered, axis=0)[:3] - 0.92) < 0.03)


@pytest.fixture(scope="module")
def rare():
  rng = np.random.default_rng(0)
  truth = rng.random(2500) < 0.12
  nodes = pd.DataFrame({"id": range(2500), "x": 3 * truth + rng.normal(size=2500)})
  nodes = nodes.assign(name=[f"Shop {i}" for i in nodes.id])
  nodes["label"] = np.where(nodes.id < 490, truth, None)
  return nodes, truth, fit(nodes, ignore=["name"], precision=0.7)


def test_a_shortlist_is_ranked_named_unlabelled_and_precise(rare):
  _, truth, result = rare
  listed = result.shortlist.nodes
  assert result.shortlist.positive is True and result.shortlist.promise == {"precision": 0.7}
  assert listed.probability.is_monotonic_decreasing and listed.id.min() >= 490
  assert listed.name.tolist() == [f"Shop {i}" for i in listed.id]
  assert truth[listed.id].mean() >= 0.7 and len(listed) > 150
  assert listed.expected_precision.iloc[-1] == pytest.approx(truth[listed.id].mean(), abs=0.1)


def test_a_saved_model_gives_the_same_shortlist_and_sets(rare, tmp_path):
  nodes, truth, result = rare
  save(result.model, tmp_path)
  again = load(tmp_path).predict(nodes)
  assert again.shortlist("true", precision=0.7).nodes.id.equals(result.shortlist.nodes.id)
  sets = again.to_frame(coverage=0.98).prediction_set
  assert set(sets) == {"False", "True", "False|True"}
  assert np.mean([str(true) in own for true, own in zip(truth, sets, strict=True)]) > 0.96


def test_nodes_unlike_the_labelled_ones_get_no_promise_but_sets_that_cover(rare):
  nodes, truth, result = rare
  blank = result.model.predict(nodes.assign(id=nodes.id + 2500, x=np.nan))
  shortlist = blank.shortlist(True, recall=0.8)
  assert not shortlist.promise and "unlike the labelled" in shortlist.notes[0]
  assert len(shortlist.nodes) > 1000 and shortlist.threshold.precision < 0.3
  assert blank.sets(0.9)[truth, 1].mean() > 0.85


def test_a_promise_that_the_labels_cannot_back_is_not_given(rare):
  shortlist = rare[2].predictions.shortlist(True, precision=0.999)
  assert not shortlist.promise and "No threshold assures a precision of 99.9%" in shortlist.notes[0]


@pytest.mark.parametrize(
  ("arguments", "message"),
  [
    ({"positive": "fraud"}, "no class 'fraud'"),
    ({"precision": 90}, "precision must be below 1"),
    ({"precision": 0.9, "recall": 0.9}, "give precision= or recall="),
  ],
)
def test_bad_decisions_are_refused_before_training(rare, arguments, message):
  with pytest.raises(InputError, match=message):
    fit(rare[0], **arguments, progress=pytest.fail)
