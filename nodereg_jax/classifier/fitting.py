"""`fit`: read a graph, hand it to the learner, and describe what came of it."""

import dataclasses
import time
from typing import Any

import pandas as pd

from nodereg_jax import auto
from nodereg_jax.classifier import scores, summary
from nodereg_jax.classifier.environments import describe_environments, describe_shift
from nodereg_jax.classifier.model import Classifier, Predictions
from nodereg_jax.classifier.split import hide_test_labels
from nodereg_jax.classifier.suspects import describe_suspects, rank_suspects
from nodereg_jax.config import Fitting, Reading
from nodereg_jax.parallel import blas_threads_for
from nodereg_jax.tables import read_graph
from nodereg_jax.training import Callbacks, Checkpoints, Progress


@dataclasses.dataclass(frozen=True)
class Fit:
  """The result of `fit`.

  Attributes:
    model: Classifies further graphs, and can be saved.
    predictions: For the training graph.
    summary: Plain values: how the input was read, held-out scores, what was selected.
    suspects: The labels, those most likely to be wrong first.
  """

  model: Classifier
  predictions: Predictions
  summary: dict[str, Any]
  suspects: pd.DataFrame


def fit(
  nodes: Any = None,
  edges: Any = None,
  labels: Any = None,
  *,
  environments: Any = None,
  config: Fitting | None = None,
  progress: Progress | None = None,
  text_progress: Progress | None = None,
  checkpoints: Checkpoints | None = None,
  **reading: Any,
) -> Fit:
  """Learns to classify a graph's nodes from the labels that some of them have.

  Args:
    nodes: A table (a path or DataFrame) with an id, a label and any feature columns, or a list or
      dict of tables. Or features as an array or a SciPy matrix. Or a whole graph: a file, a
      NetworkX graph, a `jraph.GraphsTuple`, a PyG `Data` or `HeteroData`, or a `Dataset`.
    edges: One or several tables of ids. With features as an array, an adjacency matrix or node
      positions shaped `[edges, 2]` or `[2, edges]`.
    labels: With tables, a table, Series or dict by id, if no node table holds them. With arrays,
      one per node, and None, NaN, "" or -1 for unlabelled. A PyG graph supplies its own.
    environments: Unless there is a node table: each node's year, region or the like.
    config: The seed, the score to optimise, and anything that should not be searched.
    progress: Called with the work done and in all.
    text_progress: Likewise, while a text model embeds the texts.
    checkpoints: Where training keeps snapshots, from which the same call resumes.
    **reading: Fields of `config.Reading`, such as `label="topic"` or `directed=True`.

  Raises:
    InputError: Naming the file, row and value at fault.
  """
  start, config, how = time.perf_counter(), config or Fitting(), Reading(**reading)
  auto.Overrides.of(config)  # Wrong names are refused before any file is read.
  # The learner can choose whether direction matters only if the reader keeps it.
  as_listed = dataclasses.replace(how, directed=how.directed is not False)
  inputs = read_graph(
    nodes, edges, labels, as_listed, environments=environments, progress=text_progress
  )
  dataset, test = hide_test_labels(inputs.dataset)
  callbacks = Callbacks(progress, checkpoints)
  with blas_threads_for(len(dataset.labels)):
    fitted = auto.fit(dataset, config, directed=how.directed, callbacks=callbacks)
    probabilities, predicted = auto.held_out_predictions(fitted)
    suspects = rank_suspects(dataset, fitted, probabilities, config.seed)
  how = dataclasses.replace(
    how, environment=inputs.environment_column, directed=fitted.model.spec.directed
  )
  model = Classifier(dataset.classes, how, inputs.schema, fitted.model)
  predictions = Predictions.of(fitted.prediction, dataset, dataset.classes, inputs.warnings)

  held, shift = fitted.held_out, fitted.shift
  warnings = summary.warnings_about(dataset, fitted.graph.dataset.environments)
  described = {
    **summary.describe_graph(dataset, fitted),
    **summary.describe_input(inputs.schema, dataset),
    "warnings": [*inputs.warnings, *test.warnings, *warnings, *fitted.notes],
    "suspects": describe_suspects(suspects),
    "held_out": scores.assess(probabilities, predicted, held.classes) if len(predicted) else None,
    "test": test.assess(fitted.prediction.probabilities, fitted.prediction.classes),
    "environments": shift and describe_environments(dataset, fitted, predicted),
    "shift": shift and describe_shift(dataset, shift, fitted.model.correction),
    **summary.describe_learning(fitted),
    **summary.describe_nodes(dataset, fitted),
    "seconds": time.perf_counter() - start,
  }
  return Fit(model, predictions, described, suspects)
