"""Every choice that the blocks of features depend on. A model stores it."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

Weights = Literal["given", "ignored", "inverted"]


class Diffusion(NamedTuple):
  """One way to smooth features over the graph.

  Attributes:
    steps: Of personalised PageRank.
    restart: Its probability of returning to the start.
    similarity: An edge counts exp(this × the cosine between its ends' features) times.
    unreduced: Whether bags are smoothed column by column, rather than by their components.
  """

  steps: int
  restart: float
  similarity: float = 0.0
  unreduced: bool = False


_DIFFUSIONS = {
  "nearby": Diffusion(3, 0.2),
  "similar": Diffusion(3, 0.2, similarity=2.0),
  "propagated": Diffusion(10, 0.1),
  "alone": Diffusion(0, 0.0),
}


@dataclasses.dataclass(frozen=True)
class FeatureSpec:
  """How a graph becomes blocks of features.

  Attributes:
    kinds: Each column's `FeatureKind`.
    relations: The names of the types of edge.
    symmetrize: Whether every edge is taken to run both ways.
    directed: Whether a node's senders and receivers are kept apart.
    weights: Whether the edges' weights count as given, not at all, or as distances.
    lean: Whether nothing is computed from the edges, unless there are no features.
    diffusions: The smoothed blocks, by name.
    own_width: The most components that one kind of feature is reduced to.
    smoothed_width: The same after smoothing.
    neighbor_width: The components of bags and embeddings that neighbours see.
    relation_width: Of the neighbours' means, over all relations together.
    narrow_width: Up to this many columns get bins and sums, and are too few to locate a node.
    max_separate_relations: Up to this many relations get smoothed features or positions each.
  """

  kinds: tuple[int, ...]
  relations: tuple[str, ...] = ()
  symmetrize: bool = False
  directed: bool = False
  weights: Weights = "given"
  lean: bool = False
  diffusions: Mapping[str, Diffusion] = dataclasses.field(default_factory=_DIFFUSIONS.copy)
  own_width: int = 256
  smoothed_width: int = 128
  neighbor_width: int = 96
  relation_width: int = 384
  narrow_width: int = 32
  max_separate_relations: int = 4

  def smoothing_once(self) -> Self:
    """For a dense graph, where further steps cost much and blur all."""
    diffusions = {name: d._replace(steps=min(d.steps, 1)) for name, d in self.diffusions.items()}
    return dataclasses.replace(self, diffusions=diffusions)

  @classmethod
  def from_dict(cls, fields: dict[str, Any]) -> Self:
    """From what JSON made of `dataclasses.asdict`."""
    typed: dict[str, Any] = {name: tuple(fields[name]) for name in ("kinds", "relations")}
    typed["diffusions"] = {name: Diffusion(*own) for name, own in fields["diffusions"].items()}
    return cls(**fields | typed)
