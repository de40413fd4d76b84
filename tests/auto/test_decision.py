import numpy as np
import pytest
import scipy.special
from sklearn.metrics import balanced_accuracy_score, f1_score

from nodereg_jax.auto.blend import fit_blend, floored_log_probs
from nodereg_jax.auto.calibration import calibrate, estimate_shares
from nodereg_jax.auto.decision import fit_decision
from nodereg_jax.classifier import fit, scores


def gaussian_classes(rng, counts, distance=2):
  """Classes, and their exact logits under equal priors."""
  classes = np.repeat(np.arange(len(counts)), counts)
  x = distance * np.eye(len(counts))[classes] + rng.normal(size=(len(classes), len(counts)))
  return classes, distance * x


def test_the_blend_finds_the_informed_expert_and_its_temperature():
  rng = np.random.default_rng(0)
  classes, logits = gaussian_classes(rng, [6000, 2000, 800])
  log_probs = floored_log_probs(np.stack([rng.normal(size=logits.shape), logits / 2]))
  priors = np.array([0.9, 0.1])
  blend, _ = fit_blend(log_probs, classes, priors, np.array([True, True]))
  np.testing.assert_allclose(blend.weights, [0, 2], atol=0.25)
  assert np.abs(blend.offsets).max() < 0.25
  assert fit_blend(log_probs, classes, priors, np.array([True, False]))[0].weights[1] == 0


@pytest.mark.parametrize(
  "counts, is_random", [([160, 30, 10], True), ([70, 60, 50], False), ([5, 5, 5], False)]
)
def test_class_shares_are_found_whether_or_not_the_labels_reflect_them(counts, is_random):
  rng = np.random.default_rng(0)
  (_, held_out), (_, unlabelled) = (gaussian_classes(rng, c) for c in (counts, [4000, 750, 250]))
  shares, judged = estimate_shares(np.array(counts), held_out, unlabelled)
  assert judged == is_random
  np.testing.assert_allclose(shares, [0.8, 0.15, 0.05], atol=0.04)


def test_two_unlabelled_nodes_do_not_overrule_equal_label_counts():
  rng = np.random.default_rng(0)
  (_, held_out), (_, unlabelled) = (gaussian_classes(rng, c, 4) for c in ([60] * 3, [2, 0, 0]))
  shares, _ = estimate_shares(np.array([60] * 3), held_out, unlabelled)
  np.testing.assert_allclose(shares, 1 / 3, atol=0.02)


def test_a_random_sample_is_nearly_always_taken_for_one():
  rng, shares = np.random.default_rng(0), [0.7, 0.2, 0.1]
  _, unlabelled = gaussian_classes(rng, rng.multinomial(2000, shares), 1)
  samples = rng.multinomial(100, shares, 200)
  judged = [
    estimate_shares(c, gaussian_classes(rng, c, 1)[1], unlabelled).is_random for c in samples
  ]
  assert np.mean(judged) >= 0.98


def test_calibration_cures_overconfidence_under_the_true_shares():
  rng, shares = np.random.default_rng(0), np.array([0.8, 0.15, 0.05])
  classes, logits = gaussian_classes(rng, [700] * 3)
  fresh, fresh_logits = gaussian_classes(rng, (8000 * shares).astype(int))
  p = calibrate(4 * logits, classes, shares)(4 * fresh_logits)
  assert abs(p.max(axis=1).mean() - np.mean(p.argmax(axis=1) == fresh)) < 0.02
  np.testing.assert_allclose(p.mean(axis=0), shares, atol=0.02)


def calibrated(counts, distance):
  classes, logits = gaussian_classes(np.random.default_rng(0), counts, distance)
  return classes, scipy.special.softmax(logits + np.log(counts), axis=1)


@pytest.mark.parametrize(
  "score, measure",
  [
    ("macro_f1", lambda *pair: f1_score(*pair, average="macro")),
    ("balanced_accuracy", balanced_accuracy_score),
  ],
)
def test_the_decision_matches_the_best_threshold_in_hindsight(score, measure):
  classes, p = calibrated([9000, 1000], 1.3)
  best = max(measure(classes, p[:, 1] > threshold) for threshold in np.linspace(0.05, 0.6, 12))
  found = measure(classes, fit_decision(p, score, shares_are_known=True)(p))
  assert found > best - 0.005 and found > measure(classes, p.argmax(axis=1)) + 0.01


def test_macro_f1_is_not_bought_with_an_accuracy_below_the_majoritys():
  classes, p = calibrated([7800, 2200], 0.3)
  predicted = fit_decision(p, "macro_f1", shares_are_known=True)(p)
  assert predicted.any() and np.mean(predicted == classes) > 0.78 - 0.02


def test_a_class_with_one_label_gets_no_boost():
  rng, truth = np.random.default_rng(0), np.arange(600) % 3
  known = np.where((np.arange(600) < 15) & ((truth < 2) | (np.arange(600) < 3)), truth, -1)
  predictions = fit(3 * np.eye(3)[truth] + rng.normal(size=(600, 3)), None, known).predictions
  np.testing.assert_allclose(np.bincount(predictions.labels) / 600, 1 / 3, atol=0.08)


def test_two_hits_out_of_two_are_not_certainty():
  classes = np.repeat([0, 1], [200, 2])
  low, high = scores.assess(np.eye(2)[classes], classes, classes)["intervals"]["recall"]
  assert low[0] > 0.97 and low[1] < 0.5 and high == [1, 1]
