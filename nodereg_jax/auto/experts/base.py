"""What every expert offers. A label of -1 means unlabelled."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from nodereg_jax.auto.costs import Size
from nodereg_jax.auto.features.edges import ALL, Nodes
from nodereg_jax.auto.features.graph import EDGE_FREE_BLOCKS, LABEL_BLOCKS, GraphFeatures
from nodereg_jax.training import Callbacks

Parameters = dict[str, Any]  # Arrays, possibly nested.


class Output(NamedTuple):
  """An expert's opinion of some nodes.

  Attributes:
    logits: `[nodes, classes]`, as if all classes were equally likely.
    embeddings: `[nodes, width]`, if they were asked for.
  """

  logits: np.ndarray
  embeddings: np.ndarray | None = None


@dataclasses.dataclass(frozen=True)
class Expert:
  """One way to classify. Its fields are plain values, so that a model can store them.

  Attributes:
    name: Unique in its portfolio.
    description: For the report.
    blocks: Its inputs, from `GraphFeatures`.
    prior: Its weight in the blend before any label is held out.
    relation: The one type of edge that it sees. Default: all edges.
  """

  name: str
  description: str
  blocks: tuple[str, ...] = ()
  prior: float = 0.0
  relation: str | None = None

  has_embeddings: ClassVar[bool] = False

  def fit(
    self, graph: GraphFeatures, label_sets: Sequence[np.ndarray], seed: int, callbacks: Callbacks
  ) -> list[Parameters]:
    """Trains once on each set of labels, sharing what work it can.

    Raises:
      Diverged: If any training did.
    """
    raise NotImplementedError

  def predict(
    self,
    graph: GraphFeatures,
    parameters: Parameters,
    labels: np.ndarray,
    nodes: Nodes = ALL,
    embed: bool = False,
  ) -> Output:
    """`labels` are those that it trained on, as far as this graph has their nodes."""
    raise NotImplementedError

  def cost(self, size: Size) -> float:
    """The estimated seconds to train once, and to predict."""
    raise NotImplementedError

  def variants(self) -> list[Self]:
    """Tried in turn if it earns its cost. The first that does better takes its place."""
    return []

  def resolved(self) -> Self:
    """The same expert with every default written out."""
    return self

  @property
  def averages_folds(self) -> bool:
    """Whether the folds' models predict together, in place of one trained on all the labels."""
    return False

  @property
  def reads_labels(self) -> bool:
    """Whether the training labels are among its inputs."""
    return any(name in LABEL_BLOCKS for name in self.blocks)

  @property
  def reads_edges(self) -> bool:
    return not set(self.blocks) <= EDGE_FREE_BLOCKS

  @property
  def suits_isolated_nodes(self) -> bool:
    """Whether what it has learned also applies to a node's own features, without any neighbours."""
    return not self.reads_edges

  @property
  def is_portable(self) -> bool:
    """Whether it works on nodes with no path to the ones that it was trained on."""
    return not self.reads_labels and "positions" not in self.blocks

  def inputs(
    self, graph: GraphFeatures, labels: np.ndarray, nodes: Nodes = ALL
  ) -> list[np.ndarray]:
    return graph.inputs(self.blocks, labels, nodes, self.relation)


class Diverged(Exception):
  """A network's loss or logits stopped being finite."""


def padded_chunks(inputs: Sequence[np.ndarray], rows: int, width: int) -> Iterator[np.ndarray]:
  """The inputs side by side, in pieces of one shape, so that one compilation serves them all."""
  for start in range(0, len(inputs[0]), rows):
    chunk, column = np.zeros((rows, width), np.float32), 0
    for block in inputs:
      part = block[start : start + rows]
      chunk[: len(part), column : column + part.shape[1]] = part
      column += part.shape[1]
    yield chunk
