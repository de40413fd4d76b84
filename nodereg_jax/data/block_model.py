"""The signal-noise stochastic block model of Huang et al. (2023).

A node has a signal patch ±μ and a noise patch across it. μ lies on the first axis, so one vector
holds both: the signal in column 0, and the noise in the others.
"""

from typing import NamedTuple

import numpy as np

WIDTH, NOISE_SD, WITHIN, ACROSS, POWER = 500, 20.0, 0.5, 0.08, 3
_BLOCK = 1024


class Nodes(NamedTuple):
  features: np.ndarray
  classes: np.ndarray


def signal_strength(snr: float, size: int) -> float:
  """‖μ‖, from the NodeReg paper's SNR = ‖μ‖ / (σ √d) · (n (p + s))^((q − 2) / 2q)."""
  return snr * NOISE_SD * WIDTH**0.5 / (size * (WITHIN + ACROSS)) ** ((POWER - 2) / (2 * POWER))


def draw_nodes(size: int, signal: float, rng: np.random.Generator) -> Nodes:
  classes = rng.integers(2, size=size)
  features = NOISE_SD * rng.standard_normal((size, WIDTH), np.float32)
  features[:, 0] = signal * (2 * classes - 1)
  return Nodes(features, classes)


def averaged(nodes: Nodes, rng: np.random.Generator, others: Nodes | None = None) -> Nodes:
  """Draws edges, and averages each node with its neighbours. The edges exist a block at a time.

  Args:
    nodes: Whose features to average.
    rng: Draws the edges.
    others: If given, the nodes link to these and not to each other.
  """
  with_count = lambda own: np.pad(own.features, ((0, 0), (0, 1)), constant_values=1)
  sums, sent, classes = with_count(nodes), with_count(others or nodes), (others or nodes).classes
  for start in range(0, len(sums), _BLOCK):
    for other_start in range(0 if others else start, len(sent), _BLOCK):
      rows, columns = slice(start, start + _BLOCK), slice(other_start, other_start + _BLOCK)
      chances = np.where(nodes.classes[rows, None] == classes[columns], WITHIN, ACROSS)
      edges = (rng.random(chances.shape) < chances).astype(np.float32)
      if not others:
        edges = np.triu(edges, 1 + start - other_start)
        sums[columns] += edges.T @ sent[rows]
      sums[rows] += edges @ sent[columns]
  return Nodes(sums[:, :-1] / sums[:, -1:], nodes.classes)
