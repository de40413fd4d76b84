import numpy as np
import pytest
from sklearn.metrics import accuracy_score, average_precision_score, f1_score

from nodereg_jax.classifier import fit
from nodereg_jax.classifier.scores import assess, majority_warnings
from tests.classifier.tables import CLASSES, accuracy_and_confidence, colored

NODES, EDGES, TRUTH = colored(size=1500, labels=300, signal=0.8, homophily=0.5)


@pytest.fixture(scope="module")
def result():
  return fit(NODES, EDGES)


def with_labels(rows):
  return NODES.assign(label=np.where(NODES.id.isin(rows), TRUTH, None))


def test_the_held_out_table_gives_the_reported_scores(result):
  table, held_out = result.held_out, result.summary["held_out"]
  assert table.id.tolist() == list(range(300)) and table.label.tolist() == list(TRUTH[:300])
  assert held_out["holds"] and not held_out["corrected_for"] and not result.summary["warnings"]
  scores = held_out["scores"]
  assert scores["accuracy"] == pytest.approx(accuracy_score(table.label, table.prediction))
  assert scores["macro_f1"] == pytest.approx(
    f1_score(table.label, table.prediction, average="macro")
  )
  expected = [average_precision_score(table.label == own, table[f"p_{own}"]) for own in CLASSES]
  assert scores["average_precision"] == pytest.approx(expected)


@pytest.mark.parametrize("picked", ["hard", "easy"])
def test_picked_labels_do_not_bias_the_score(result, picked):
  order = np.argsort(result.predictions.confidence * (1 if picked == "hard" else -1))
  rows = np.append(np.arange(150), order[order >= 300][:200])
  again = fit(with_labels(rows), EDGES)
  accuracy, _ = accuracy_and_confidence(again.predictions, TRUTH, ~NODES.id.isin(rows))
  held_out = again.summary["held_out"]
  assert "how hard they are to predict" in held_out["corrected_for"]
  assert abs(held_out["uncorrected"]["accuracy"] - accuracy) > 0.08
  low, high = held_out["intervals"]["accuracy"]
  assert low < accuracy < high and high - low < 0.25


def test_labels_from_one_end_of_a_column_get_a_score_that_is_said_not_to_hold():
  summary = fit(with_labels(NODES.a.nlargest(300).index), EDGES).summary
  assert not summary["held_out"]["holds"]
  assert "will not hold" in summary["warnings"][-1] and "'a'" in summary["warnings"][-1]


def test_the_graph_is_credited_only_where_it_helps(result):
  gain = result.summary["graph_gain"]
  assert gain["helps"] and gain["interval"][0] > 0
  # Only trees can see this rule, so linear experts alone would leave the credit to the graph.
  nodes, edges, _ = colored(size=500, signal=0, homophily=0)
  nodes["label"] = np.where(nodes.id < 300, (nodes.a > 0) ^ (nodes.b > 0), None)
  gain = fit(nodes, edges).summary["graph_gain"]
  assert not gain["helps"] and gain["without_edges"] > 0.9


def test_a_batch_to_label_is_varied_and_of_any_length(result):
  batch = result.label_next(30)
  assert (
    batch.id.is_unique and batch.id.min() >= 300 and (batch.prediction != batch.runner_up).all()
  )
  assert batch.prediction.value_counts().reindex(CLASSES).min() >= 4
  assert batch.confidence.mean() < result.predictions.confidence[300:].mean()
  assert result.label_next(10).equals(batch[:10])
  assert sorted(result.label_next(5000).id) == list(range(300, 1500))
  assert result.label_next(0).empty


@pytest.mark.parametrize(
  ("matrix", "warning"),
  [
    ([[80, 10], [9, 1]], "The model is no better"),
    ([[700, 200], [20, 80]], "Accuracy is no better"),
    ([[88, 2], [2, 8]], None),
  ],
)
def test_a_score_no_better_than_the_majoritys_is_called_that(matrix, warning):
  classes, predicted = np.divmod(np.repeat(range(4), np.ravel(matrix)), 2)
  found = majority_warnings(assess(np.eye(2)[predicted], predicted, classes))
  assert [own[: len(warning or "")] for own in found] == [warning] * bool(warning)


def test_results_print_in_a_few_lines_and_as_escaped_html():
  result = fit(NODES[:200].replace("red", "<b>"), positive="<b>")
  for shown in (result, result.predictions, result.model, result.shortlist):
    assert len(repr(shown)) < 1200 and repr(shown).count("\n") < 12
    assert "<b><" not in shown._repr_html_() and "'<b>'" not in shown._repr_html_()
  assert "&lt;b&gt;" in result.shortlist._repr_html_()
