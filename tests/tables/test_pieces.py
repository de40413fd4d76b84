import numpy as np
import pandas as pd
import pytest

from nodereg_jax.errors import InputError
from nodereg_jax.tables import read_graph
from tests.tables.graphs import EDGES, NODES, assert_same, csv, edges, feature, labels

LABELS = "id,label\n1,a\n2,b\n"


def sizes(read):
  return np.bincount(read.dataset.node_kinds).tolist()


@pytest.mark.parametrize(
  "listed, written",
  [
    ("100000", "1e+05"),
    ("7", "7.0"),
    ("7.0", "7"),
    ("ü", "u\u0308"),
    ("a b", "a\u00a0 b"),
    ("007", "7"),
  ],
)
def test_an_edge_finds_its_node_in_another_spelling(read, listed, written):
  found = read(f"id,x,label\n{listed},1,a\nz,2,b\n", f"u,v\n{written},z\n")
  assert (listed, "z") in edges(found) and len(found.dataset.ids) == 2


def test_ids_that_differ_in_one_table_stay_apart(read):
  nodes = csv("id,label", zip(["007", "7", "250", "250.0", "12e3", "12000"], "ababab", strict=True))
  found = read(nodes, "u,v\n007,250.0\n7.0,12e3\n", directed=True)
  assert set(edges(found)) == {("007", "250.0"), ("7", "12e3")} and sizes(found) == [6]
  assert sizes(read(None, "u,v\n1,007\n2,7\n1,7.0\n", LABELS)) == [4]


def test_nodes_may_occur_in_the_edges_alone(read):
  for found in (read(LABELS, "3 1\n2 4\n"), read(None, "3 1\n2 4\n", LABELS)):
    assert found.dataset.ids[found.dataset.rows].tolist() == ["1", "2", "3", "4"]
    assert labels(found) == {"1": "a", "2": "b"}


def test_a_flag_allows_them_beside_features(read):
  found = read(NODES, EDGES + "new,NA,1\n", allow_unlisted=True)
  assert np.isnan(feature(found, "size")[-1]) and "'new'" in found.warnings[0]


def test_labels_in_a_file_of_their_own(read):
  features = "".join(line.rpartition(",")[0] + "\n" for line in NODES.split())
  own = "id,class,note\nNA,y,p\n9007199254740993,x,q\n007,x,q\n"
  assert_same(read(features, labels=own), read())
  assert_same(read(NODES.replace(",x", ",y"), labels=own.replace("class", "label")), read())
  with pytest.raises(InputError, match="labels.csv, row 5: unknown id 'gone'"):
    read(features, labels=own + "gone,x,q\n")


def test_features_without_a_header_keep_their_last_column_beside_a_file_of_labels(read):
  assert read("1,0.5,3\n2,0.7,4\n", "1,2\n", "tx,class\n1,a\n2,b\n").dataset.features.shape == (
    2,
    2,
  )


def test_a_node_table_needs_no_edges(read):
  assert labels(read(NODES, None)) == labels(read()) and not edges(read(NODES, None))


def test_node_tables_are_stacked_or_joined(read):
  header, *rows = (line.split(",") for line in NODES.split())
  part = lambda rows, at: csv(None, [[row[i] for i in at] for row in [header, *rows]])
  below = {"a.csv": part(rows[:2] + rows[3:], range(5)), "b.csv": part(rows[2:3], range(4))}
  beside = {"a.csv": part(rows, [0, 2, 3]), "b.csv": part(rows[::-1], [0, 4, 1])}
  assert_same(read(below), read())
  assert_same(read(beside), read())
  with pytest.raises(InputError, match="b.csv, row 2: duplicate id '007'.*a.csv, row 2"):
    read({"a.csv": NODES, "b.csv": NODES})


CUSTOMERS = csv("customer_id,label", [(i, "ab"[i % 2]) for i in range(8)])
PAIRS = [(i, (3 * i + 1) % 8) for i in range(8)]


@pytest.mark.parametrize(
  "header, reading, expected, is_warned",
  [
    ("customer_id,merchant_id", {}, [8, 8], True),
    ("merchant_id,customer_id", {}, [8, 8], True),
    ("customer_id,merchant_id", {"bipartite": True}, [8, 8], False),
    ("customer_id,merchant_id", {"bipartite": False}, [8], False),
    ("source,target", {"bipartite": True}, [8, 8], False),
    ("source,target", {}, [8], False),
    ("customer_id,friend_id", {}, [8], False),
    ("from_customer,to_customer", {"bipartite": True}, [8], False),
    ("customer_id,sponsor_id", {}, [8], True),
  ],
)
def test_whether_the_second_end_is_another_kind(read, header, reading, expected, is_warned):
  found = read(CUSTOMERS, csv(header, PAIRS), **reading)
  assert (sizes(found), len(found.dataset.rows), bool(found.warnings)) == (expected, 8, is_warned)
  assert sizes(read(CUSTOMERS, csv(header, PAIRS), schema=found.schema)) == expected


def test_a_few_first_ids_at_one_end_are_no_other_kind(read):
  assert sizes(read(CUSTOMERS, csv("customer_id,sponsor_id", [(i, i % 2) for i in range(8)]))) == [
    8
  ]


def test_labels_may_call_the_ids_something_else(read):
  found = read("customer_id,x\n1,3\n2,4\n", "u,v\n1,2", LABELS.replace("id", "client_id"))
  assert sizes(found) == [2] and labels(found) == {"1": "a", "2": "b"}


def test_tables_that_may_not_belong_together_are_named(read):
  tables = {"a.csv": CUSTOMERS.replace("customer_id", "id"), "b.csv": "id,pay\n0,1\n1,2\n"}
  assert "joined by id" in read(tables, "u,v\n0,1").warnings[0]
  assert "'2'" in read(None, "u,v\n0,1\n", LABELS).warnings[0]


def test_minus_one_in_a_series_may_be_a_class(read):
  assert set(labels(read(None, "u,v\n0,1", pd.Series([-1, 1]))).values()) == {-1, 1}
  found = read(None, "u,v\n0,1\n1,2", pd.Series([-1, 0, 1]), unlabelled=())
  assert found.dataset.class_names == [-1, 0, 1]


def test_one_table_may_list_both_sides(read):
  nodes = "id,label\nc1,a\nc2,b\nm1,\n"
  assert sizes(read(nodes, "customer,merchant\nc1,m1\nc2,m1\n")) == [3]


PAPERS = csv("paper_id,year,label", [(i, 2000 + i, "ab"[i % 2]) for i in range(6)])
AUTHORS = csv("author_id,age", [(i, 30 + i) for i in range(3)])
WRITES, CITES = [(i % 3, i) for i in range(6)], [(i, (i + 1) % 6) for i in range(6)]


@pytest.mark.parametrize(
  "papers, authors, writes, cites",
  [
    ("paper_id", "author_id", "author_id,paper_id", "citing_paper_id,cited_paper_id"),
    ("id", "id", "author,paper", "paper1,paper2"),
    ("paper_id", "author_id", "source,target", "source,target"),
  ],
)
def test_several_kinds_of_node_whose_ids_overlap(read, papers, authors, writes, cites):
  nodes = {
    "authors.csv": AUTHORS.replace("author_id", authors),
    "papers.csv": PAPERS.replace("paper_id", papers),
  }
  links = {"writes.csv": csv(writes, WRITES), "cites.csv": csv(cites, CITES)}
  found = read(nodes, links, directed=True)
  data = found.dataset
  assert sizes(found) == [6, 3] and data.rows.tolist() == list(range(6))
  assert sorted(zip(*data.relations["writes"].nonzero(), strict=True)) == sorted(
    (6 + a, p) for a, p in WRITES
  )
  assert sorted(zip(*data.relations["cites"].nonzero(), strict=True)) == CITES
  ages = data.features[:, list(data.feature_names).index("authors: age")]
  np.testing.assert_array_equal(ages, [np.nan] * 6 + [30, 31, 32])

  backwards = [dict(reversed(tables.items())) for tables in (nodes, links)]
  again = read(*backwards, schema=found.schema, directed=True).dataset
  np.testing.assert_array_equal(again.features, data.features)
  assert (again.relations["writes"] != data.relations["writes"]).nnz == 0
  with pytest.raises(InputError, match="needs a node table like 'authors'"):
    read({"papers.csv": nodes["papers.csv"]}, links, schema=found.schema)


def test_kinds_that_share_no_id_may_share_an_end(read):
  nodes = {"a.csv": "id,age,label\nu1,3,a\nu2,4,b\n", "b.csv": "id,price,mass\ni1,5,1\ni2,6,2\n"}
  found = read(nodes, "source,target\nu1,i1\ni2,u2\nu1,u2\n")
  assert sizes(found) == [2, 2] and len(edges(found)) == 6


@pytest.mark.parametrize(
  "nodes, links, message",
  [
    ("id,x,new_id,label\n95,1,0,a\n83,2,1,b\n", "u,v\n0,1\n", "row 2.*'new_id'.*id=.new_id"),
    ("id,name,label\n95,ann,a\n83,bob,b\n", "u,v\nann,bob\n", 'id="name"'),
    ("id,x,label\n1,1,a\n2,2,b\n", "u,v\n1,M1\n2,M2\n", "unknown id 'M1'.*bipartite=True"),
    ("id,label\nn1,a\nn2,b\n", "u,v\n1,2\n", "100% of the ids .* are in no edge"),
    ("id,label\nann,a\nbob,b\n", "u,v\nann,bob\nAnn,cy\n", "row 3: unknown id 'Ann'"),
    (LABELS, "u,v\n1,2\n1,NaN\n", "row 3: unknown id 'NaN'"),
  ],
)
def test_ids_that_do_not_join_are_explained(read, nodes, links, message):
  with pytest.raises(InputError, match=message):
    read(nodes, links)


FRAME = pd.DataFrame({"a": [1, 0, 2], "b": [0.5, 0.25, 2], "label": ["x", "y", None]})


@pytest.mark.parametrize(
  "index, ids",
  [
    (pd.Index([10, 30, 20]), [10, 30, 20]),
    (pd.Index(["p", "q", "r"]), ["p", "q", "r"]),
    (pd.Index([10, 30, 20], name="user"), [10, 30, 20]),
    (
      pd.MultiIndex.from_arrays([["s", "s", "t"], [10, 30, 20]], names=["site", "user"]),
      [10, 30, 20],
    ),
    (pd.MultiIndex.from_arrays([["s", "s", "t"], [7, 8, 7]]), [("s", 7), ("s", 8), ("t", 7)]),
  ],
)
def test_a_frames_index_may_hold_the_ids(index, ids):
  nodes, links = FRAME.set_axis(index), pd.DataFrame({"source": ids[:2], "target": ids[1:]})
  found = read_graph(nodes, links)
  assert labels(found) == {ids[0]: "x", ids[1]: "y"} and feature(found, "a").tolist() == [1, 0, 2]
  assert edges(read_graph(nodes, links, schema=found.schema)) == edges(found)


def test_a_default_index_is_the_id_only_if_the_first_column_cannot_be():
  links = pd.DataFrame({"source": [0], "target": [1]})
  assert labels(read_graph(FRAME, links)) == {1: "x", 0: "y"}
  assert labels(read_graph(FRAME[["b", "a", "label"]], links)) == {0: "x", 1: "y"}


def test_an_edge_frame_may_have_its_ends_in_the_index():
  links = pd.DataFrame({"one": [0], "other": [2], "amount": [3]}).set_index(["one", "other"])
  assert set(edges(read_graph(FRAME, links))) == {(0, 2), (2, 0)}


@pytest.mark.parametrize("given", [{1: "x", 0: "y", 2: -1}, pd.Series(["x", "y"], [1, 0])])
def test_labels_may_be_a_dict_or_series(given):
  links = pd.DataFrame({"source": [0, 2], "target": [1, 1]})
  assert labels(read_graph(None, links, given)) == {1: "x", 0: "y"}
