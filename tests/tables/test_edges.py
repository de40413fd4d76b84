import dataclasses

import numpy as np
import pandas as pd
import pytest

from nodereg_jax.errors import InputError
from nodereg_jax.tables import read_graph
from nodereg_jax.tables.description import describe_edges
from nodereg_jax.tables.schema import EdgeSchema
from tests.tables.graphs import csv, edges, feature

RNG = np.random.default_rng(0)
IDS = [f"n{i}" for i in range(12)]
MATRIX = np.triu(RNG.random((12, 12)) < 0.3, 1).astype(int)
PAIRS = np.argwhere(MATRIX)


def nodes(ids):
  return csv("id,x,label", [(own, i, "ab"[i % 2]) for i, own in enumerate(ids)])


def pairs(read, ids=range(12)):
  position = {str(own): i for i, own in enumerate(ids)}
  return sorted([position[str(u)], position[str(v)]] for u, v in edges(read))


def test_direction_and_repeated_edges(read):
  links = "from,to\n007,NA\nNA,007\n007,NA\nNA,Müller\n"
  assert list(edges(read(edges=links)).values()) == [1] * 4
  assert list(edges(read(edges=links, directed=True)).values()) == [1] * 3


@pytest.mark.parametrize(
  "header, row",
  [
    ("score,dst_id,src_id", "0.5,{1},{0}"),
    (":START_ID,role,:END_ID", "{0},x,{1}"),
    ("#node1,node2,node1_string_id,node2_string_id,score", "{0},{1},9606.{0},9606.{1},0.5"),
    ("protein1,protein2,combined_score", "{0},{1},700"),
    ("start_date,end_date,fromUser,toUser", "2020-01-01,2020-01-02,{0},{1}"),
    ("id,user_id,friend_id,since", "e{0}-{1},{0},{1},2019"),
    ("payer,payee,start_hour,end_hour", "{0},{1},1,2"),
    ("goals1,goals2,home_id,away_id", "1,2,{0},{1}"),
    ("from_branch,to_branch,from_account,to_account", "1,2,{0},{1}"),
    ("src,dst,target", "{0},{1},1"),
    ("from,to,source", "{0},{1},web"),
    ("cited,citing", "{1},{0}"),
    (",0,1", "7{0}{1},{0},{1}"),
    ("head,relation,tail", "{0},likes,{1}"),
    (None, "{0},likes,{1}"),
    (None, "{0},{1},1289241911"),
  ],
)
def test_the_ends_are_found_by_their_usual_names(read, header, row):
  links = csv(header, [[row.format(*pair)] for pair in PAIRS])
  found = read(nodes(range(12)), links, directed=True)
  assert pairs(found) == PAIRS.tolist() and set(edges(found).values()) == {1}


@pytest.mark.parametrize(
  "ids, text",
  [
    (range(12), csv(None, MATRIX)),
    (range(1, 13), csv(None, MATRIX.astype(float), " ")),
    (IDS, csv(None, MATRIX)),
    (range(12), pd.DataFrame(MATRIX).to_csv()),
    (IDS, pd.DataFrame(MATRIX).to_csv(index=False)),
    (IDS, pd.DataFrame(MATRIX, IDS, IDS).iloc[::-1].to_csv()),
    (IDS, pd.DataFrame(MATRIX, IDS, IDS).iloc[::-1, ::-1].to_csv(index=False)),
    (IDS, pd.DataFrame(MATRIX, IDS, IDS).to_csv(index_label="name")),
    (IDS, pd.DataFrame(MATRIX, IDS, IDS).iloc[::-1]),
    (range(12), pd.DataFrame(MATRIX)),
    (range(12), csv(None, PAIRS.T)),
    (range(12), csv(None, [[f"{end:.18e}" for end in ends] for ends in PAIRS.T], " ")),
    (range(12), pd.DataFrame(PAIRS.T).to_csv()),
    (range(12), pd.DataFrame(PAIRS.T).to_csv(index=False)),
    (range(12), pd.DataFrame(PAIRS.T)),
  ],
  ids=lambda value: "",
)
def test_edges_as_a_matrix(read, ids, text):
  assert pairs(read(nodes(ids), text, directed=True), ids) == PAIRS.tolist()


@pytest.mark.parametrize(
  "ids, text, message",
  [
    (range(11, -1, -1), csv(None, MATRIX), "adjacency matrix of 12 nodes without ids.*order"),
    (range(9), csv(None, MATRIX), "adjacency matrix .* 9 nodes are listed"),
    (range(12), csv(None, MATRIX[:, 4:]), "looks like a matrix"),
    (IDS, pd.DataFrame(MATRIX[:, 4:], IDS).add_prefix("event").to_csv(), "looks like a matrix"),
    (IDS, pd.DataFrame(MATRIX, IDS).add_prefix("event").to_csv(), "looks like a matrix"),
    (range(12), csv("a,b,goals1,goals2", [(u, v, u % 2, 1) for u, v in PAIRS]), "source="),
    (range(12), csv(None, [(i, i % 2, (i + 1) % 12) for i in range(12)]), "source="),
    (range(12), csv(None, (np.arange(12)[:, None] + range(4)) % 12), "several neighbours"),
    (range(12), csv("id,label", enumerate([0, 1] * 6)), "no table of edges"),
  ],
)
def test_what_is_no_table_of_edges_is_refused(read, ids, text, message):
  with pytest.raises(InputError, match=message):
    read(nodes(ids), text)


def test_a_model_that_kept_no_names_takes_two_ends_in_their_order(read):
  links = csv("cited,citing", PAIRS)
  schema = read(nodes(range(12)), links).schema
  schema = dataclasses.replace(schema, edges=(EdgeSchema("edges"),))
  assert pairs(read(nodes(range(12)), links, schema=schema, directed=True)) == PAIRS.tolist()


TYPED = [(u, v, ["likes", "Likes", "hates"][i % 3]) for i, (u, v) in enumerate(PAIRS)]


@pytest.mark.parametrize("name", ["type", "how", "label", ":TYPE"])
def test_each_type_is_a_relation(read, name):
  found = read(nodes(range(12)), csv(f"u,v,{name}", TYPED), directed=True)
  assert list(found.dataset.relations) == ["likes", "hates"]
  assert set(edges(found, "hates")) == {(str(u), str(v)) for u, v in PAIRS[2::3]}
  assert f"{name!r} gives the relations" in describe_edges(found.schema)


def test_a_flag_names_a_numbered_type_and_later_tables_keep_the_relations(read):
  rows = [(u, v, i % 2) for i, (u, v) in enumerate(PAIRS)]
  found = read(nodes(range(12)), csv("u,v,channel", rows), edge_type="channel")
  later = read(nodes(range(12)), "u,v,channel\n0,1,1.0\n2,3,9\n", schema=found.schema)
  assert [matrix.nnz for matrix in later.dataset.relations.values()] == [0, 2]
  assert later.dataset.adjacency.nnz == 4 and "unseen" in later.warnings[0]
  with pytest.raises(InputError, match="lacks a column.*'channel'"):
    read(nodes(range(12)), "u,v\n0,1\n", schema=found.schema)


def test_gephis_directions_are_no_relations(read):
  rows = [(u, v, ["Directed", "Undirected"][i % 2]) for i, (u, v) in enumerate(PAIRS)]
  assert not read(nodes(range(12)), csv("Source,Target,Type", rows)).dataset.relations


def test_rare_types_share_a_relation(read):
  rows = [(i % 12, i // 12, f"t{i % 40}") for i in range(120)]
  found = read(nodes(range(12)), csv("u,v,type", rows), directed=True).dataset
  assert len(found.relations) == 16 and sum(m.nnz for m in found.relations.values()) == 120


def test_numbers_and_dates_are_summarised_as_pandas_would():
  links = pd.DataFrame({
    "source": RNG.integers(10, size=60),
    "target": RNG.integers(11, size=60),
    "weight": np.where(RNG.random(60) < 0.1, np.nan, RNG.normal(size=60)),
    "time": pd.to_datetime(RNG.integers(500, size=60), unit="D"),
  })  # fmt: skip
  found = read_graph(pd.DataFrame({"id": range(12), "label": ["a", "b"] * 6}), links)
  assert set(edges(found).values()) == {1}
  links["time"] = (links.time - pd.Timestamp(0)).dt.days
  statistics = {
    "mean": "mean",
    "minimum": "min",
    "maximum": "max",
    "spread": lambda x: x.std(ddof=0),
  }
  for side, end in (("in", "target"), ("out", "source")):
    counts = links[end].value_counts().reindex(range(12), fill_value=0)
    np.testing.assert_allclose(feature(found, f"edges {side}"), np.log1p(counts), rtol=1e-6)
    for column in ("weight", "time"):
      for name, how in statistics.items():
        expected = links.groupby(end)[column].agg(how).reindex(range(12))
        np.testing.assert_allclose(feature(found, f"{column}: {name} {side}"), expected, rtol=1e-5)


def test_edge_columns_that_hold_labels_or_cannot_be_read_are_left_out(read):
  rows = [(u, v, "ab"[u % 2], u % 2, "01/02/2020", u + v) for u, v in PAIRS]
  found = read(nodes(range(12)), csv("u,v,side,source_label,day,amount", rows))
  assert [column.name for column in found.schema.edges[0].used] == ["amount"]
  assert not found.dataset.relations and "--dates" in found.warnings[0]


@pytest.mark.parametrize("elsewhere, used", [(-1, ["amount"]), (1, ["amount", "src_fraud"])])
def test_a_label_that_was_copied_onto_the_edges_is_named(read, elsewhere, used):
  copied = lambda i: i % 2 if i < 40 else elsewhere
  rows = [(i, (i + step) % 60, copied(i), (i + step) % 3) for i in range(60) for step in (1, 2)]
  found = read(nodes(range(40)), csv("u,v,src_fraud,amount", rows), allow_unlisted=True)
  assert [column.name for column in found.schema.edges[0].used] == used
  assert "'src_fraud'" in found.warnings[0]


def test_later_tables_find_their_relations_by_name(read):
  calls, texts = "u,v,amount\n0,1,2\n1,2,3\n", "u,v,amount\n0,2,\n"
  found = read(nodes(range(3)), {"calls.csv": calls, "texts.csv": texts})
  later = read(
    nodes(range(3)), {"texts_feb.csv": texts, "calls_feb.csv": calls}, schema=found.schema
  )
  assert edges(later, "texts") == edges(found, "texts") and not later.warnings
  found = read(nodes(range(3)), {"calls.csv": texts, "texts.csv": texts})
  later = read(nodes(range(3)), {"a.csv": texts, "b.csv": texts}, schema=found.schema)
  assert "a.csv stands for 'calls'" in later.warnings[0]


@pytest.mark.parametrize(
  "text",
  [
    "% sym positive\n% 3 3\n0 1 2\n1 2 1\n2 0 1\n",
    "# src dst weight\n0 1 2\n1 2 1\n2 0 1\n",
    "u,v,w\n0,1,2\nu,v,w\n1,2,1\n2,0,1\n",
    "0 1 {'weight': 2}\n1 2 {'weight': 1}\n2 0 {'weight': 1.0}\n",
    "0::1::2\n1::2::1\n2::0::1\n",
  ],
)
def test_edge_lists_as_archives_publish_them(read, text):
  found = read(nodes(range(5)), text, directed=True)
  assert edges(found) == {("0", "1"): 2, ("1", "2"): 1, ("2", "0"): 1}


def test_tables_with_weights_on_other_scales_count_alike(read):
  found = read(nodes(range(3)), {"pays.csv": "u,v,weight\n0,1,5000\n", "calls.csv": "u,v\n1,2\n"})
  assert set(edges(found).values()) == {1} and list(found.dataset.relations) == ["pays", "calls"]
