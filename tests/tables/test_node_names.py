import networkx as nx
import pytest

from nodereg_jax.config import Reading
from nodereg_jax.tables import read_graph

EDGES = "source,target\na,b\nb,c\nc,d\n"
PEOPLE = ["Dee", "Bo", "Al", "Cy"]
BY_ID = {"a": "Al", "b": "Bo", "c": "Cy", "d": "Dee"}


def nodes(**columns):
  columns = {"id": "dbac", "group": "xyxy"} | columns
  rows = [columns, *zip(*columns.values(), strict=True)]
  return "".join(",".join(row) + "\n" for row in rows)


def names_of(read):
  dataset = read.dataset
  if dataset.node_names is None:
    return None
  return dict(zip(dataset.node_ids, dataset.node_names, strict=True))


@pytest.mark.parametrize(
  "header", ["name", "Title", "displayName", "Full Name", "user_name", "screen_name", "Label"]
)
def test_names_follow_their_nodes_in_fit_and_predict(read, header):
  table = nodes(**{header: PEOPLE})
  trained = read(table, EDGES, label="group")
  assert names_of(trained) == BY_ID
  assert names_of(read(table, EDGES, schema=trained.schema)) == BY_ID


def test_the_best_column_wins_and_others_fill_its_gaps(read):
  table = nodes(name=["Dee", "", "n/a", "Cy"], username=["dee1", "bo2", "", "cy4"])
  assert names_of(read(table, EDGES, label="group")) == BY_ID | {"a": "", "b": "bo2"}


@pytest.mark.parametrize(
  "columns",
  [
    {"title": ["Dr", "Dr", "Ms", "Ms"]},
    {"name": ["", "", "", ""]},
    {"label": ["0.1", "0.2", "0.3", "0.4"]},
    {"Label": "dbac"},
    {"company_name": PEOPLE},
  ],
)
def test_columns_that_name_no_node_are_not_used(read, columns):
  assert names_of(read(nodes(**columns), EDGES, label="group")) is None


def test_neither_the_label_nor_the_id_is_a_name(read):
  table = "name,title\na,x\nb,y\nc,x\nd,z\n"
  trained = read(table, EDGES, id="name", label="title")
  assert names_of(trained) is None
  assert names_of(read(table, EDGES, schema=trained.schema)) is None
  renamed = table.replace("name", "username")
  assert names_of(read(renamed, EDGES, schema=trained.schema, id="username")) is None


def test_every_kind_has_its_own_names(read):
  tables = {
    "users.csv": "user_id,name,label\n1,Al,x\n2,Bo,y\n3,Cy,x\n4,,y\n",
    "products.csv": "product_id,product_name\n1,Kettle\n2,Lamp\n",
  }
  dataset = read(tables, "user_id,product_id\n1,1\n2,2\n3,1\n4,2\n").dataset
  assert dataset.node_names.tolist() == ["Al", "Bo", "Cy", "", "Kettle", "Lamp"]


def test_a_graph_files_display_label_is_the_name(tmp_path):
  graph, path = nx.path_graph("abcd"), tmp_path / "graph.gexf"
  nx.set_node_attributes(graph, BY_ID, "label")
  nx.set_node_attributes(graph, dict(zip("abcd", "xyxy", strict=True)), "group")
  nx.write_gexf(graph, path)
  assert names_of(read_graph(path, path, None, Reading(label="group"))) == BY_ID
