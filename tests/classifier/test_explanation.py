"""Explanations of graphs with a planted cause."""

import dataclasses
import json
import pathlib

import numpy as np
import pandas as pd
import pytest
from absl import flags

from nodereg_jax.classifier import explain, fit, load
from nodereg_jax.classifier.explanation.attribution import log_odds
from nodereg_jax.cli import explain as command
from nodereg_jax.errors import InputError
from nodereg_jax.report.explanation import describe_importance
from tests.labelled_graphs import counting_graph

STORED = pathlib.Path(__file__).parent / "stored"


def random_edges(rng, size, count):
  return pd.DataFrame(rng.integers(size, size=(count, 2)), columns=["source", "target"])


def first_labels(classes, count):
  return np.where(np.arange(len(classes)) < count, classes, None)


def ranking(result, part="columns"):
  return {own["name"]: own["importance"] for own in result.summary["importance"][part]}


@pytest.fixture(scope="module")
def shops():
  """Many views make a shop big. The last shop has no edges."""
  rng, size = np.random.default_rng(0), 300
  nodes = pd.DataFrame({"id": range(size), "name": [f"Shop no. {i}" for i in range(size)]})
  nodes["views"] = rng.integers(1000, size=size)
  nodes["age"] = rng.normal(size=size)
  nodes["town"] = rng.choice(["ayr", "bath", "cork"], size)
  nodes["opened"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=size), "D")
  nodes.loc[[200, size - 1], "views"] = 987
  nodes["label"] = first_labels(np.where(nodes["views"] > 600, "big", "small"), 80)
  edges = random_edges(rng, size - 1, 3 * size)
  return fit(nodes, edges), nodes, edges


def test_one_column_among_noise(shops):
  result, nodes, edges = shops
  importance = result.summary["importance"]
  assert (importance["measured"], importance["total"], importance["relations"]) == (5, 5, [])
  (name, first), *others = ranking(result).items()
  assert name == "views" and 0.3 < first < 0.6
  assert all(0 <= loss < 0.05 for _, loss in others)
  assert describe_importance(importance).startswith("Matters most: 'views' (")

  found = explain(result.model, nodes, edges, node="200")
  assert (found.id, found.name, found.prediction) == (200, "Shop no. 200", "big")
  assert found.confidence == result.model.predict(nodes, edges).confidence[200]
  first = found.columns.iloc[0]
  assert (first["column"], first["of"], first["value"]) == ("views", "node", "987")
  assert first["effect"] > 2 and first["probability_without"] < found.probability
  own = found.columns[found.columns["of"] == "node"].set_index("column")["value"]
  assert own["town"] == nodes["town"][200] and own["opened"] == str(nodes["opened"][200].date())
  assert len(repr(found).splitlines()) < 10 and "views" in found._repr_html_()

  opposite = explain(result.model, nodes, edges, node=200, positive="small")
  assert (opposite.prediction, opposite.explained) == ("big", "small")
  assert opposite.columns["effect"][0] == pytest.approx(-first["effect"], rel=0.2)


def test_notes_and_errors(shops):
  result, nodes, edges = shops
  trained, isolated = (explain(result.model, nodes, edges, node=node) for node in (3, 299))
  assert trained.was_trained_on and "trained on this node's label" in trained.notes[0]
  assert "no edges" in isolated.notes[0] and isolated.neighbors.empty
  assert isolated.columns["column"][0] == "views" and set(isolated.columns["of"]) == {"node"}
  with pytest.raises(InputError, match="There is no node '300'"):
    explain(result.model, nodes, edges, node=300)
  with pytest.raises(InputError, match="There is no class 'huge'"):
    explain(result.model, nodes, edges, node=3, positive="huge")


def test_a_value_that_the_model_set_aside_is_no_cause(shops):
  result, nodes, edges = shops
  found = explain(result.model, nodes.assign(age=nodes["age"].drop(200)), edges, node=200)
  assert "age" not in set(found.columns.query("of == 'node'")["column"])


def test_a_hub_has_small_effects_from_a_few_of_its_neighbours(shops):
  result, nodes, edges = shops
  added = nodes.sample(5000, replace=True, random_state=0).assign(id=range(300, 5300), label=None)
  spokes = pd.DataFrame({"source": 200, "target": added["id"]})
  found = explain(result.model, pd.concat([nodes, added]), pd.concat([edges, spokes]), node=200)
  assert found.degree > 5000 and len(found.neighbors) == 20
  assert found.neighbors["effect"].abs().max() < 0.05
  assert "20 likeliest to matter" in found.notes[0] and "rough" in found.notes[1]


def test_an_exclusive_or_in_a_table_too_wide_to_measure_whole():
  rng = np.random.default_rng(0)
  x = rng.normal(size=(700, 48)).astype(np.float32)
  x[:, [40, 45]] = rng.random((700, 2)) < 0.4
  result = fit(x, None, first_labels((x[:, 40] != x[:, 45]).astype(int), 450))
  assert result.summary["importance"]["measured"] < result.summary["importance"]["total"] == 48
  names, losses = zip(*ranking(result).items(), strict=True)
  assert set(names[:2]) == {"feature 40", "feature 45"} and len(names) == 15
  assert losses[1] > 0.3 > 0.05 > losses[2]
  assert set(explain(result.model, x, node=600).columns["column"][:2]) == set(names[:2])


def test_a_column_that_acts_only_through_neighbours():
  graph = counting_graph(0, nodes=500)
  result = fit(dataclasses.replace(graph, labels=np.where(np.arange(500) < 95, graph.labels, -1)))
  (name, first), (_, second), *_ = ranking(result).items()
  assert name == "feature 0" and first > 4 * second

  flagged = graph.adjacency @ graph.features[:, 0]
  node = 95 + int(np.argmax((flagged == 5)[95:]))
  found = explain(result.model, graph, node=node, positive=2)
  assert tuple(found.columns.iloc[0][["column", "of"]]) == ("feature 0", "neighbors")
  assert found.columns["effect"][0] > 0
  effects, has_flag = found.neighbors["effect"], graph.features[found.neighbors["id"], 0] > 0
  assert has_flag[effects.argmax()] and effects[has_flag].mean() > effects[~has_flag].mean()


def test_one_word_in_a_text():
  rng, size = np.random.default_rng(0), 240
  words = [a + b for a in ("sun", "sea", "oak", "fox", "elm") for b in ("ton", "by", "ham", "wick")]
  is_spam = np.arange(size) % 3 == 0
  texts = [" ".join([*rng.choice(words, 6), *["winner"] * bool(own)]) for own in is_spam]
  nodes = pd.DataFrame({"id": range(size), "body": texts, "size": rng.normal(size=size)})
  nodes["label"] = first_labels(np.where(is_spam, "spam", "fine"), 60)
  result = fit(nodes, text=["body"])
  assert ranking(result)["body"] > 0.3 > 0.05 > ranking(result)["size"]
  first = explain(result.model, nodes, node=120).columns.iloc[0]
  assert first["column"] == "body" and first["value"].startswith("winner") and first["effect"] > 0


@pytest.fixture(scope="module")
def clubs():
  """No features. Friends share a club, and node 300 has one friend and three colleagues."""
  rng, size = np.random.default_rng(0), 300
  friends = random_edges(rng, size, 6 * size).query("source % 2 == target % 2")
  others = [random_edges(rng, size, 3 * size).assign(type=name) for name in ("work", "street")]
  planted = {"source": 300, "target": [11, 200, 202, 204], "type": ["friend", *["work"] * 3]}
  edges = pd.concat([friends.assign(type="friend"), *others, pd.DataFrame(planted)])
  labels = {node: ["chess", "golf"][node % 2] for node in range(90)}
  return fit(None, edges, labels, edge_type="type", directed=False), edges


def test_one_relation_among_several(clubs):
  (name, first), *others = ranking(clubs[0], "relations").items()
  assert name == "friend" and first > 0.25 and len(others) == 2
  assert all(loss < 0.03 for _, loss in others)
  assert "'friend' edges" in describe_importance(clubs[0].summary["importance"])


def test_one_labelled_neighbour_decides_a_node(clubs):
  result, edges = clubs
  found = explain(result.model, None, edges, node=300)
  first = found.neighbors.iloc[0]
  assert found.prediction == "golf" and found.columns.empty
  assert (first["id"], first["label"], first["relation"]) == (11, "golf", "friend")
  assert first["effect"] > 3 * found.neighbors["effect"][1:].abs().max()
  assert found.neighbors["label"][1:].isna().all()


def test_a_column_of_another_kind_of_node_along_directed_edges():
  rng, size = np.random.default_rng(0), 120
  papers = pd.DataFrame({"paper": range(size)})
  papers["label"] = first_labels(np.array(["maths", "art"])[papers["paper"] % 2], 40)
  authors = pd.DataFrame({"author": [f"a{i}" for i in range(200)], "field": ["sums", "oils"] * 100})
  written = np.repeat(range(size), 3)
  writers = authors["author"].to_numpy()[2 * rng.integers(100, size=len(written)) + written % 2]
  graph = (
    {"papers": papers, "authors": authors},
    pd.DataFrame({"paper": written, "author": writers}),
  )
  model = fit(*graph, directed=True).model
  found = explain(model, *graph, node=101)
  assert tuple(found.columns.iloc[0][["of", "value"]]) == ("neighbors", "100% oils")
  assert set(found.neighbors["relation"]) == {"out"} and found.neighbors["prediction"].isna().all()
  with pytest.raises(InputError, match="a kind that the model does not classify"):
    explain(model, *graph, node="a3")


def test_log_odds_tell_apart_probabilities_that_round_to_one():
  logits = np.array([[60.0, 0, 0], [50, 0, 0]])
  np.testing.assert_allclose(log_odds(logits, 0), [60 - np.log(2), 50 - np.log(2)])


@pytest.mark.parametrize("name", ["v3_decimal_comma", "v3_defence", "v3_sampled"])
def test_the_command_explains_a_released_model(name, tmp_path, capsys):
  folder, out, values = STORED / name, tmp_path / "why.json", flags.FlagValues()
  tables = folder / "nodes.csv", folder / "edges.csv"
  expected = load(folder).predict(*tables).to_frame().iloc[-1]
  command.define(values)
  arguments = {"model": folder, "nodes": tables[0], "edges": tables[1], "out": out}
  values(["explain", f"--node={expected['id']}", *(f"--{k}={v}" for k, v in arguments.items())])
  assert command.main(values) == 0
  written, printed = json.loads(out.read_text()), capsys.readouterr().out
  assert all(written[key] == expected[key] for key in ("id", "prediction", "confidence"))
  assert written["columns"][0]["column"] in printed
