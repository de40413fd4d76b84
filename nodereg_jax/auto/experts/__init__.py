"""The kinds of expert, and their descriptions in plain values."""

import dataclasses
from typing import Any

from nodereg_jax.auto.experts.base import Expert, Output, Parameters
from nodereg_jax.auto.experts.graph_network import GraphNetwork
from nodereg_jax.auto.experts.label_propagation import LabelPropagation
from nodereg_jax.auto.experts.linear import ClassMeans, SoftmaxRegression
from nodereg_jax.auto.experts.row_network import RowNetwork
from nodereg_jax.auto.experts.trees import BoostedTrees, RandomForest
from nodereg_jax.auto.experts.word_regression import WordRegression

_KINDS: dict[str, type[Expert]] = {
  "class_means": ClassMeans,
  "softmax_regression": SoftmaxRegression,
  "word_regression": WordRegression,
  "label_propagation": LabelPropagation,
  "boosted_trees": BoostedTrees,
  "random_forest": RandomForest,
  "row_network": RowNetwork,
  "graph_network": GraphNetwork,
}


def describe_expert(expert: Expert) -> dict[str, Any]:
  """Every setting is written out, so that a later change of defaults cannot reach a model."""
  kind = next(name for name, kind in _KINDS.items() if type(expert) is kind)
  return {"kind": kind, **dataclasses.asdict(expert.resolved())}


def expert_from(description: dict[str, Any]) -> Expert:
  fields = {**description, "blocks": tuple(description["blocks"])}
  return _KINDS[fields.pop("kind")](**fields)


__all__ = [
  "BoostedTrees",
  "ClassMeans",
  "Expert",
  "GraphNetwork",
  "LabelPropagation",
  "Output",
  "Parameters",
  "RandomForest",
  "RowNetwork",
  "SoftmaxRegression",
  "WordRegression",
  "describe_expert",
  "expert_from",
]
