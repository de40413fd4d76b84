import functools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from nodereg_jax import losses
from tests.graphs import assert_close


def smooth_l1_formula(x, gamma):
  return np.where(np.abs(x) < gamma, x**2 / (2 * gamma), np.abs(x) - gamma / 2)


def nodereg_formula(z, y, gamma=0.1, mean=None):
  norms = np.linalg.norm(z, axis=1)
  return smooth_l1_formula(1 - norms / (mean or norms.mean()), gamma).mean()


def bound_formula(z, y, mean=None):
  norms = np.linalg.norm(z, axis=1)
  return norms.var() / (mean or norms.mean())


def center_formula(z, y, mean=None):
  return sum(((z[y == c] - z[y == c].mean(axis=0)) ** 2).sum() for c in set(y)) / 2


def contrastive_formula(z, y, mean=None):
  unit = z / np.linalg.norm(z, axis=1, keepdims=True)
  e = np.exp(unit @ unit.T / 0.1)
  negatives = (e * (y[:, None] != y)).sum(axis=1, keepdims=True)
  return -np.log(e / (e + negatives))[(y[:, None] == y) & ~np.eye(len(y), dtype=bool)].mean()


CASES = {
  "nodereg": (lambda z, y, **k: losses.nodereg_loss(z, **k), nodereg_formula),
  "bound": (lambda z, y, **k: losses.bound_loss(z, **k), bound_formula),
  "center": (losses.center_loss, center_formula),
  "contrastive": (losses.supervised_contrastive_loss, contrastive_formula),
}
every_loss = pytest.mark.parametrize("name", CASES)


@functools.cache
def value_and_grad(name):
  return jax.jit(jax.value_and_grad(lambda z, y, where: CASES[name][0](z, y, where=where)))


def sample(seed, rows=12):
  rng = np.random.default_rng(seed)
  return rng.normal(size=(rows, 4)), rng.choice([0, 3, 70], rows)


@every_loss
@pytest.mark.parametrize("rows", [12, 300])
def test_matches_the_float64_formula(name, rows):
  for seed in range(3):
    z, y = sample(seed, rows)
    assert_close(value_and_grad(name)(z, y, None)[0], CASES[name][1](z, y))


@every_loss
def test_gradient_matches_finite_differences_with_the_mean_norm_held_fixed(name):
  z, y = sample(0)
  formula = functools.partial(CASES[name][1], y=y, mean=np.linalg.norm(z, axis=1).mean())
  steps = 1e-6 * np.eye(z.size).reshape(-1, *z.shape)
  expected = np.reshape([(formula(z + s) - formula(z - s)) / 2e-6 for s in steps], z.shape)
  assert_close(value_and_grad(name)(z, y, None)[1], expected)


@every_loss
def test_masking_a_row_equals_deleting_it_even_if_it_is_nan(name):
  z, y = sample(1)
  where = np.arange(12) % 3 > 0
  value, gradient = value_and_grad(name)(np.where(where[:, None], z, np.nan), y, where)
  expected_value, expected_gradient = value_and_grad(name)(z[where], y[where], None)
  assert_close(value, expected_value)
  assert_close(gradient[where], expected_gradient)
  assert not gradient[~where].any()


@every_loss
def test_degenerate_inputs_have_finite_gradients(name):
  z, y = sample(2)
  everyone = np.ones(12, bool)
  for logits, labels in [(z * (y > 0)[:, None], y), (0 * z, y), (z, 0 * y), (z, np.arange(12))]:
    value, gradient = value_and_grad(name)(logits, labels, everyone)
    assert np.isfinite(value) and np.isfinite(gradient).all()
  value, gradient = value_and_grad(name)(z * np.nan, y, ~everyone)
  assert value == 0 and not gradient.any()


@every_loss
def test_bfloat16_accumulates_in_float32(name):
  z, y = sample(3, 300)
  half = jnp.asarray(z, jnp.bfloat16)
  value, gradient = value_and_grad(name)(half, y, None)
  assert_close(value, CASES[name][1](np.asarray(half, np.float64), y))
  assert gradient.dtype == jnp.bfloat16 and jnp.isfinite(gradient).all()


@every_loss
def test_vmap_equals_a_loop(name):
  z, y = map(np.stack, zip(sample(4), sample(5), strict=True))
  loss, formula = CASES[name]
  assert_close(jax.jit(jax.vmap(loss))(z, y), list(map(formula, z, y)))


@pytest.mark.parametrize("name", ["center", "contrastive"])
def test_negative_labels_are_unlabelled(name):
  z, y = sample(6)
  value, _ = value_and_grad(name)(z, np.where(y == 3, -1, y), None)
  assert_close(value, CASES[name][1](z[y != 3], y[y != 3]))


def test_gamma_can_be_traced():
  z, y = sample(0)
  gammas = np.array([1e-5, 0.1, 10.0])
  sweep = jax.jit(jax.vmap(lambda gamma: losses.nodereg_loss(z, gamma=gamma)))
  assert_close(sweep(gammas), [nodereg_formula(z, y, gamma) for gamma in gammas])


@pytest.mark.parametrize("gamma", [1e-5, 0.1, 2.0])
def test_smooth_l1_has_both_branches_slope_at_most_1_and_curvature_at_most_1_over_gamma(gamma):
  x = gamma * np.linspace(-3, 3, 601)
  slope = jax.grad(losses.smooth_l1)
  slopes, curvatures = (jax.vmap(f, (0, None))(x, gamma) for f in (slope, jax.grad(slope)))
  assert_close(losses.smooth_l1(x, gamma) / gamma, smooth_l1_formula(x, gamma) / gamma)
  assert_close(slopes, np.clip(x / gamma, -1, 1))
  assert_close(np.abs(curvatures).max() * gamma, 1)


def test_smooth_l1_at_gamma_zero_is_the_absolute_value():
  x = jnp.array([-2.0, 0.0, 1e30])
  assert_close(losses.smooth_l1(x, 0.0), np.abs(x))
  assert jnp.isfinite(jax.grad(lambda x: losses.smooth_l1(x, 0.0).sum())(x)).all()


def test_nodereg_ignores_scale_but_no_gradient_flows_through_the_mean():
  z, _ = sample(7)
  assert_close(losses.nodereg_loss(1000 * z), losses.nodereg_loss(z))
  # Through the mean, the derivative along the scale would be exactly zero.
  assert abs(jax.grad(lambda s: losses.nodereg_loss(s * z))(1.0)) > 0.01


def test_contrastive_memory_is_linear():
  def working_memory(rows):
    shapes = jax.ShapeDtypeStruct((rows, 8), "float32"), jax.ShapeDtypeStruct((rows,), "int32")
    compiled = value_and_grad("contrastive").lower(*shapes, None).compile()
    return compiled.memory_analysis().temp_size_in_bytes

  assert working_memory(1_000_000) < 150 * working_memory(10_000) < 2**34


def test_a_mask_of_the_wrong_shape_is_refused():
  with pytest.raises(AssertionError, match="one entry per node"):
    losses.nodereg_loss(np.ones((3, 2)), where=np.ones((3, 1), bool))


def test_importing_the_losses_is_light():
  code = "import sys, nodereg_jax.losses; print(*sys.modules)"
  loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
  assert "nodereg_jax.losses" in loaded
  assert not {"flax", "pandas", "sklearn"}.intersection(loaded)
