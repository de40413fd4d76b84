"""`report.html`, rendered from the summary of one tiny fit and from edits of it."""

import html
import json
import re

import numpy as np
import pandas as pd
import pytest

from nodereg_jax import storage
from nodereg_jax.classifier import fit, scores
from nodereg_jax.config import Fitting
from nodereg_jax.report import charts
from nodereg_jax.report.page import report_html

MARKUP = '"><script>alert(1)</script>'
GAIN = {"score": "macro_f1", "with_edges": 0.81, "without_edges": 0.8, "interval": [-0.02, 0.04]}


@pytest.fixture(scope="module")
def summary():
  rng, size = np.random.default_rng(0), 160
  leaves = np.arange(size) % 5 == 0
  nodes = pd.DataFrame({
    "id": [f"c{i}" for i in range(size)],
    "name": [f"Customer {i}" for i in range(size)],
    "spend": 2.5 * leaves + rng.normal(size=size),
    "status": np.where(np.arange(size) < 100, np.where(leaves, "leaves", "stays"), ""),
  })  # fmt: skip
  config = Fitting(method="erm", settings={"epochs": 5})
  fitted = fit(nodes, label="status", positive="leaves", config=config)
  read_back = json.loads(storage.json_bytes(fitted.summary))
  return read_back | {"held_out": assessed(wrong=5), "warnings": []}


def assessed(wrong, **changes):
  """100 labels, of which 20 are of class 0, and the first `wrong` are predicted wrongly."""
  classes = (np.arange(100) % 5 > 0).astype(int)
  predicted = np.where(np.arange(100) < wrong, 1 - classes, classes)
  found = scores.assess(0.1 + 0.8 * np.eye(2)[predicted], predicted, classes)
  return found | {"holds": True, "corrected_for": [], "uncorrected": found["scores"]} | changes


def text_of(markup):
  return " ".join(html.unescape(re.sub("<[^>]*>", "", markup)).split())


def section(summary, name):
  return text_of(re.search(f'<section id="{name}">(.*?)</section>', report_html(summary), re.S)[1])


def headline(summary):
  return text_of(re.search('<p class="headline.*?</p>', report_html(summary), re.S)[0])


def test_the_answer_comes_first_and_the_experts_last(summary):
  page = report_html(summary | {"warnings": ["Take care."]})
  order = ["opening", "next", "why", "warnings", "scores", "picture", "input", "experts"]
  assert re.findall('<section id="(.*?)"', page) == order
  assert set(re.findall('href="#(.*?)"', page)) <= set(re.findall(' id="(.*?)"', page))
  assert "<h1>Predicting “status”</h1>" in page
  assert re.search(
    "right an estimated 95.0%.*guessing “stays” would be right 80.0%", headline(summary)
  )


def test_the_test_score_leads(summary):
  assert "93.0% of the time on the test labels" in headline(summary | {"test": assessed(wrong=7)})


def test_nodes_have_their_names_and_tables_their_format(summary):
  steps = section(summary, "next")
  for node in summary["label_next"] + summary["shortlist"]["first"] + summary["suspects"]["first"]:
    assert f"Customer {node['id'][1:]} {node['id']}" in steps
  page = report_html(summary, "parquet")
  assert "Customer 7 (c7)" in page
  assert "shortlist.parquet" in page and ".csv" not in page


def test_the_users_text_is_escaped(summary):
  hostile = json.dumps(summary)
  for word in ("leaves", "stays", "status", "spend", "Customer"):
    hostile = hostile.replace(word, json.dumps(f"{MARKUP}\x1b{word}")[1:-1])
  page = report_html(json.loads(hostile) | {"warnings": [MARKUP]})
  assert "&lt;script&gt;" in page and "&amp;lt;" not in page
  assert not any(part in page for part in ("<script", "\x1b", "http", "src="))


@pytest.mark.parametrize("helps", [False, True])
def test_the_graph_is_credited_only_if_it_helps(summary, helps):
  opening = section(summary | {"graph_gain": GAIN | {"helps": helps}}, "opening")
  assert ("The graph helps" in opening) == helps
  assert ("The graph adds nothing" in opening) != helps


def test_a_score_like_the_majoritys_is_called_that(summary):
  poor = summary | {"held_out": assessed(wrong=50)}
  assert headline(poor).startswith("The model is no better than always guessing “stays”")
  steps = section(poor, "next")
  assert "Do not act on these predictions" in steps and "Use the predictions" not in steps
  assert "accuracy is no better" in headline(summary | {"held_out": assessed(wrong=22)})


def test_a_score_that_will_not_hold_is_not_claimed(summary):
  why = "The score will not hold for the unlabelled nodes: they are newer."
  warnings = ["Some other trouble. " * 50] * 20 + [why]
  doubtful = summary | {"held_out": assessed(wrong=5, holds=False), "warnings": warnings}
  assert "will not hold" in headline(doubtful) and "%" not in headline(doubtful)
  opening, steps = section(doubtful, "opening"), section(doubtful, "next")
  assert why in opening and opening.count("Some other trouble") < 25
  assert "Label a random sample" in steps and "Work down the shortlist" not in steps
  assert section(doubtful, "warnings").count("Some other trouble") == 1000


def test_a_shortlist_like_a_random_one_is_not_advised(summary):
  for low, helps in (0.1, False), (0.6, True):
    threshold = summary["shortlist"]["threshold"] | {"precision_interval": [low, 0.9]}
    shortlist = summary["shortlist"] | {"threshold": threshold, "share": 0.2, "length": 12}
    steps = section(summary | {"shortlist": shortlist}, "next")
    assert ("Work down the shortlist" in steps) == helps
    assert ("no better than picking nodes at random" in steps) != helps


def test_a_correction_is_named(summary):
  plain = assessed(wrong=1)["scores"]
  held_out = assessed(wrong=5, corrected_for=["their classes"], uncorrected=plain)
  corrected = summary | {"held_out": held_out}
  assert "after a correction" in headline(corrected)
  assert "95.0% with the correction and 99.0% without it" in section(corrected, "opening")
  assert "plain counts of held-out labels, without the weights" in section(corrected, "scores")


def test_importance_is_in_points_of_accuracy(summary):
  columns = [{"name": "spend", "importance": 0.125}]
  importance = {"columns": columns, "relations": [], "measured": 1, "total": 3}
  why = section(summary | {"importance": importance}, "why")
  assert "spend\N{MINUS SIGN}12.5" in why and "Of the 3 columns, 1 " in why


def test_without_held_out_labels_or_unlabelled_nodes(summary):
  nobody = {"nodes": 0, "predicted_counts": [0, 0], "mean_confidence": None, "situations": {}}
  absent = dict.fromkeys(["held_out", "shortlist", "sets", "graph_gain", "importance"])
  bare = summary | absent | {"unlabelled": nobody, "label_next": [], "label_column": None}
  assert "too few labels" in headline(bare)
  assert "Every node has a label" in section(bare, "next")


def test_the_threshold_lies_on_the_curve():
  chart = charts.precision_recall_chart({
    "curve": {"thresholds": [0.9, 0.1], "recall": [0.25, 1.0], "precision": [1.0, 0.25]},
    "threshold": {"probability": 0.5, "recall": 0.5, "precision": 0.75},
    "share": 0.25,
  })  # fmt: skip
  assert chart.mark == (chart.width / 2, chart.height / 4) and chart.chance == 0.75 * chart.height
  assert chart.line.split()[2] == f"{chart.mark[0]},{chart.mark[1]}"
