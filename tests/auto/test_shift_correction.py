import numpy as np
import pytest
import scipy.sparse as sp

from nodereg_jax.auto.shift import stability
from nodereg_jax.auto.shift.correction import analyze_shift
from nodereg_jax.data.dataset import FeatureKind

SIZE = 900
ENVIRONMENTS, CLASSES = np.arange(SIZE) // 300, np.arange(SIZE) % 2


def columns(seed=0):
  """Weak and steady; strong but offset; strong but turning round; noise."""
  signal, rng = 2.0 * CLASSES - 1, np.random.default_rng(seed)
  turning = np.array([2, 2, -2])[ENVIRONMENTS] * signal
  parts = [0.5 * signal, signal + np.array([0, 5, -4])[ENVIRONMENTS], turning, 0 * signal]
  return np.stack(parts, axis=1) + rng.normal(size=(SIZE, 4))


def choose(x, *, may_center=True, classes=CLASSES, environments=ENVIRONMENTS):
  kinds, no_edges = np.full(x.shape[1], FeatureKind.NUMBER), sp.csr_array((len(x), len(x)))
  return analyze_shift(x, kinds, no_edges, environments, classes, may_center=may_center)


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_the_shares_of_variance_are_those_of_least_squares(form):
  x = columns()

  def residual(*factors):
    design = np.hstack([np.eye(6)[factor] for factor in factors])
    return np.sum((x - design @ np.linalg.lstsq(design, x)[0]) ** 2, axis=0)

  total, within = residual(0 * CLASSES), residual(ENVIRONMENTS)
  additive, apart = residual(ENVIRONMENTS, CLASSES), residual(2 * ENVIRONMENTS + CLASSES)
  found = stability.measure(form(x), ENVIRONMENTS, CLASSES)
  movement = (total - within - 2 * within / (SIZE - 3)) / total
  instability = (additive - apart - 2 * apart / (SIZE - 6)) / (within - apart)
  np.testing.assert_allclose(found.movement, movement * [0, 1, 0, 0], atol=1e-9)
  np.testing.assert_allclose(found.instability, instability * [0, 0, 1, 0], atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_it_centres_what_moves_drops_what_turns_and_spares_a_steady_table(seed):
  x = columns(seed)
  x[::7, 1] = np.nan
  correction = choose(x).correction
  assert correction.kept.tolist() == [True, True, False, True] and correction.centered[1]
  blind = choose(x, may_center=False).correction
  assert blind.kept.tolist() == [True, False, False, True] and not blind.centered.any()
  assert choose(x[:, [0, 3]]).remedy == "keep every column"


def test_a_move_that_comes_from_the_classes_shares_is_left_alone():
  rng = np.random.default_rng(0)
  classes = (rng.random(SIZE) < np.array([0.1, 0.5, 0.9])[ENVIRONMENTS]).astype(int)
  finding = choose(2.0 * classes[:, None] + rng.normal(size=(SIZE, 2)), classes=classes)
  assert finding.stability.moved.all() and finding.remedy == "keep every column"


def test_a_known_environment_keeps_its_offset_and_a_new_one_brings_its_own():
  x = columns()
  correction = choose(x).correction
  centered = correction.transform(x, ENVIRONMENTS)
  assert centered[:, 1].reshape(3, 300).mean(axis=1).std() < 0.15
  alone = correction.transform(x[400:401], ENVIRONMENTS[400:401])
  np.testing.assert_allclose(alone, centered[400:401], atol=1e-5)
  far = correction.transform(sp.csr_array(x[:300] + [0, 3, 0, 0]), np.full(300, "new"))
  np.testing.assert_allclose(far.toarray(), centered[:300], atol=0.15)


def test_unlabelled_environments_that_are_tiny_or_of_one_class_keep_their_steady_columns():
  x, rng = columns()[:, :2], np.random.default_rng(1)
  x = np.vstack([x, rng.normal(size=(301, 2)) + [0.5, 1]])
  environments, classes = np.append(ENVIRONMENTS, [3] * 300 + [4]), np.append(CLASSES, [-1] * 301)
  correction = choose(x, classes=classes, environments=environments).correction
  assert correction.centered.tolist() == [False, True] and correction.names == ["0", "1", "2", "3"]
  np.testing.assert_allclose(correction.transform(x, environments)[-1], x[-1], atol=1e-6)


def test_nodes_without_an_environment_are_neither_measured_nor_centred():
  x = np.vstack([columns(), np.random.default_rng(1).normal(50, size=(200, 4))])
  environments, classes = np.append(ENVIRONMENTS, [""] * 200), np.append(CLASSES, [-1] * 200)
  finding = choose(x, classes=classes, environments=environments)
  np.testing.assert_allclose(finding.stability, choose(columns()).stability, atol=1e-6)
  correction = finding.correction
  assert correction.centered.any() and correction.names == ["0", "1", "2"]
  np.testing.assert_allclose(
    correction.transform(x, environments)[SIZE:], x[SIZE:, correction.kept], rtol=1e-6
  )
