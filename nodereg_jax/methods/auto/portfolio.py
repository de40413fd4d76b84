"""The experts that `auto` tries. They depend on the graph's shape and the label count alone."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from nodereg_jax.config import Fitting, Settings
from nodereg_jax.methods.auto.views import Views
from nodereg_jax.methods.neighbors.deepwalk import DeepWalk
from nodereg_jax.methods.registry import check_settings, describe, make_method
from nodereg_jax.training import Method, default_settings

# NodeReg changes little, but at full weight it can save far-smoothed self-training from collapse.
NODEREG_WEIGHTS = (0.0, 1.0)
_MANY = 1000  # Labels from which capacity gains more than pseudo-labels do.
_MANY_CLASSES = 100  # Beyond this, self-training is too dear to try in several variants.
_MAX_TREE_WORK = 1000  # Columns × trees per round.
SELF_TRAINING = "balanced_softmax+double_balancing+smoothing"


class _Recipe(NamedTuple):
  """One variant of self-training. Less smoothing beforehand leaves more for the pseudo-labels."""

  block: str
  seen: str
  dropout: float = 0.3
  pseudo_labels: float = 1.2
  decay: float = 0.02
  smoothing: float = 0.3
  nodereg: tuple[float, ...] = NODEREG_WEIGHTS[:1]


_RECIPES = {
  "propagated": _Recipe(
    "propagated", "features smoothed far over the graph", 0.5, 0.6, nodereg=NODEREG_WEIGHTS
  ),
  "nearby": _Recipe("nearby", "features smoothed over a few steps"),
  "positions": _Recipe(
    "positions", "nodes' positions in the graph", 0.5, 0.6, nodereg=NODEREG_WEIGHTS
  ),
}
# Weaker alone, but they err differently, which a validation set is large enough to exploit.
_FURTHER_RECIPES = {
  "nearby_light": _Recipe(
    "nearby", "nearby features, under weaker decay", decay=0.005, smoothing=0
  ),
  "alone": _Recipe("alone", "a node's own features", decay=0.01, smoothing=0),
}


@dataclasses.dataclass(frozen=True)
class Expert:
  """One way to classify, in plain values so that it can be saved.

  Attributes:
    name: Unique in its portfolio.
    description: For the report.
    kind: `graph` trains on all nodes and edges; `rows` on minibatches of labelled nodes, whose
      blocks already hold their neighbourhoods; `trees` boosts on those nodes; `spread` only
      propagates labels.
    blocks: Its inputs, from `Views.matrix`.
    prior: Its weight in the blend before any label is held out.
    method: As `make_method` takes it, with `regularizer` and `options`.
    settings: Fields of `Settings`.
    relation: The one type of edge that it sees. Default: all edges.
  """

  name: str
  description: str
  kind: Literal["graph", "rows", "trees", "spread"]
  blocks: tuple[str, ...] = ()
  prior: float = 0.0
  method: str = "erm"
  regularizer: str = "none"
  options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
  settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
  relation: str | None = None

  @property
  def reads_labels(self) -> bool:
    """Whether the training labels are among its inputs."""
    return self.kind == "spread" or "labels" in self.blocks or "relation_labels" in self.blocks

  @property
  def is_portable(self) -> bool:
    """Whether it works on nodes with no path to the ones that it was trained on."""
    return not self.reads_labels and "positions" not in self.blocks

  @property
  def is_network(self) -> bool:
    return self.kind in ("graph", "rows")

  def build(self) -> tuple[Method, Settings]:
    method = make_method(self.method, self.regularizer, self.options)
    return method, Settings(**{**default_settings(method), **self.settings})

  def resolved(self) -> "Expert":
    """The same expert with every default written out."""
    if not self.is_network:
      return self
    method, settings = self.build()
    options = {f"{part}.{k}": v for part, own in describe(method).items() for k, v in own.items()}
    return dataclasses.replace(self, options=options, settings=dataclasses.asdict(settings))


_LABEL_PROPAGATION = Expert(
  "label_propagation", "labels spread along the edges", "spread", prior=0.1,
  options={"steps": 12, "restart": 0.15},
)  # fmt: skip
# Paths through other kinds of node are long. Sharpness makes up for the flat logits of many steps.
_FAR_PROPAGATION = Expert(
  "far_label_propagation", "labels spread far along the edges", "spread", prior=0.3,
  options={"steps": 100, "restart": 0.01, "sharpness": 3},
)  # fmt: skip


@dataclasses.dataclass(frozen=True)
class Choices:
  """What the user has fixed. `auto` searches the rest.

  Attributes:
    settings: Fields of `Settings`, for every network; `backbone` for the `graph` experts only.
    regularizer: Of the `graph` experts. Default: NodeReg, at each of `NODEREG_WEIGHTS`.
    options: Of those experts' methods and regulariser.
    target_statistics: Whether the defence may centre a new environment on its unlabelled nodes.
  """

  settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
  regularizer: str | None = None
  options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
  target_statistics: bool = True

  @classmethod
  def of(cls, config: Fitting) -> "Choices":
    """Also checks the names, before any data is read."""
    choices = cls(config.settings, config.regularizer, config.options(), config.target_statistics)
    if config.method == "auto":
      make_method(SELF_TRAINING, config.regularizer or "nodereg", choices.options)
    else:
      method = make_method(config.method, config.regularizer or "none", choices.options)
      check_settings(method, config.settings)
      if "deepwalk" in describe(method):
        raise DeepWalk.other_graph()
    return choices


def portfolio(
  views: Views, counts: np.ndarray, choices: Choices, *, thorough: bool = False
) -> list[Expert]:
  """Experts for neighbours that agree, neighbours that differ, and edges that mean nothing.

  `counts` holds the labels per class. `thorough` adds to self-training, or with many labels a wide
  network, for callers that train each expert only once.
  """
  num_labels = int(counts.sum())
  has = lambda *names: tuple(name for name in names if name in views.blocks)
  has_edges = views.adjacency.nnz > 0
  experts, is_wide, thorough = [], thorough and num_labels >= _MANY, thorough and num_labels < _MANY
  for name, recipe in (_RECIPES | (_FURTHER_RECIPES if thorough else {})).items():
    if len(counts) > _MANY_CLASSES:
      recipe = recipe._replace(nodereg=NODEREG_WEIGHTS[:1])
    if has(recipe.block) and (has_edges or name != "positions"):
      experts += _self_training(name, recipe, num_labels, choices, thorough and name in _RECIPES)

  if has_edges and has("nearby") and len(counts) <= _MANY_CLASSES:
    (plain, *_) = (expert for expert in experts if expert.blocks == ("nearby",))
    experts.append(_with_consistency(plain))

  settings = {
    "hidden": 64 if num_labels < 5000 else 128,
    "dropout": 0.3,
    "learning_rate": 0.01,
    "anneal": True,
    "epochs": min(max(150, num_labels // 10), 1500),
  }

  def network(
    name: str, description: str, blocks: tuple[str, ...], decay: float, prior: float, **changes: Any
  ) -> Expert:
    own = settings | {
      "weight_decay": decay / num_labels,
      **changes,
      **choices.settings,
      "backbone": "mlp",
    }
    return Expert(name, description, "rows", blocks, prior, "balanced_softmax", settings=own)

  if has("own"):
    experts.append(network("graph_free", "a node's own features", has("own", "bins"), 0.3, 0.1))
  apart = has("own", "bins", "neighbors", "neighbor_bins", "roles")
  seen = "a node and its neighbours, kept apart" if has("own") else "a node's degree and clustering"
  experts.append(network("neighbors", seen, apart, 1.0, 0.1))
  if is_wide and has("own"):
    wide = {"hidden": 256, "dropout": 0.5, "input_dropout": 0.4, "epochs": 1000}
    experts.append(
      network("wide", f"{seen}, in detail", has("own", "neighbors"), 0.04, 0.3, **wide)
    )
  if has("summaries"):
    alone = has("summaries", "summary_bins")
    experts.append(network("edge_summaries", "statistics of a node's edges", alone, 0.3, 0.2))
  # These extend an expert that stays, so that the blend can do without columns that are noise.
  if further := has("summaries", "summary_bins", "relations"):
    described = f"{seen}, and what its edges carry"
    experts.append(network("neighbors_and_edges", described, (*apart, *further), 1.0, 0.1))
  experts += _trees(views, counts)
  if has_edges:
    around = (*has("own", "bins", "neighbors", "neighbor_bins", "roles", "positions"), "labels")
    experts.append(
      network("neighbors_and_labels", f"{seen}, and the labels around it", around, 0.1, 0.0)
    )
    around = (*has("roles", "positions"), "labels")
    experts.append(network("nearby_labels", "the labels one and two steps away", around, 0.3, 0.0))
    experts.append(_LABEL_PROPAGATION)
  if views.relation_context_width(len(counts)):
    described = "the labels one and two steps away, in each relation"
    experts.append(network("relation_labels", described, ("relation_labels",), 0.3, 0.05))
  if views.relations:
    experts += [_FAR_PROPAGATION, *_relation_propagations(views)]
  if len(counts) <= _MANY_CLASSES:
    experts += _relation_self_training(views, num_labels, choices)
  return experts


def lean_portfolio(views: Views, choices: Choices) -> list[Expert]:
  """For a graph too large for the rest: one network that can be sampled or sharded."""
  unused = ("double_balancing.", "smoothing.")
  options = {name: value for name, value in choices.options.items() if not name.startswith(unused)}
  regularizer = choices.regularizer or (
    "nodereg" if any("nodereg." in k for k in options) else None
  )
  own = Choices({"backbone": "sage", **choices.settings}, regularizer, options)
  network = single_expert(views, "balanced_softmax", own)
  network = dataclasses.replace(network, name="network", description="one graph neural network")
  return (
    [network, _LABEL_PROPAGATION, *_relation_propagations(views)]
    if views.adjacency.nnz
    else [network]
  )


def single_expert(views: Views, method: str, choices: Choices) -> Expert:
  """One named method on a node's own features and its edges' summaries, in place of the rest."""
  blocks = tuple(views.blocks)
  if "own" in blocks:
    blocks = ("own", "summaries") if "summaries" in blocks else ("own",)
  settings = {"epochs": 200, "anneal": True, **choices.settings}
  regularizer = choices.regularizer or "none"
  return Expert(
    method,
    "the method that was asked for",
    "graph",
    blocks,
    1.0,
    method,
    regularizer,
    choices.options,
    settings,
  )


def _relation_propagations(views: Views) -> list[Expert]:
  return [_along(name, _LABEL_PROPAGATION, 0.2 / len(views.relations)) for name in views.relations]


def _relation_self_training(views: Views, num_labels: int, choices: Choices) -> list[Expert]:
  experts = []
  for name, own in views.relations.items():
    for block in own.blocks if own.adjacency.nnz else ():
      recipe = _RECIPES[block]._replace(nodereg=NODEREG_WEIGHTS[:1])
      (expert,) = _self_training(block, recipe, num_labels, choices, is_large=False)
      experts.append(_along(name, expert, 0.1 / len(views.relations)))
  return experts


def _along(relation: str, expert: Expert, prior: float) -> Expert:
  """Its twin that sees one type of edge."""
  return dataclasses.replace(
    expert,
    name=f"{expert.name} ({relation})",
    description=f"{expert.description}, with only the edges of type {relation!r}",
    prior=prior,
    relation=relation,
  )


def _with_consistency(expert: Expert) -> Expert:
  """Its twin under NC-GNN's weights, which counts only as far as held-out labels favour it."""
  return dataclasses.replace(
    expert,
    name="nearby_consistent",
    description=f"{expert.description}, trusting labels that fit their neighbourhoods",
    prior=0.0,
    method=f"{expert.method}+nc_gnn",
    options={"nc_gnn.alpha": 4.0, **expert.options},
  )


def _trees(views: Views, counts: np.ndarray) -> list[Expert]:
  """Only for columns that mean something one by one, and where boosting is affordable."""
  num_labels, num_classes = int(counts.sum()), len(counts)
  # Trees would box in a handful of labels, and miss the rest of their class.
  if num_labels < 100 or num_labels - counts.max() < 20:
    return []
  for blocks in _tree_inputs(views):
    width = sum(views.blocks[name].shape[1] for name in blocks)
    if width * (1 if num_classes == 2 else num_classes) <= _MAX_TREE_WORK * min(
      1 + num_labels // 5000, 3
    ):
      options = {
        "max_iter": 50 if num_labels < 5000 else 100,
        "learning_rate": 0.15,
        "max_leaf_nodes": 12 if num_labels < 5000 else 24,
        "min_samples_leaf": 5 if num_labels < 5000 else 20,
        "l2_regularization": 1.0,
        "max_bins": 63,
      }
      seen = "thresholds on a node's features" + " and its neighbours'" * ("neighbors" in blocks)
      return [Expert("boosted_trees", seen, "trees", blocks, 0.05, options=options)]
  return []


def _tree_inputs(views: Views) -> list[tuple[str, ...]]:
  """The blocks that trees could read, widest first."""
  has = lambda *names: tuple(name for name in names if name in views.blocks)
  inputs = []
  if views.has_numbers:
    inputs += [has("own", "neighbors", "relations"), has("own", "neighbors"), has("own")]
  if has("numbers", "summaries"):
    inputs.append(has("numbers"))
  return [(*blocks, *has("roles", "summaries")) for blocks in inputs]


def _self_training(
  name: str, recipe: _Recipe, num_labels: int, choices: Choices, is_large: bool
) -> list[Expert]:
  """A small network with pseudo-labels and smoothed predictions, per regulariser weight."""
  settings = {
    "backbone": "mlp",
    "hidden": 64 if is_large else 32,
    "dropout": recipe.dropout,
    "learning_rate": 0.1,
    "weight_decay": min(recipe.decay, 3 / num_labels),
    "anneal": True,
    "epochs": 240 if is_large else 100,
    **choices.settings,
  }
  options = {
    # Few labels of a class are also worse labels, which calls for more than the plain correction.
    "balanced_softmax.strength": 1.45 if num_labels <= 500 else 1.0,
    "double_balancing.weight": recipe.pseudo_labels,
    "double_balancing.start": settings["epochs"] // 5,
    "smoothing.share": recipe.smoothing,
  }
  regularizer = choices.regularizer or "nodereg"
  variants: dict[str, dict[str, float]] = {name: {}}
  if regularizer == "nodereg":
    options["nodereg.gamma"] = 1e-4
    if choices.regularizer is None and "nodereg.weight" not in choices.options:
      variants = {f"{name}_nodereg_{w:g}": {"nodereg.weight": w} for w in recipe.nodereg}
  return [
    Expert(
      variant_name,
      f"self-training on {recipe.seen}",
      "graph",
      (recipe.block,),
      0.4 / len(variants) if name in _RECIPES else 0.1,
      SELF_TRAINING,
      regularizer,
      {**options, **variant, **choices.options},
      settings,
    )
    for variant_name, variant in variants.items()
  ]
