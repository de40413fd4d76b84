"""DR-GCN (Shi et al., 2020): a conditional GAN on the predictions, and distribution alignment.

The authors' code applies softmax twice, gives real and generated samples different
discriminators, and aligns with a standard normal. This follows the paper on all three.

Their settings (width 10, rate 0.002, alignment 0.7, first-layer decay 0.015) learn nothing from
features that sum to one, so the classifier keeps the protocol's, and the alignment's share was
chosen on Cora's validation set.
"""

from collections.abc import Sequence

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax

from nodereg_jax.methods.common import (
  OWNS_LABELS,
  hyperparameter,
  labelled_mask,
  task_logits,
  unlabelled_mask,
)
from nodereg_jax.methods.imbalance.neighborhoods import Neighborhoods
from nodereg_jax.numerics import divide_or_zero, row_norms
from nodereg_jax.training import Batch, Forward, Method, Named, Pass, Settings, Step, Task, Update

_NOISE_WIDTH = 20
_GAN_WIDTH = 100


class _Conditional(nn.Module):
  """One hidden layer on a sample and its one-hot class."""

  width: int

  @nn.compact
  def __call__(self, x: jax.Array, one_hot: jax.Array) -> jax.Array:
    init = nn.initializers.glorot_uniform()
    hidden = nn.relu(nn.Dense(_GAN_WIDTH, kernel_init=init)(jnp.hstack([x, one_hot])))
    return nn.Dense(self.width, kernel_init=init)(hidden)


class DRGCN(Method):
  """Three Adam steps an epoch: the classifier, the discriminator with it, then the generator."""

  roles = frozenset({OWNS_LABELS})

  alignment: float = hyperparameter(0.01, "Alignment's share of the loss.", at_least=0, at_most=1)
  first_layer_decay: float = hyperparameter(0.0, "On its squared weights.", at_least=0)
  gan_rate: float = hyperparameter(0.002, "Adam's rate in the two GAN steps.", above=0)

  def init_state(self, task: Task) -> Named:
    return {"real_neighborhoods": Neighborhoods.of(task.graph)}

  def init_params(self, key: jax.Array, task: Task, settings: Settings) -> Named:
    first, second = jax.random.split(key)
    sample, noise = jnp.zeros((1, task.num_classes)), jnp.zeros((1, _NOISE_WIDTH))
    return {
      "discriminator": _Conditional(1).init(first, sample, sample),
      "generator": _Conditional(task.num_classes).init(second, noise, sample),
    }

  def loss(self, forward: Forward, batch: Batch, step: Step) -> Pass:
    result, task = forward(batch), step.task
    probabilities = nn.softmax(task_logits(result, step))
    first_layer = step.params["model"].get("layer_0", {})
    squares = sum(jnp.sum(w**2) for name, w in first_layer.items() if "kernel" in name)
    supervised = result.loss + self.first_layer_decay * squares
    divergence = gaussian_divergence(probabilities, labelled_mask(task), unlabelled_mask(task))
    return result.replace(loss=(1 - self.alignment) * supervised + self.alignment * divergence)

  def updates(self) -> Sequence[Update]:
    return [
      Update(_discriminator_loss, ("discriminator", "model"), optax.adam(self.gan_rate)),
      Update(_generator_loss, ("generator",), optax.adam(self.gan_rate)),
    ]


def gaussian_divergence(x: jax.Array, first: jax.Array, second: jax.Array) -> jax.Array:
  """KL(first ‖ second) between diagonal Gaussians fitted to two masked sets of rows."""

  def fit(mask: jax.Array) -> tuple[jax.Array, jax.Array]:
    weights = divide_or_zero(mask, mask.sum())
    mean = weights @ x
    # Predictions start out all alike, where the divergence has no bound.
    return mean, weights @ (x - mean) ** 2 + 1e-4

  (mean_1, variance_1), (mean_2, variance_2) = fit(first), fit(second)
  ratio = variance_1 / variance_2
  return 0.5 * jnp.sum(ratio - jnp.log(ratio) - 1 + (mean_1 - mean_2) ** 2 / variance_2)


def _discriminator_loss(forward: Forward, batch: Batch, step: Step) -> jax.Array:
  positions, one_hot, fake = _sample(step)
  real = nn.softmax(forward(batch).output.logits[step.task.train.nodes[positions]])
  return _misjudgement(step, real, one_hot, 1.0) + _misjudgement(step, fake, one_hot, 0.0)


def _generator_loss(forward: Forward, batch: Batch, step: Step) -> jax.Array:
  positions, one_hot, fake = _sample(step)
  probabilities = nn.softmax(task_logits(forward(batch), step))
  nodes = step.task.train.nodes[positions]
  neighbors = step.state["real_neighborhoods"].lists(jax.random.fold_in(step.key, 1), nodes)
  is_neighbor = neighbors < len(probabilities)
  distances = is_neighbor * row_norms(fake[:, None] - probabilities[neighbors])
  closeness = divide_or_zero(distances.sum(axis=1), is_neighbor.sum(axis=1)).mean()
  return _misjudgement(step, fake, one_hot, 1.0) + closeness


def _sample(step: Step) -> tuple[jax.Array, jax.Array, jax.Array]:
  """A class-balanced half of the training labels, their classes, and a generated twin of each."""
  labels, classes = step.task.train, step.task.num_classes
  label_key, noise_key = jax.random.split(step.key)
  size = max(len(labels.nodes) // 2, 1)
  weights = divide_or_zero(labels.mask, labels.counts(classes)[labels.classes])
  positions = jax.random.choice(label_key, len(weights), (size,), p=weights / weights.sum())
  one_hot = nn.one_hot(labels.classes[positions], classes)
  noise = jax.random.uniform(noise_key, (size, _NOISE_WIDTH), minval=-1)
  raw = jnp.asarray(_Conditional(classes).apply(step.params["generator"], noise, one_hot))
  return positions, one_hot, nn.softmax(nn.tanh(raw))


def _misjudgement(step: Step, samples: jax.Array, one_hot: jax.Array, target: float) -> jax.Array:
  logits = jnp.asarray(_Conditional(1).apply(step.params["discriminator"], samples, one_hot))
  return optax.sigmoid_binary_cross_entropy(logits, target).mean()
