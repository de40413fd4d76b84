"""How well a labelled node's neighbourhood agrees with its label, as NC-GNN measures it.

Our copy of the paper lacks its equations, so every formula here is reconstructed from its prose.
`adjacency[u, v]` is the weight of the edge from u to v, as `graph.to_scipy` gives it.
"""

import functools
from typing import Any

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import scipy.sparse as sp
from jax.typing import ArrayLike

from nodereg_jax.adjacency import returning, row_mean, without_self_loops
from nodereg_jax.errors import InputError, check_name
from nodereg_jax.graph import dropout, matmul, uniform
from nodereg_jax.graph.build import checked_features, dense
from nodereg_jax.numerics import divide_or_zero, masked_mean
from nodereg_jax.training import Labels

CONTEXTS, FORMS = ("pagerank", "mean"), ("sigmoid", "softmax")
_STEPS, _RATE, _DECAY, _DROPOUT = 40, 0.05, 5e-4, 0.5
_MAX_FITTED_LABELS = 4096


def context_features(
  adjacency: sp.sparray,
  features: Any,
  nodes: np.ndarray,
  *,
  context: str = "pagerank",
  restart: float = 0.15,
) -> np.ndarray:
  """Weighted means of the features around some nodes, never counting a node's own.

  Args:
    adjacency: `[nodes, nodes]`. A node's neighbours are the senders of its incoming edges.
    features: `[nodes, width]`, an array or a SciPy matrix.
    nodes: Whose contexts to compute.
    context: `mean` over the neighbours, or personalised `pagerank` cut off after two steps.
    restart: PageRank's restart probability.

  Returns:
    `[len(nodes), width]`; zeros for a node without neighbours.
  """
  check_name("context", context, CONTEXTS)
  features = dense(features)
  if adjacency.shape != (len(features),) * 2:
    raise InputError(f"Got {len(features)} rows of features for an adjacency of {adjacency.shape}.")
  walk = row_mean(without_self_loops(sp.csr_array(adjacency.T, dtype=np.float32)))
  first = walk[nodes]
  if context == "mean":
    return first @ features
  # Two products with the features, because the two-step matrix squares a hub's degree.
  near, onward, back = np.unique(first.indices), 1 - restart, returning(walk)[nodes, None]
  first, second = first[:, near], walk[near]

  def walked(x: np.ndarray) -> np.ndarray:
    return first @ (x[near] + onward * (second @ x)) - onward * back * x[nodes]

  mass = walked(np.ones((len(features), 1), np.float32))
  return walked(features) / np.where(mass > 0, mass, 1)


def consistency_scores(probabilities: ArrayLike, labels: ArrayLike) -> jax.Array:
  """The top probability of each context, negated where its class is not the node's label.

  Args:
    probabilities: `[nodes, classes]`: a classifier's opinion of each node's context.
    labels: `[nodes]`.
  """
  probabilities, labels = jnp.asarray(probabilities), jnp.asarray(labels)
  chex.assert_shape(probabilities, (len(labels), None))
  return jnp.where(probabilities.argmax(axis=1) == labels, 1, -1) * probabilities.max(axis=1)


def training_weights(
  scores: ArrayLike,
  *,
  alpha: ArrayLike = 1.0,
  beta: ArrayLike = 0.1,
  form: str = "sigmoid",
  where: jax.Array | None = None,
) -> jax.Array:
  """f(α · score + β · sign(score)), rescaled to mean 1, so that α = β = 0 is plain training.

  Args:
    scores: `[nodes]`, from `consistency_scores`.
    alpha: The score's factor. May be traced.
    beta: The sign's factor. May be traced.
    form: f is the `sigmoid`, or the `softmax` over the nodes. The prose fits both.
    where: `[nodes]`. False entries get weight 0 and stay out of the mean.
  """
  check_name("form", form, FORMS)
  z = alpha * jnp.asarray(scores) + beta * jnp.sign(scores)
  weights = jax.nn.softmax(jax.nn.log_sigmoid(z) if form == "sigmoid" else z, where=where)
  return divide_or_zero(weights, masked_mean(weights, where))


def neighbor_consistency(
  adjacency: sp.sparray,
  features: Any,
  labels: Labels,
  num_classes: int,
  *,
  context: str = "pagerank",
  restart: float = 0.15,
  hidden: int = 16,
  seed: int = 0,
) -> np.ndarray:
  """Each label's score, from an MLP fitted to the labelled nodes' own features.

  A node without neighbours scores 0, and so does padding.
  """
  adjacency, features = sp.csr_array(adjacency), checked_features(dense(features))
  labels.check("training", len(features), num_classes)
  contexts = context_features(adjacency, features, labels.nodes, context=context, restart=restart)
  drawn = np.random.default_rng(seed).permutation(len(labels.nodes))
  fitted = jax.tree.map(lambda x: x[np.sort(drawn[:_MAX_FITTED_LABELS])], labels)
  scores = _scores(
    np.uint32(seed), features[fitted.nodes], fitted, contexts, labels.classes, num_classes, hidden
  )
  has_neighbors = np.asarray(adjacency.sum(axis=0) > adjacency.diagonal())[labels.nodes]
  return np.where(has_neighbors & labels.mask, scores, 0)


@functools.partial(jax.jit, static_argnums=(5, 6))
def _scores(
  seed: jax.Array,
  x: jax.Array,
  labels: Labels,
  contexts: jax.Array,
  classes: jax.Array,
  num_classes: int,
  hidden: int,
) -> jax.Array:
  """Trains a few steps outside the main loop, whose compilation would cost more than the run."""
  key = lambda index: jax.random.wrap_key_data(jnp.stack([seed, jnp.uint32(index)]))
  # Centred rows of one length, so that the same few steps suit counts, shares and embeddings.
  center = labels.mask @ x / jnp.sum(labels.mask)
  x, contexts = x - center, contexts - center
  scale = divide_or_zero(1, jnp.sqrt(masked_mean(jnp.sum(x * x, axis=1), labels.mask)))
  shapes = (x.shape[1], hidden), (hidden, num_classes)
  kernels = [(2 * uniform(key(i), s) - 1) * (6 / sum(s)) ** 0.5 for i, s in enumerate(shapes)]
  params = [*kernels, jnp.zeros(hidden), jnp.zeros(num_classes)]
  optimizer = optax.chain(optax.add_decayed_weights(_DECAY), optax.adam(_RATE))
  # Without Balanced Softmax, every label of a rare class would look inconsistent.
  log_counts = jnp.log(jnp.maximum(labels.counts(num_classes), 1))
  targets = jax.nn.one_hot(labels.classes, num_classes)
  first = lambda params, x: jax.nn.relu(matmul(x, scale * params[0]) + params[2])
  second = lambda params, hidden: hidden @ params[1] + params[3]

  def loss(params: list[jax.Array], step: jax.Array) -> jax.Array:
    logits = second(params, dropout(key(step + 2), first(params, x), _DROPOUT)) + log_counts
    return masked_mean(optax.softmax_cross_entropy(logits, targets), labels.mask)

  def update(step: jax.Array, carry: tuple[Any, Any]) -> tuple[Any, Any]:
    params, state = carry
    updates, state = optimizer.update(jax.grad(loss)(params, step), state, params)
    return optax.apply_updates(params, updates), state

  params, _ = jax.lax.fori_loop(0, _STEPS, update, (params, optimizer.init(params)))
  return consistency_scores(jax.nn.softmax(second(params, first(params, contexts))), classes)
