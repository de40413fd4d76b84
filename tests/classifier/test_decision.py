import numpy as np
import pytest
import scipy.special
from nodereg_jax.methods.auto import Blend, fit_blend, to_evidence

from nodereg_jax.classifier import decision, scores


def gaussian_classes(rng, counts):
  """Classes, and their exact logits under equal priors."""
  classes = np.repeat(np.arange(len(counts)), counts)
  return classes, 2 * (
    2 * np.eye(len(counts))[classes] + rng.normal(size=(len(classes), len(counts)))
  )


def test_the_blend_finds_the_informed_expert_and_its_temperature():
  rng = np.random.default_rng(0)
  classes, logits = gaussian_classes(rng, [1500, 500, 200])
  evidence = to_evidence(np.stack([rng.normal(size=logits.shape), logits / 2]))
  blend = fit_blend(evidence, classes, np.array([0.9, 0.1]), np.array([True, True]))
  np.testing.assert_allclose(blend.weights, [0, 2], atol=0.2)
  assert np.abs(blend.offsets).max() < 0.25
  assert fit_blend(evidence, classes, np.array([0.9, 0.1]), np.array([True, False])).weights[1] == 0


@pytest.mark.parametrize("counts, is_random", [([160, 30, 10], True), ([60, 60, 60], False)])
def test_class_shares_are_found_whether_or_not_the_labels_reflect_them(counts, is_random):
  rng = np.random.default_rng(0)
  (_, held_out), (_, unlabelled) = (gaussian_classes(rng, c) for c in (counts, [4000, 750, 250]))
  shares, judged = decision.class_shares(held_out, 1, unlabelled, np.array(counts))
  assert judged == is_random
  np.testing.assert_allclose(shares, [0.8, 0.15, 0.05], atol=0.03)


def test_calibration_cures_overconfidence():
  rng = np.random.default_rng(0)
  (classes, logits), (fresh, fresh_logits) = (gaussian_classes(rng, [700] * 3) for _ in range(2))
  blend = decision.calibrate(
    Blend(np.array([4.0]), np.zeros(3)), logits[None], classes, np.ones(3) / 3, 1
  )
  p = scipy.special.softmax(blend(fresh_logits[None]), axis=1)
  assert abs(p.max(axis=1).mean() - np.mean(p.argmax(axis=1) == fresh)) < 0.02


def test_two_hits_out_of_two_are_not_certainty():
  classes = np.repeat([0, 1], [200, 2])
  low, high = scores.assess(np.eye(2)[classes], classes, 1)["intervals"]["recall"]
  assert low[0] > 0.97 and low[1] < 0.5 and high == [1, 1]
