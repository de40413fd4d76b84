"""`NodeClassifier`: `fit` as a scikit-learn estimator, whose samples are node ids."""

import copy
import dataclasses
import inspect
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from nodereg_jax.classifier import fitting
from nodereg_jax.config import Fitting, Reading
from nodereg_jax.errors import InputError, as_arguments
from nodereg_jax.tables import arrays, spelling
from nodereg_jax.tables.by_id import as_texts, find_nodes
from nodereg_jax.tables.given_labels import positions, with_labels_alone
from nodereg_jax.tables.table import listed, shown

_GRAPH = ("nodes", "edges", "environments")


class NodeClassifier(ClassifierMixin, BaseEstimator):
  """Classifies the nodes of one graph. Where scikit-learn has features X, it takes node ids.

  It sees the whole graph, but no labels other than those given to `fit`: the graph's own labels
  and split are left out, and so is a column that turns out to hold the labels.

  Args:
    nodes: As for `nodereg_jax.fit`. In arrays and PyG graphs, a node's id is its position.
    edges: As for `nodereg_jax.fit`.
    label: The node table's own column of labels, if any, to leave out. Default: detected.
    split: Its column that says train, val or test, to leave out. Default: detected.
    environments: As for `nodereg_jax.fit`.

  The other arguments are the fields of `config.Fitting` and `config.Reading`. A column named in
  `numeric`, `categorical` or `text` stays a feature even if it decides the labels.

  Attributes:
    classes_: Sorted, in the order of `predict_proba`'s columns.
    result_: The `Fit`, with its summary and the model for other graphs.

  Example:
    model = NodeClassifier(papers, citations, label="topic")
    cross_val_score(model, known.id, known.topic, scoring="f1_macro")
  """

  def __init__(
    self,
    nodes: Any = None,
    edges: Any = None,
    *,
    method: str = "auto",
    optimize: str | None = None,
    seed: int = 0,
    time_limit: float | None = None,
    regularizer: str | None = None,
    settings: Mapping[str, Any] | None = None,
    method_options: Mapping[str, Any] | None = None,
    id: str | None = None,
    label: str | None = None,
    split: str | None = None,
    ignore: Sequence[str] = (),
    numeric: Sequence[str] = (),
    categorical: Sequence[str] = (),
    text: Sequence[str] = (),
    text_model: str | None = None,
    environment: str | None = None,
    environments: ArrayLike | None = None,
    source: str | None = None,
    target: str | None = None,
    weight: str | None = None,
    edge_type: str | None = None,
    directed: bool | None = None,
    bipartite: bool | None = None,
    allow_unlisted: bool = False,
    header: bool | None = None,
    dates: str | None = None,
    decimal: str | None = None,
  ) -> None:
    self.nodes = nodes
    self.edges = edges
    self.method = method
    self.optimize = optimize
    self.seed = seed
    self.time_limit = time_limit
    self.regularizer = regularizer
    self.settings = settings
    self.method_options = method_options
    self.id = id
    self.label = label
    self.split = split
    self.ignore = ignore
    self.numeric = numeric
    self.categorical = categorical
    self.text = text
    self.text_model = text_model
    self.environment = environment
    self.environments = environments
    self.source = source
    self.target = target
    self.weight = weight
    self.edge_type = edge_type
    self.directed = directed
    self.bipartite = bipartite
    self.allow_unlisted = allow_unlisted
    self.header = header
    self.dates = dates
    self.decimal = decimal

  def fit(self, ids: ArrayLike, labels: ArrayLike) -> Self:
    """Learns from a label for each of some nodes. Every label is a class, also -1."""
    if self.nodes is None and self.edges is None:
      raise InputError("There is no graph. Pass it as NodeClassifier(nodes, edges).")
    config, reading = Fitting(**self._fields_of(Fitting)), Reading(**self._fields_of(Reading))
    ids = _column(ids, "ids")
    classes, numbers = _encoded(ids, _column(labels, "labels"))
    graph = with_labels_alone(self.nodes, self.edges, ids, numbers, classes.tolist(), reading)
    if graph.suspected:
      warnings.warn(
        f"Left out {listed(graph.suspected)}, which may hold the labels. Name such a column with "
        "label= or ignore=, or to keep it, with numeric= or categorical=.",
        stacklevel=2,
      )
    self.result_ = fitting.fit(
      graph.nodes,
      self.edges,
      graph.labels,
      environments=self.environments,
      config=config,
      **vars(graph.reading),
    )
    for warning in self.result_.summary["warnings"]:  # `cross_val_score` shows no result.
      warnings.warn(as_arguments(warning), stacklevel=2)
    self.classes_ = classes
    return self

  def predict(self, ids: ArrayLike) -> np.ndarray:
    """The classes that serve the score named in `optimize`, which need not be the most probable."""
    rows = self._rows(ids)
    return self.classes_[np.argsort(self._columns())[self.result_.predictions.chosen[rows]]]

  def predict_proba(self, ids: ArrayLike) -> np.ndarray:
    """Calibrated probabilities, `[ids, classes]`."""
    rows = self._rows(ids)
    probabilities = self.result_.predictions.probabilities[rows][:, self._columns()].astype(float)
    return probabilities / probabilities.sum(axis=1, keepdims=True)  # To double precision.

  def __sklearn_clone__(self) -> Self:
    """Shares the graph, which is never changed, rather than copy it for every fold."""
    graph = {name: getattr(self, name) for name in _GRAPH}
    bare = copy.copy(self).set_params(**dict.fromkeys(graph))
    return BaseEstimator.__sklearn_clone__(bare).set_params(**graph)

  def __repr__(self, *_: Any, **__: Any) -> str:
    shown_as = lambda name, value: _outline(value) if name in _GRAPH else repr(value)
    changed = [
      f"{name}={shown_as(name, getattr(self, name))}"
      for name, parameter in inspect.signature(NodeClassifier).parameters.items()
      if shown_as(name, getattr(self, name)) != repr(parameter.default)
    ]
    return f"{type(self).__name__}({', '.join(changed)})"

  def _fields_of(self, config: type) -> dict[str, Any]:
    given = {field.name: getattr(self, field.name, None) for field in dataclasses.fields(config)}
    # A search draws its values from NumPy arrays.
    plain = lambda value: value.item() if isinstance(value, np.generic) else value
    return {name: plain(value) for name, value in given.items() if value is not None}

  def _rows(self, ids: ArrayLike) -> np.ndarray:
    check_is_fitted(self)
    return positions(_column(ids, "ids"), self.result_.predictions.ids)

  def _columns(self) -> np.ndarray:
    """Where the result has each of `classes_`. It sorts numbers in text as numbers."""
    return find_nodes(as_texts(self.classes_), as_texts(self.result_.predictions.classes))


def _column(given: Any, name: str) -> np.ndarray:
  if isinstance(given, list | range) and all(isinstance(item, tuple) for item in given):
    return np.fromiter(given, object)  # NetworkX's ids may be tuples.
  values = arrays.on_host(given)
  if values.ndim != 1 and values.shape[1:] != (1,):
    hint = " The features go in NodeClassifier(nodes, edges)." * (name == "ids")
    raise InputError(f"The {name} must be one column, not of shape {list(values.shape)}.{hint}")
  return values.ravel()


def _encoded(ids: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
  """The sorted classes, and each label's position among them."""
  if len(ids) != len(labels):
    raise InputError(f"There are {len(ids):,} ids, but {len(labels):,} labels.")
  numbers, classes = pd.factorize(labels, sort=True)
  keys = spelling.id_keys(as_texts(classes))
  if (is_blank := np.append(keys, "")[numbers] == "").any():
    node = shown(ids[is_blank.argmax()])
    raise InputError(f"The node {node} has no label. Pass only the labelled nodes' ids.")
  if (is_alike := pd.Index(keys).duplicated(keep=False)).any():
    raise InputError(f"The labels {classes[is_alike].tolist()} are spelled too much alike.")
  pairs = pd.DataFrame({"id": ids, "label": numbers}).drop_duplicates()
  if (repeated := pairs.id[pairs.id.duplicated()]).size:
    raise InputError(f"The node {shown(repeated.iloc[0])} has several labels.")
  # scikit-learn's scores take no numbers or Booleans in an array of objects.
  is_native = pd.api.types.infer_dtype(classes) in ("integer", "floating", "boolean")
  return np.array(classes.tolist()) if is_native and classes.dtype == object else classes, numbers


def _outline(part: Any) -> str:
  """A part of a graph, without its contents."""
  if part is None or isinstance(part, str):
    return repr(part)
  shape = " x ".join(map(str, getattr(part, "shape", ())))
  return f"<{type(part).__name__} {shape}>" if shape else f"<{type(part).__name__}>"
