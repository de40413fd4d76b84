import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from absl import flags
from sklearn import metrics

from nodereg_jax.classifier import Fitting, evaluate, fit, save
from nodereg_jax.cli import evaluate as command
from nodereg_jax.data.dataset import Split
from nodereg_jax.errors import InputError
from tests.example_tables import make_tables

QUICK = Fitting(method="erm", settings={"epochs": 10, "hidden": 8})
NODES, EDGES, TRUTH = make_tables()
TEST = pd.Series(TRUTH, NODES.id)[60:]


@pytest.fixture(scope="module")
def model():
  return fit(NODES, EDGES, config=QUICK).model


def check_scores(result, truth):
  predicted = pd.Series(result.predictions.labels, result.predictions.ids)[truth.index]
  assert result.scored == len(truth)
  assert result.scores["accuracy"] == pytest.approx(metrics.accuracy_score(truth, predicted))
  expected = metrics.confusion_matrix(truth, predicted, labels=result.classes)
  np.testing.assert_array_equal(result.test["confusion"], expected)


@pytest.mark.parametrize(
  "labels",
  [TEST, TEST.to_dict(), TEST.str.upper().rename("truth").reset_index().iloc[[0, *range(90)]]],
  ids=["series", "dict", "table"],
)
def test_labels_apart_from_the_nodes(model, labels):
  result = evaluate(model, NODES, EDGES, labels)
  check_scores(result, TEST)
  expected = metrics.f1_score(TEST, result.predictions.labels[60:], average="macro")
  assert result.scores["macro_f1"] == pytest.approx(expected)


def test_training_labels_are_not_scored(model):
  result = evaluate(model, NODES.assign(label=TRUTH), EDGES)
  check_scores(result, TEST)
  assert result.left_out["trained_on"] == 60 and "Left out 60 labels" in repr(result)


def test_only_the_test_part_is_scored(model):
  nodes = NODES.assign(label=TRUTH, part=np.where(NODES.index < 100, "train", "test"))
  check_scores(evaluate(model, nodes, EDGES), TEST[40:])
  check_scores(evaluate(model, nodes, EDGES, TEST, split="part"), TEST[40:])
  check_scores(evaluate(model, nodes, EDGES, split=""), TEST)
  with pytest.raises(InputError, match='None of the 40 labels is in the test part.*split=""'):
    evaluate(model, nodes, EDGES, TEST[:40])


def test_one_class_unknown_classes_and_unknown_ids(model):
  check_scores(evaluate(model, NODES, EDGES, TEST[TEST == "cat"]), TEST[TEST == "cat"])
  truth = TEST.replace("cat", "<b>fox")
  labels = {**truth, "nobody": "cat", "007": "TBD", "NA": -1}
  result = evaluate(model, NODES, EDGES, labels, unlabelled=["tbd"])
  check_scores(result, truth)
  assert result.left_out == {"outside_test": 0, "trained_on": 0, "not_in_graph": 1}
  assert "count as errors: '<b>fox'" in repr(result) and repr(result).count("\n") < 10
  assert "&lt;b&gt;fox" in result._repr_html_()


@pytest.mark.parametrize(
  ("arguments", "message"),
  [
    ({}, "No label is left.* 60 labels that the model was trained on"),
    ({"label": "home"}, "holds .*'sofa'.*but the model's classes are"),
    ({"label": "lable"}, "Did you mean 'label'"),
    ({"split": "fold"}, "no column 'fold'"),
    ({"labels": {"n70": "cat", "n71": "TBD"}}, r'unlabelled=\["TBD"\]'),
    ({"labels": {"x": "cat"}}, "No label is left.*not in the graph: 'x'"),
    ({"labels": pd.DataFrame({"id": "n70", "label": ["cat", "=dog"]})}, "row 2.*another label"),
    ({"labels": TRUTH}, "go by id"),
  ],
)
def test_refusals(model, arguments, message):
  with pytest.raises(InputError, match=message):
    evaluate(model, NODES, EDGES, **arguments)


def test_arrays_and_datasets(small_dataset):
  graph, truth = (small_dataset.features, small_dataset.adjacency), pd.Series(small_dataset.labels)
  model = fit(*graph, truth.where(truth.index < 60), config=QUICK).model
  check_scores(evaluate(model, *graph, truth.where(truth.index < 120, -1)), truth[60:120])
  split = Split(np.arange(60), np.arange(60, 90), np.arange(90, 150))
  dataset = dataclasses.replace(small_dataset, public_split=split, class_names=None)
  check_scores(evaluate(model, dataset), truth[90:])
  with pytest.raises(InputError, match="150 nodes, but 100 labels"):
    evaluate(model, *graph, truth[:100])


def test_the_command(model, tmp_path, monkeypatch, capsys):
  monkeypatch.chdir(tmp_path)
  save(model, "fit")
  NODES.assign(truth=TRUTH).to_csv("nodes.csv", index=False)
  EDGES.to_csv("edges.csv", index=False)

  def run(*arguments):
    values = flags.FlagValues()
    command.define(values)
    values(["nodereg", "--model=fit", "--nodes=nodes.csv", "--edges=edges.csv", *arguments])
    return command.main(values)

  assert run("--label=truth", "--out=new/scores.json") == 0
  printed, written = capsys.readouterr(), json.loads((tmp_path / "new/scores.json").read_text())
  assert "Scored 90 labels" in printed.out and "Left out 60" in printed.err
  expected = evaluate(model, NODES, EDGES, TEST).scores["accuracy"]
  assert written["test"]["scores"]["accuracy"] == pytest.approx(expected)
  with pytest.raises(InputError, match="is fit's"):
    run("--out=fit/summary.json")
