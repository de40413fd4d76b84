"""Methods and regularisers by name."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from absl import flags

from nodereg_jax.config import check_options
from nodereg_jax.errors import InputError, check_name
from nodereg_jax.methods.imbalance.balanced_softmax import BalancedSoftmax
from nodereg_jax.methods.imbalance.bat import BAT
from nodereg_jax.methods.imbalance.bim import BIM
from nodereg_jax.methods.imbalance.double_balancing import DoubleBalancing
from nodereg_jax.methods.imbalance.dr_gcn import DRGCN
from nodereg_jax.methods.imbalance.graph_smote import GraphSMOTE
from nodereg_jax.methods.imbalance.graphens import GraphENS
from nodereg_jax.methods.imbalance.graphsha import GraphSHA
from nodereg_jax.methods.imbalance.iceberg import IceBerg
from nodereg_jax.methods.imbalance.oversampling import ROS, SMOTE
from nodereg_jax.methods.imbalance.pc_softmax import PCSoftmax
from nodereg_jax.methods.imbalance.renode import ReNode
from nodereg_jax.methods.imbalance.revar import ReVar
from nodereg_jax.methods.imbalance.reweight import Reweight
from nodereg_jax.methods.imbalance.tam import TAM
from nodereg_jax.methods.neighbors.deepwalk import DeepWalk
from nodereg_jax.methods.neighbors.drop_edge import DropEdge
from nodereg_jax.methods.neighbors.nc_gnn import NCGNN
from nodereg_jax.methods.neighbors.simp_gcn import SimPGCN
from nodereg_jax.methods.regularizers import Bound, Center, Contrastive, NodeReg
from nodereg_jax.methods.shift.canet import CaNet
from nodereg_jax.methods.shift.coral import Coral
from nodereg_jax.methods.shift.dann import DANN
from nodereg_jax.methods.shift.eerm import EERM
from nodereg_jax.methods.shift.group_dro import GroupDRO
from nodereg_jax.methods.shift.irm import IRM
from nodereg_jax.methods.shift.mixup import Mixup
from nodereg_jax.methods.shift.sr_gnn import SRGNN
from nodereg_jax.methods.smoothing import Smoothing
from nodereg_jax.training import Method, combine, parts_of

METHODS: Mapping[str, type[Method]] = {
  "erm": Method,
  "reweight": Reweight,
  "balanced_softmax": BalancedSoftmax,
  "pc_softmax": PCSoftmax,
  "renode": ReNode,
  "tam": TAM,
  "ros": ROS,
  "smote": SMOTE,
  "graph_smote": GraphSMOTE,
  "graphens": GraphENS,
  "graphsha": GraphSHA,
  "bat": BAT,
  "dr_gcn": DRGCN,
  "revar": ReVar,
  "bim": BIM,
  "iceberg": IceBerg,
  "double_balancing": DoubleBalancing,
  "smoothing": Smoothing,
  "irm": IRM,
  "coral": Coral,
  "dann": DANN,
  "group_dro": GroupDRO,
  "mixup": Mixup,
  "sr_gnn": SRGNN,
  "eerm": EERM,
  "canet": CaNet,
  "nc_gnn": NCGNN,
  "deepwalk": DeepWalk,
  "drop_edge": DropEdge,
  "simp_gcn": SimPGCN,
}

REGULARIZERS: Mapping[str, type[Method]] = {
  "nodereg": NodeReg,
  "bound": Bound,
  "center": Center,
  "contrastive": Contrastive,
}


def make_method(
  method: str | Method, regularizer: str = "none", options: Mapping[str, Any] | None = None
) -> Method:
  """Builds a method from names.

  Args:
    method: Names joined by `+`, or a method of your own.
    regularizer: A name, or `none`.
    options: Hyperparameters by `name.field`, such as `{"nodereg.gamma": 1e-4}`. Text is converted.
  """
  names = [name.strip() for name in method.split("+")] if isinstance(method, str) else []
  for name in names:
    check_name("method", name, ["auto", *METHODS])
    if name == "auto":
      raise InputError("auto is a portfolio of methods, and cannot be one of several.")
    if names.count(name) > 1:
      raise InputError(f"The method {name} is named twice.")
  check_name("regularizer", regularizer, ["none", *REGULARIZERS])
  kinds = {name: METHODS[name] for name in names}
  if regularizer != "none":
    kinds[regularizer] = REGULARIZERS[regularizer]

  fields = {f"{name}.{f.name}": f for name in kinds for f in _options(kinds[name])}
  values: dict[str, dict[str, Any]] = {name: {} for name in kinds}
  for option, value in (options or {}).items():
    check_name("method option", option, fields or ["(these methods have none)"])
    convert: Any = fields[option].type
    try:
      converted = flags.BooleanParser().parse(value) if convert is bool else convert(value)
      values[option.split(".")[0]][fields[option].name] = converted
    except ValueError:
      raise InputError(f"{option} must be of type {convert.__name__}, not {value!r}.") from None
  parts = [kind(**values[name]) for name, kind in kinds.items()]
  for part in parts:
    check_options(part)
  return combine(*parts) if isinstance(method, str) else combine(method, *parts)


def check_settings(method: Method, given: Mapping[str, Any]) -> None:
  """Refuses a setting that the user gave and that the method would ignore."""
  for name, part in zip(describe(method), parts_of(method), strict=False):
    if "backbone" in given and not part.takes_backbone:
      raise InputError(f"{name} brings its own network, and takes no backbone.")


def describe(method: Method) -> dict[str, dict[str, Any]]:
  """Each part's hyperparameters, under its registered name or else its class's."""
  names = {kind: name for name, kind in {**METHODS, **REGULARIZERS}.items()}
  return {
    names.get(type(p), type(p).__name__): {f.name: getattr(p, f.name) for f in _options(p)}
    for p in parts_of(method)
  }


def _options(method: Method | type[Method]) -> list[dataclasses.Field]:
  return [field for field in dataclasses.fields(method) if field.name != "_kind"]
