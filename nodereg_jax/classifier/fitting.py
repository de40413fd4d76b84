"""`fit`: read a graph, hand it to the learner, and describe what came of it."""

import dataclasses
import os
import time
from collections.abc import Sequence
from concurrent import futures
from typing import Any, Literal

import numpy as np

from nodereg_jax import auto
from nodereg_jax.classifier import summary
from nodereg_jax.classifier.environments import describe_environments, describe_shift
from nodereg_jax.classifier.explanation.importance import describe_importance
from nodereg_jax.classifier.graph_gain import describe_graph_gain
from nodereg_jax.classifier.identities import plain_records
from nodereg_jax.classifier.label_next import Recommender
from nodereg_jax.classifier.leaks import find_leaks, without_leaks
from nodereg_jax.classifier.model import Classifier
from nodereg_jax.classifier.predictions import Predictions
from nodereg_jax.classifier.result import Fit
from nodereg_jax.classifier.shortlist import asked_class, rare_class
from nodereg_jax.classifier.split import hide_test_labels
from nodereg_jax.classifier.suspects import describe_suspects, held_out_consistency, rank_suspects
from nodereg_jax.classifier.trust import validate
from nodereg_jax.config import Decisions, Fitting, Reading
from nodereg_jax.parallel import blas_threads_for
from nodereg_jax.tables import read_graph
from nodereg_jax.tables.assembly import Input
from nodereg_jax.training import Callbacks, Checkpoints, Progress

_SHOWN_SUGGESTIONS = 10


def fit(
  nodes: Any = None,
  edges: Any = None,
  labels: Any = None,
  *,
  label: str | None = None,
  id: str | None = None,
  split: str | None = None,
  ignore: Sequence[str] | None = None,
  positive: Any = None,
  precision: float | None = None,
  recall: float | None = None,
  coverage: float | None = None,
  config: Fitting | None = None,
  environment: str | None = None,
  environments: Any = None,
  source: str | None = None,
  target: str | None = None,
  weight: str | None = None,
  edge_type: str | None = None,
  directed: bool | None = None,
  bipartite: bool | None = None,
  allow_unlisted: bool | None = None,
  numeric: Sequence[str] | None = None,
  categorical: Sequence[str] | None = None,
  text: Sequence[str] | None = None,
  text_model: str | os.PathLike[str] | None = None,
  unlabelled: Sequence[Any] | None = None,
  case_sensitive: bool | None = None,
  header: bool | None = None,
  dates: Literal["day_first", "month_first"] | None = None,
  decimal: Literal["point", "comma"] | None = None,
  progress: Progress | None = None,
  text_progress: Progress | None = None,
  checkpoints: Checkpoints | None = None,
) -> Fit:
  """Learns to classify a graph's nodes from the labels that some of them have.

  An argument left at None is detected from the input, or has its flag's default.

  Args:
    nodes: A table (a path or DataFrame) with an id, a label and any feature columns, or a list or
      dict of tables. Or features as an array or a SciPy matrix. Or a whole graph: a file, a
      NetworkX graph, a `jraph.GraphsTuple`, a PyG `Data` or `HeteroData`, or a `Dataset`.
    edges: One or several tables of ids. With features as an array, an adjacency matrix or node
      positions shaped `[edges, 2]` or `[2, edges]`.
    labels: With tables, a table, Series or dict by id, if no node table holds them. With arrays,
      one per node, and None, NaN, "" or -1 for unlabelled. A PyG graph supplies its own.
    label: The column of labels.
    id: The column of ids.
    split: The column that says train, val or test.
    ignore: Columns to leave out.
    positive: The class to make a shortlist for.
    precision: The share of the shortlist that must be of that class.
    recall: Or the share of that class that must be on it.
    coverage: That of the prediction sets which the summary describes.
    config: The seed, the score to optimise, and anything that should not be searched.
    environment: A column such as year or region, across which the model has to hold.
    environments: The same without a node table: one value per node.
    source: The column of an edge's first end.
    target: The column of an edge's second end.
    weight: The column of an edge's weight.
    edge_type: The column of an edge's type.
    directed: Whether to tell a node's incoming edges from its outgoing ones.
    bipartite: Whether an edge's second end is another kind of node.
    allow_unlisted: Whether to make nodes of ids that no node table has.
    numeric: Columns to read as numbers.
    categorical: Columns to read as categories.
    text: Columns to read as free text.
    text_model: A sentence-transformers model to embed the text with.
    unlabelled: Labels that mean the same as a blank.
    case_sensitive: Whether to keep apart labels that differ only in letter case.
    header: Whether the node table has a header.
    dates: How to read 01/02/2024.
    decimal: The decimal mark, for a file that does not show it.
    progress: Called with the work done and in all.
    text_progress: Likewise, while a text model embeds the texts.
    checkpoints: Where training keeps snapshots, from which the same call resumes.

  Raises:
    InputError: Naming the file, row and value at fault.
  """
  reading, start = Reading(**Reading.among(locals())), time.perf_counter()
  config, decisions = config or Fitting(), Decisions(positive, precision, recall, coverage)
  auto.Overrides.of(config)  # Wrong names are refused before any file is read.
  # The learner can choose whether direction matters only if the reader keeps it.
  as_listed = dataclasses.replace(reading, directed=directed is not False)
  inputs = read_graph(
    nodes, edges, labels, as_listed, environments=environments, progress=text_progress
  )
  with blas_threads_for(len(inputs.dataset.labels)):
    result = _fit_graph(inputs, reading, config, decisions, Callbacks(progress, checkpoints))
  result.summary["seconds"] = time.perf_counter() - start
  return result


def _fit_graph(
  inputs: Input, reading: Reading, config: Fitting, decisions: Decisions, callbacks: Callbacks
) -> Fit:
  dataset, test = hide_test_labels(inputs.dataset)
  classes, counts = dataset.classes, np.bincount(dataset.labels[dataset.labels >= 0])
  positive = asked_class(classes, counts, decisions)
  leaks = find_leaks(dataset, test.nodes, inputs.schema)
  dataset, schema, kept_features = without_leaks(dataset, inputs.schema, leaks)

  fitted = auto.fit(dataset, config, directed=reading.directed, callbacks=callbacks)
  # The consistency scores mostly wait for the compiler, so the rest goes on beside them.
  with futures.ThreadPoolExecutor(1) as pool:
    consistency = pool.submit(held_out_consistency, fitted, config.seed)
    validation, recommender = validate(fitted, leaks.doubts), Recommender.of(dataset, fitted)
    importance = describe_importance(fitted, config.seed)
  held_out = validation.labels.thinned() if validation.assessed else None
  reading = dataclasses.replace(
    reading, environment=inputs.environment_column, directed=fitted.model.spec.directed
  )
  model = Classifier(classes, reading, schema, fitted.model, kept_features, held_out)
  predictions = Predictions.of(fitted.prediction, dataset, classes, inputs.warnings, held_out)

  if positive is None and held_out:
    positive = rare_class(
      fitted.class_shares.shares, np.bincount(held_out.classes, None, len(classes))
    )
  shortlist = None
  if positive is not None:
    shortlist = predictions.shortlist(
      classes[positive], precision=decisions.precision, recall=decisions.recall
    )
  suspects = rank_suspects(dataset, fitted, validation.labels.probabilities, consistency.result())
  shift = fitted.shift
  described = {
    **summary.describe_graph(dataset, fitted),
    **summary.describe_input(schema, dataset),
    "warnings": [
      *inputs.warnings,
      *test.warnings,
      *leaks.warnings,
      *summary.warnings_about(dataset, fitted.graph.dataset.environments),
      *fitted.notes,
      *fitted.prediction.notes,
      *validation.warnings,
      *(shortlist.notes if shortlist else ()),
    ],
    "held_out": validation.assessed,
    "test": test.assess(fitted.prediction.probabilities, fitted.prediction.classes),
    "graph_gain": describe_graph_gain(fitted, validation, positive),
    "importance": importance,
    "shortlist": shortlist and shortlist.describe(),
    "sets": summary.describe_sets(predictions, decisions.coverage),
    "suspects": describe_suspects(suspects),
    "label_next": plain_records(recommender.table(_SHOWN_SUGGESTIONS)),
    "environments": shift and describe_environments(dataset, fitted, validation.predicted),
    "shift": shift and describe_shift(dataset, shift, fitted.model.correction),
    **summary.describe_learning(fitted),
    **summary.describe_nodes(dataset, fitted),
  }
  held_out_table = validation.table(dataset, fitted)
  return Fit(model, predictions, described, suspects, held_out_table, shortlist, recommender)
