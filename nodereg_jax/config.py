"""The settings of training and of an experiment. Each field is also a command-line flag.

This module imports no JAX, so that `nodereg --help` answers at once.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

from nodereg_jax.errors import InputError, check_name


def option(default: Any, description: str, *, kw_only: bool = False, **limits: Any) -> Any:
  """A field with its help text and limits: `choices`, `at_least`, `above`, `at_most`, `below`.

  `single=True` keeps `nodereg run` from taking a list for it, and `scenario` names the one
  scenario that it belongs to.
  """
  return dataclasses.field(
    default=default, kw_only=kw_only, metadata={"help": description, **limits}
  )


def check_options(config: Any) -> None:
  """Holds each field of a dataclass to the limits of its `option`."""
  for field in dataclasses.fields(config):
    value, limits = getattr(config, field.name), field.metadata
    if value is None or "help" not in limits:
      continue
    if "choices" in limits:
      check_name(field.name, value, limits["choices"])
    if isinstance(value, float) and not math.isfinite(value):
      raise InputError(f"{field.name} must be finite, not {value}.")
    for limit, holds in _LIMITS.items():
      if limit in limits and not holds(value, limits[limit]):
        bound = f"{limit.replace('_', ' ')} {limits[limit]}"
        raise InputError(f"{field.name} must be {bound}, not {value}.")


_LIMITS = {
  "at_least": lambda value, bound: value >= bound,
  "above": lambda value, bound: value > bound,
  "at_most": lambda value, bound: value <= bound,
  "below": lambda value, bound: value < bound,
}


@dataclasses.dataclass(frozen=True)
class Settings:
  """The network and its optimiser."""

  backbone: str = option("gcn", "Layer type.", choices=("gcn", "gat", "sage", "mlp"))
  hidden: int = option(64, "Width of the hidden layers.", at_least=1)
  layers: int = option(2, "Number of layers, the last included.", at_least=1)
  heads: int = option(8, "GAT's attention heads, which share the hidden width.", at_least=1)
  dropout: float = option(0.5, "Dropout on hidden layers.", at_least=0, below=1)
  input_dropout: float = option(0.0, "Dropout on the features.", at_least=0, below=1)
  attention_dropout: float = option(0.0, "Dropout on GAT's attention.", at_least=0, below=1)
  linear_head: bool = option(False, "Keep every layer hidden, and classify with a linear one.")
  residual: bool = option(False, "Add each hidden layer's input to its output.")
  normalization: str = option("none", "Of hidden layers.", choices=("none", "layer", "batch"))
  init_scheme: str = option("glorot", "Initial weights.", choices=("glorot", "fan_in", "fan_out"))
  optimizer: str = option(
    "adam", "sgd is plain gradient descent.", choices=("adam", "adamw", "sgd")
  )
  learning_rate: float = option(0.01, "The optimiser's rate.", above=0)
  anneal: bool = option(False, "Lower the rate to 0 along a cosine over each stage's epochs.")
  weight_decay: float = option(
    5e-4, "L2 term added to the gradient (decoupled under adamw).", at_least=0
  )
  decay_last_layer: bool = option(True, "Whether weight decay reaches the last layer.")
  plateau: int = option(
    0, "Halve the rate after this many epochs without a better validation loss; 0 never does.",
    at_least=0, below=2**30,
  )  # fmt: skip
  epochs: int = option(500, "Epochs, per stage if the method has stages.", at_least=1, below=2**30)
  patience: int = option(
    0, "Stop after this many epochs without a better validation score; 0 never does.",
    at_least=0, below=2**30,
  )  # fmt: skip
  batch_size: int = option(
    0, "Labels per step, with sampled neighbourhoods; 0 trains on the whole graph.", at_least=0
  )
  fanout: int = option(10, "Neighbours that a sampled node reads in each layer.", at_least=1)
  shard_graph: bool = option(False, "Split the nodes and edges over all devices.")


@dataclasses.dataclass(frozen=True)
class Fitting:
  """How to train. `auto` searches whatever this leaves unset.

  Attributes:
    settings: Fields of `Settings` that override the method's and the protocol's.
    method_options: Values by `method.field`, such as `{"bim.confidence": 0.6}`.
  """

  method: str = option("auto", "A method, or several joined by '+', such as bim+balanced_softmax.")
  regularizer: str | None = option(
    None, "none, nodereg, bound, center or contrastive. Default: none; auto may try nodereg."
  )
  regularizer_weight: float | None = option(None, "The regulariser's weight (1).", at_least=0)
  gamma: float | None = option(
    None, "NodeReg's threshold (1e-5 for imbalance, else 0.1).", at_least=0
  )
  seed: int = option(0, "The first run's seed.", single=True, at_least=0, below=2**31)
  settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)
  method_options: Mapping[str, Any] = dataclasses.field(default_factory=dict)
  target_statistics: bool = option(
    True, "Let auto centre columns on the unlabelled nodes of a new environment.", kw_only=True
  )
  time_limit: float | None = option(
    None, "Seconds to aim for, by an estimate. With more, fit tries more; with less, it narrows.",
    kw_only=True, above=0,
  )  # fmt: skip
  optimize: str | None = option(
    None, "The score that predictions serve. Default: macro_f1, or in run the protocol's.",
    kw_only=True, choices=("macro_f1", "accuracy", "balanced_accuracy"),
  )  # fmt: skip

  def __post_init__(self) -> None:
    check_options(self)
    if not self.target_statistics and self.method != "auto":
      raise InputError("target_statistics belongs to --method=auto.")
    for name in self.settings:
      check_name("setting", name, [field.name for field in dataclasses.fields(Settings)])
    check_options(Settings(**self.settings))

  def options(self) -> dict[str, Any]:
    """The method options, with the regulariser's own flags among them."""
    regularizer = self.regularizer or ("nodereg" if self.method == "auto" else "none")
    options = {}
    if self.gamma is not None:
      if regularizer != "nodereg":
        raise InputError("gamma belongs to NodeReg; add --regularizer=nodereg.")
      options["nodereg.gamma"] = self.gamma
    if self.regularizer_weight is not None:
      if regularizer == "none":
        raise InputError("regularizer_weight needs a regulariser; add one with --regularizer.")
      options[f"{regularizer}.weight"] = self.regularizer_weight
    return options | dict(self.method_options)


FORMATS = ("csv", "parquet")  # Of the tables that `fit` and `predict` write.

# Each scenario's protocols, the default first.
PROTOCOLS = {
  "imbalance": ("paper", "redrawn"),
  "shift": ("strict", "paper"),
  "noise": ("paper",),
  "neighbors": ("paper",),
}
_DEFAULT_METHODS = {"noise": "erm", "neighbors": "nc_gnn"}


@dataclasses.dataclass(frozen=True)
class Experiment(Fitting):
  """What `nodereg run` runs. An empty method or protocol becomes the scenario's default."""

  method: str = option(
    "",
    "A method, or several joined by '+'. Default: auto; for neighbors, nc_gnn; for noise, erm "
    "with and without NodeReg.",
  )
  scenario: str = option("imbalance", "The kind of experiment.", single=True, choices=(*PROTOCOLS,))
  dataset: str = option(
    "generated", "cora, citeseer, pubmed, computers, photo, twitch, arxiv, arxiv_bim or generated."
  )
  protocol: str = option(
    "", "Split, settings and selection. Imbalance: paper or redrawn. Shift: strict or paper."
  )
  imbalance_ratio: float = option(
    0.1, "Labels of a minority class over those of a majority class (20).",
    at_least=0.05, at_most=1, scenario="imbalance",
  )  # fmt: skip
  runs: int = option(
    5, "Number of runs, with seeds counting up from --seed.", single=True, at_least=1
  )
  data_dir: str | None = option(
    None, "Read datasets from this folder and download nothing.", single=True
  )
  spurious: str = option(
    "offset", "Shift: what differs between environments in the ten added columns.",
    choices=("offset", "redrawn", "none"), scenario="shift",
  )  # fmt: skip
  data_seed: int = option(
    0, "Shift: draws the split and the added columns.", at_least=0, scenario="shift"
  )
  samples: int = option(250, "Noise: the training nodes.", at_least=2, scenario="noise")
  snr: float = option(0.1, "Noise: the signal-to-noise ratio.", at_least=0, scenario="noise")
  inconsistent: float | None = option(
    None, "Neighbors: draw the training nodes, this share with a neighbour of another class.",
    at_least=0, at_most=1, scenario="neighbors",
  )  # fmt: skip
  label_noise: float = option(
    0.0, "Neighbors: the share of training and validation labels to make wrong.",
    at_least=0, at_most=1, scenario="neighbors",
  )  # fmt: skip

  def __post_init__(self) -> None:
    check_name("scenario", self.scenario, PROTOCOLS)
    protocols, method = PROTOCOLS[self.scenario], _DEFAULT_METHODS.get(self.scenario, "auto")
    object.__setattr__(self, "protocol", self.protocol or protocols[0])
    object.__setattr__(self, "method", self.method or method)
    check_name("protocol", self.protocol, protocols)
    super().__post_init__()
    if self.time_limit is not None:
      raise InputError("time_limit belongs to fit; an experiment follows its protocol.")
    if self.optimize is not None and self.method != "auto":
      raise InputError("In an experiment, optimize belongs to --method=auto.")
    for field in dataclasses.fields(self):
      owner = field.metadata.get("scenario", self.scenario)
      if owner != self.scenario and getattr(self, field.name) != field.default:
        raise InputError(f"{field.name} belongs to --scenario={owner}.")


@dataclasses.dataclass(frozen=True)
class Launch:
  """How a command runs, which changes no result. Several processes each run the same command."""

  distributed: bool = option(False, "Join the processes of a Slurm, Open MPI or Cloud TPU job.")
  coordinator_address: str | None = option(None, "Or name them yourself: process 0's host:port.")
  num_processes: int | None = option(None, "With --coordinator_address.", at_least=1)
  process_id: int | None = option(None, "With --coordinator_address; from 0.", at_least=0)
  checkpoint_seconds: float = option(60.0, "Between snapshots of training in --out.", at_least=0)

  def __post_init__(self) -> None:
    check_options(self)
    given = [x is not None for x in (self.coordinator_address, self.num_processes, self.process_id)]
    if any(given) and not all(given) and not self.distributed:
      raise InputError("coordinator_address, num_processes and process_id go together.")
    if self.coordinator_address and not self.coordinator_address.rpartition(":")[2].isdigit():
      raise InputError(f"coordinator_address must be host:port, not {self.coordinator_address!r}.")
    if self.num_processes and (self.process_id or 0) >= self.num_processes:
      raise InputError(f"process_id must be below num_processes, not {self.process_id}.")


@dataclasses.dataclass(frozen=True)
class Decisions:
  """What to draw from the probabilities, beside a class for each node."""

  positive: str | None = option(
    None, "The class to make a shortlist for. Default: a rare one among two or three, if any."
  )
  precision: float | None = option(
    None, "End the shortlist where at least this share of it is of that class.", above=0, below=1
  )
  recall: float | None = option(
    None, "End the shortlist where it holds at least this share of that class.", above=0, below=1
  )
  coverage: float | None = option(
    None, "Add prediction sets, of which this share hold the true class.", above=0, below=1
  )

  def __post_init__(self) -> None:
    check_options(self)
    if self.precision is not None and self.recall is not None:
      raise InputError("One threshold cannot promise both; give --precision or --recall.")


@dataclasses.dataclass(frozen=True)
class Reading:
  """How to read a user's tables. A column goes by name, or by position: 1 first, -1 last."""

  label: str | None = option(None, "The label column. Default: by its usual name.")
  id: str | None = option(None, "The id column. Default: by its usual name, else the first.")
  source: str | None = option(None, "The column of an edge's first end. Default: by name.")
  target: str | None = option(None, "The column of an edge's second end. Default: by name.")
  weight: str | None = option(None, "The column of an edge's weight. Default: by name, if any.")
  header: bool | None = option(None, "Whether the node table has a header. Default: detected.")
  directed: bool | None = option(
    None, "Whether to tell a node's incoming edges from its outgoing ones. Default: if that helps."
  )
  dates: str | None = option(None, "How to read 01/02/2024.", choices=("day_first", "month_first"))
  unlabelled: Sequence[str] | None = option(None, "Labels that mean the same as a blank.")
  categorical: Sequence[str] = option((), "Columns to read as categories, even if numeric.")
  text: Sequence[str] = option((), "Columns to read as free text.")
  ignore: Sequence[str] = option((), "Columns to leave out.")
  environment: str | None = option(
    None, "A column such as year, region or site, across which the model has to hold."
  )
  numeric: Sequence[str] = option((), "Columns to read as numbers, even if they look like codes.")
  decimal: str | None = option(
    None, "The decimal mark, for a file that does not show it.", choices=("point", "comma")
  )
  case_sensitive: bool = option(False, "Keep apart labels that differ only in letter case.")
  split: str | None = option(None, "The column that says train, val or test. Default: detected.")
  edge_type: str | None = option(None, "The column of an edge's type. Default: by name, if any.")
  bipartite: bool | None = option(
    None, "Whether an edge's second end is another kind of node. Default: by the ends' names."
  )
  allow_unlisted: bool = option(False, "Make nodes of ids that no node table has.")
  text_model: str | None = option(
    None, "A sentence-transformers model, by name or folder, to embed the text columns with."
  )

  def __post_init__(self) -> None:
    check_options(self)
    if self.text_model is not None:  # It may be a path.
      object.__setattr__(self, "text_model", str(self.text_model))
    for name in ("unlabelled", "categorical", "text", "ignore", "numeric"):
      if isinstance(value := getattr(self, name), str | int | float):
        object.__setattr__(self, name, (value,))

  @classmethod
  def among(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a function's arguments that are fields of this class, and are not None."""
    names = [field.name for field in dataclasses.fields(cls)]
    return {name: arguments[name] for name in names if arguments.get(name) is not None}
