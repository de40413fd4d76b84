"""Linear experts that also learn from their own predictions on the unlabelled nodes.

They need no compilation, and train on all sets of labels at once. Logits are laid out as
`[label sets, classes, nodes]`, which keeps NumPy's inner loops long.
"""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nodereg_jax.auto import costs
from nodereg_jax.auto.experts.base import Expert, Output, Parameters
from nodereg_jax.auto.features.edges import ALL, Nodes
from nodereg_jax.auto.features.graph import EDGE_FREE_BLOCKS, SMOOTHED_BLOCKS, GraphFeatures
from nodereg_jax.auto.holdout import labelled_sample
from nodereg_jax.training import Callbacks

_POOL_NODES, _MAX_LABELS, _POOL_LOGITS = 5000, 8000, 250_000
_EMBEDDED_COMPONENTS = 32
_MEAN_MARGIN = 2.5  # Between a self-trained expert's two highest logits.


class _Problem(NamedTuple):
  """The inputs' principal components, scaled to a total variance of 1.

  Attributes:
    variances: `[components]`.
    pool: `[pool nodes, components]`: a sample of the nodes, whose labels are not read.
    smoothed_pool: The same, mixed with their neighbourhoods. Predictions are made from these.
    labelled: `[labelled nodes, components]`.
    targets: `[label sets, classes, labelled nodes]`: one-hot, or zeros where a label is held out.
  """

  variances: np.ndarray
  pool: np.ndarray
  smoothed_pool: np.ndarray
  labelled: np.ndarray
  targets: np.ndarray


@dataclasses.dataclass(frozen=True)
class _Linear(Expert):
  """What the linear experts share.

  Attributes:
    smoothing: The share of a node's logits that comes from two steps of a random walk.
    rounds: Of self-training. With 0, it learns from the labels alone.
  """

  smoothing: float = 0.0
  rounds: int = 0

  has_embeddings = True

  def solve(self, problem: _Problem) -> tuple[np.ndarray, np.ndarray]:
    """Weights `[label sets, classes, components]`, and biases `[label sets, classes, 1]`."""
    raise NotImplementedError

  def fit(
    self, graph: GraphFeatures, label_sets: Sequence[np.ndarray], seed: int, callbacks: Callbacks
  ) -> list[Parameters]:
    groups = [[labels] for labels in label_sets] if self.reads_labels else [label_sets]
    return [parameters for group in groups for parameters in self._fit_together(graph, group, seed)]

  def predict(
    self,
    graph: GraphFeatures,
    parameters: Parameters,
    labels: np.ndarray,
    nodes: Nodes = ALL,
    embed: bool = False,
  ) -> Output:
    inputs = self.inputs(graph, labels, ALL if self.smoothing else nodes)
    logits = _projected(inputs, parameters["kernel"]) + parameters["bias"]
    components = _projected(inputs, parameters["components"]) if embed else logits[:, :0]
    if self.smoothing:
      around = graph.edges(self.relation).two_step_means(logits, nodes)
      logits = (1 - self.smoothing) * logits[nodes] + self.smoothing * around
      components = components[nodes]
    return Output(logits, np.hstack([logits, components]) if embed else None)

  def cost(self, size: costs.Size) -> float:
    width = size.columns * len(self.blocks) + 5 * size.classes * self.reads_labels
    rows = self.rounds * _pool_size(size.classes) + 30 * min(size.labels, _MAX_LABELS) + size.nodes
    products = 2 * bool(self.smoothing) + self.reads_labels
    dense = rows * size.classes * (4 * width * costs.FLOP + 4 * costs.STREAMED)
    return dense + products * costs.product_seconds(size.along(self.relation), size.classes)

  @property
  def suits_isolated_nodes(self) -> bool:
    """Smoothed features are on the scale of a node's own, and few labels go further on them."""
    return self.relation is None and set(self.blocks) <= EDGE_FREE_BLOCKS | SMOOTHED_BLOCKS

  def _fit_together(
    self, graph: GraphFeatures, label_sets: Sequence[np.ndarray], seed: int
  ) -> list[Parameters]:
    candidates = np.flatnonzero(graph.dataset.kind_of_node == 0)
    pool = np.random.default_rng(seed).permutation(candidates)[: _pool_size(graph.num_classes)]
    labelled = labelled_sample(np.max(label_sets, axis=0), _MAX_LABELS)
    x = np.hstack(self.inputs(graph, label_sets[0], np.append(pool, labelled)))
    smoothed = x[: len(pool)]
    if self.smoothing:
      edges = graph.edges(self.relation)
      around = [edges.two_step_means(block, pool) for block in self.inputs(graph, label_sets[0])]
      smoothed = (1 - self.smoothing) * smoothed + self.smoothing * np.hstack(around)

    mean = x[: len(pool)].mean(axis=0)
    x -= mean
    variances, directions = np.linalg.eigh(x[: len(pool)].T @ x[: len(pool)] / len(pool))
    total = max(variances.sum(), np.float32(1e-6))
    variances, directions = np.maximum(variances[::-1] / total, 0), directions[:, ::-1] / total**0.5
    x, smoothed = x @ directions, (smoothed - mean) @ directions
    targets = np.stack([graph.one_hot(labels[labelled]).T for labels in label_sets])
    weights, biases = self.solve(
      _Problem(variances, x[: len(pool)], smoothed, x[len(pool) :], targets)
    )
    if self.rounds:  # Pseudo-labels say nothing about how sure to be.
      top_two = np.sort(_logits(weights, smoothed) + biases, axis=1)[:, -2:]
      margins = np.diff(top_two, axis=1).mean(axis=2, keepdims=True)
      scales = _MEAN_MARGIN / np.maximum(margins, 1e-3)
      weights, biases = scales * weights, scales * biases
    components = directions[:, :_EMBEDDED_COMPONENTS]
    return [
      {"kernel": kernel, "bias": bias[:, 0] - mean @ kernel, "components": components}
      for kernel, bias in zip(directions @ weights.mT, biases, strict=True)
    ]


@dataclasses.dataclass(frozen=True)
class ClassMeans(_Linear):
  """Nearest class mean in partly whitened inputs, with the means moved as in soft k-means.

  Attributes:
    whitening: The power of the variances that is divided out; 1 would be all.
    pool_weight: How many labels the pseudo-labelled nodes of a class count as.
    sharpness: The spread of a node's logits, when they are turned into pseudo-labels.
    balance: How far the pseudo-labels' class masses are evened out; 1 would be fully.
    norm_power: The power of a mean's norm that is divided out; 1 would compare cosines.
  """

  whitening: float = 0.7
  pool_weight: float = 10.0
  sharpness: float = 5.0
  balance: float = 0.1
  norm_power: float = 0.3

  def solve(self, problem: _Problem) -> tuple[np.ndarray, np.ndarray]:
    scale = (problem.variances + 0.01) ** (-self.whitening / 2)
    counts = problem.targets.sum(axis=2, keepdims=True)
    label_sums = _sums(problem.targets, problem.labelled)

    def classifier(means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
      norms = np.linalg.norm(means * scale, axis=2, keepdims=True) + 1e-9
      biases = -(1 - self.norm_power) / 2 * norms ** (2 - self.norm_power)
      return means * scale**2 / norms**self.norm_power, biases

    weights, biases = classifier(label_sums / np.maximum(counts, 1))
    for _ in range(self.rounds):
      logits = _logits(weights, problem.smoothed_pool) + biases
      spread = logits.std(axis=1, keepdims=True).mean(axis=2, keepdims=True)
      guesses = _softmax(logits * (self.sharpness / (spread + 1e-9)))
      guesses *= (guesses.mean(axis=2, keepdims=True) + 1e-6) ** -self.balance
      guesses /= guesses.sum(axis=1, keepdims=True)
      guesses *= guesses.max(axis=1, keepdims=True)  # Sure nodes count more.
      pool_means = _sums(guesses, problem.pool) / (guesses.sum(axis=2, keepdims=True) + 1e-6)
      means = (label_sums + self.pool_weight * pool_means) / (counts + self.pool_weight)
      weights, biases = classifier(means)
    return weights, biases


@dataclasses.dataclass(frozen=True)
class SoftmaxRegression(_Linear):
  """Balanced Softmax on the labels, and IceBerg's double balancing on soft pseudo-labels.

  It takes Nesterov steps, each component's scaled by its variance.

  Attributes:
    decay: The L2 penalty's factor.
    label_steps: Taken on the labels alone, before the `rounds` with pseudo-labels.
    pseudo_weight: The factor of the pseudo-labels' loss.
    sharpness: Multiplies the logits, when they are turned into pseudo-labels.
    balance: The power of the pseudo-labels' class masses in their Balanced Softmax.
    correction: Likewise for the labels. Few labels of a class are also worse ones, hence over 1.
  """

  decay: float = 0.0024
  label_steps: int = 10
  pseudo_weight: float = 3.0
  sharpness: float = 5.0
  balance: float = 1.25
  correction: float = 1.3

  def solve(self, problem: _Problem) -> tuple[np.ndarray, np.ndarray]:
    constant, momentum = np.float32(0.3), 0.63  # A constant column gives the biases.
    pool, smoothed_pool, labelled = (
      np.pad(x, ((0, 0), (0, 1)), constant_values=constant) for x in problem[1:4]
    )
    targets, variances = problem.targets, np.append(problem.variances, constant**2)
    counts = np.maximum(targets.sum(axis=2, keepdims=True), 0.1)
    # The correction for the counts is shared between the labels' weights and their logits.
    label_weights = np.sum(targets * counts**-0.6, axis=1, keepdims=True)
    label_weights /= label_weights.sum(axis=2, keepdims=True)
    adjustment = (self.correction - 0.6) * np.log(counts)
    pseudo_weight = self.pseudo_weight if self.rounds else 0
    rates = 1 / (0.4 * (variances + 0.01) * (1 + pseudo_weight) + self.decay)

    weights, velocity = np.zeros((2, *targets.shape[:2], len(variances)), np.float32)
    for step in range(-self.label_steps, self.rounds):
      ahead = weights + momentum * velocity
      errors = _softmax(_logits(ahead, labelled) + adjustment) - targets
      gradient = _sums(errors * label_weights, labelled) + self.decay * ahead
      if step >= 0:
        warmed_up = min((step + 1) / (0.38 * self.rounds), 1)
        gradient += warmed_up * pseudo_weight * self._pseudo_gradient(ahead, pool, smoothed_pool)
      velocity = momentum * velocity - rates * gradient
      weights = weights + velocity
    return weights[..., :-1], constant * weights[..., -1:]

  def _pseudo_gradient(
    self, weights: np.ndarray, pool: np.ndarray, smoothed_pool: np.ndarray
  ) -> np.ndarray:
    """Pulls each node's own prediction towards its neighbourhood's, as far as that is sure."""
    teacher = _logits(weights, smoothed_pool)
    guesses = _softmax(self.sharpness * teacher)
    node_weights = _softmax(teacher).max(axis=1, keepdims=True) ** 2.6
    node_weights /= node_weights.sum(axis=2, keepdims=True)
    masses = np.sum(guesses * node_weights, axis=2, keepdims=True) + 1e-4
    errors = _softmax(_logits(weights, pool) + self.balance * np.log(masses)) - guesses
    return _sums(errors * node_weights, pool)


def _pool_size(num_classes: int) -> int:
  return min(_POOL_NODES, _POOL_LOGITS // num_classes + 1000)


def _projected(inputs: Sequence[np.ndarray], kernel: np.ndarray) -> np.ndarray:
  """`np.hstack(inputs) @ kernel`, without the copy."""
  parts = np.split(kernel, np.cumsum([block.shape[1] for block in inputs[:-1]], dtype=int))
  first, *others = (block @ part for block, part in zip(inputs, parts, strict=True))
  return sum(others, first)


def _logits(weights: np.ndarray, x: np.ndarray) -> np.ndarray:
  return (weights.reshape(-1, x.shape[1]) @ x.T).reshape(*weights.shape[:2], len(x))


def _sums(node_weights: np.ndarray, x: np.ndarray) -> np.ndarray:
  return (node_weights.reshape(-1, len(x)) @ x).reshape(*node_weights.shape[:2], x.shape[1])


def _softmax(logits: np.ndarray) -> np.ndarray:
  """Over the classes. The lower bound keeps out subnormal numbers, which are very slow."""
  exponents = logits - logits.max(axis=1, keepdims=True)
  np.exp(np.maximum(exponents, -25, out=exponents), out=exponents)
  exponents /= exponents.sum(axis=1, keepdims=True)
  return exponents
