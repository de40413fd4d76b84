import gzip
import json

import numpy as np
import pandas as pd
import pytest

from nodereg_jax.data import limits
from nodereg_jax.errors import InputError
from tests.tables.graphs import (
  EDGES,
  NODES,
  assert_same,
  csv,
  dense,
  edges,
  feature,
  kinds,
  labels,
)


def each_line(change):
  return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def as_frame(text):
  header, *rows = (line.split(",") for line in text.split())
  return pd.DataFrame(rows, columns=header)


def test_the_clean_tables(read):
  clean = read()
  data = clean.dataset
  assert data.ids[data.rows].tolist() == ["007", "NA", "Müller", "9007199254740993"]
  assert labels(clean) == {"007": "x", "NA": "y", "9007199254740993": "x"}
  assert kinds(clean) == {"colour": "categorical", "joined": "date", "size": "numeric"}
  np.testing.assert_array_equal(feature(clean, "size"), [1.5, 2.25, np.nan, -4.125])
  expected = [[0, 0.5, 0, 1.25], [0.5, 0, 2, 0], [0, 2, 0, 0], [1.25, 0, 0, 0]]
  assert data.adjacency[data.rows][:, data.rows].toarray().tolist() == expected


HABITS = {
  "tabs": lambda text: text.replace(",", "\t"),
  "decimal_commas": lambda text: text.replace(",", ";").replace(".", ","),
  "bom": lambda text: text.encode("utf-8-sig"),
  "utf_16": lambda text: text.encode("utf-16"),
  "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
  "old_mac": lambda text: text.replace("\n", "\r"),
  "title": lambda text: "Export of May, final\n\n" + text,
  "comments": lambda text: "% made by hand\n# of, four, nodes\n" + text + "# the end\n",
  "padded_title": lambda text: "Export" + "," * text.splitlines()[0].count(",") + "\n" + text,
  "wide_title": lambda text: (
    "Exported:,2024" + "," * (text.split()[0].count(",") - 1) + "\n" + text
  ),
  "empty_rows": lambda text: text.replace("\n", "\n\n,,\n"),
  "upper_case_header": lambda text: text.replace(text.split()[0], text.split()[0].upper()),
  "spaces": each_line(lambda line: " " + line.replace(",", " , ") + " "),
  "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
  "padded_quotes": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
  "trailing_delimiter": each_line(lambda line: line + ","),
  "trailing_delimiter_below": lambda text: text.replace("\n", ",\n").replace(",\n", "\n", 1),
  "reversed_rows": lambda text: "\n".join(text.split()[:1] + text.split()[:0:-1]),
  "reversed_columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
}


@pytest.mark.parametrize("habit", HABITS)
def test_files_as_people_save_them(read, habit):
  assert_same(read(HABITS[habit](NODES), HABITS[habit](EDGES)), read())


@pytest.mark.parametrize("suffix", [".csv.gz", ".parquet", ".xlsx", ".json", ".jsonl"])
def test_other_formats(read, suffix, tmp_path):
  def converted(text):
    frame, path = as_frame(text), tmp_path / f"table{suffix}"
    if suffix == ".csv.gz":
      return gzip.compress(text.encode())
    if "json" in suffix:
      return frame.to_json(orient="records", lines=suffix == ".jsonl")
    (frame.to_parquet if suffix == ".parquet" else frame.to_excel)(path, index=False)
    return path.read_bytes()

  assert_same(read(converted(NODES), converted(EDGES), suffix=suffix), read())


@pytest.mark.parametrize("suffix", [".snappy.parquet", ".csv"])
def test_a_folder_of_parts(read, write, suffix):
  folder = write("nodes/_SUCCESS", "").parent
  for part in (0, 1):
    frame = as_frame(NODES)[2 * part : 2 * part + 2]
    (frame.to_csv if suffix == ".csv" else frame.to_parquet)(
      folder / f"part-{part}{suffix}", index=False
    )
  assert_same(read(folder), read())


def test_tables_without_a_header_go_by_position(read):
  assert_same(read(NODES, EDGES.partition("\n")[2].replace(",", "  ")), read())
  plain = read("1,0.5,a\n2,0.7,b\n3,0.1,\n", "1,2\n")
  assert (labels(plain), len(edges(plain))) == ({"1": "a", "2": "b"}, 2)


def test_r_leaves_its_row_names_out_of_the_header(read):
  rows = [(f'"{i}"', line) for i, line in enumerate(NODES.split()[1:], 1)]
  assert_same(read(csv(NODES.split()[0], rows)), read())


def test_utf_8_is_not_mistaken_for_a_code_page(read):
  found = read(NODES.replace("-4", "−4").replace("blue", "款栓表"))
  assert "Müller" in found.dataset.ids and not found.warnings


def test_a_first_row_of_words_is_no_header_if_its_values_recur(read):
  assert len(read("ann,red,cat\nbob,red,dog\n", "ann,bob\n").dataset.ids) == 2
  assert ("cy", "di") in edges(read(None, "cy,di\nann,bob\nbob,di\n", "id,label\nann,a\nbob,b\n"))


@pytest.mark.parametrize("blank", [",,,,", " ,,,,", "\u3000,,,,", ""])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_blank_row_among_plain_ones_is_skipped(read, blank, end):
  assert_same(read(NODES.replace("Müller", f"{blank}\nMüller").replace("\n", end)), read())


@pytest.mark.parametrize("last", ['5 inches"', "never closed"])
def test_stray_quotes_in_a_tsv_merge_no_rows(read, last):
  notes = ['"he said', "plain", last, "more"]
  rows = [(i, note, "ab"[i % 2]) for i, note in enumerate(notes)]
  assert labels(read(csv("id\tnote\tlabel", rows, "\t"), "u,v\n0,3")) == dict(
    zip("0123", "abab", strict=True)
  )


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_a_quoted_cell_may_hold_lines_and_later_rows_keep_their_numbers(read, delimiter):
  rows = [(0, '"two\nlines"', "a"), (1, "one", "b"), (1, "again", "b")]
  with pytest.raises(InputError, match="row 5: duplicate id '1'.*row 4"):
    read(csv(delimiter.join(["id", "note", "label"]), rows, delimiter), "u,v\n0,1")


def test_a_control_character_shifts_no_column(read):
  assert labels(read(NODES.replace("red", "r\x1fe\x1ed"))) == labels(read())


def test_a_wide_table_of_zeros_stays_sparse(read):
  rng = np.random.default_rng(0)
  x = rng.integers(1, 4, (60, 300)) * (rng.random((60, 300)) < 0.05)
  x[0], x[1, :] = 1, 0
  frame = pd.DataFrame(x, columns=[f"w{i:03}" for i in range(300)]).assign(label=["a", "b"] * 30)
  text = frame.to_csv(index_label="id").replace("\n5,", "\n" + "," * 301 + "\n5,")
  data = read(text, "u,v\n0,1").dataset
  assert data.features.nnz == np.count_nonzero(x)
  np.testing.assert_array_equal(dense(data.features)[data.rows], x)


def test_a_real_graph_without_features(read, data_dir):
  stem = data_dir / "tables/lastfm_asia/lastfm_asia"
  found = read(*(stem.with_name(f"{stem.name}_{part}.csv") for part in ("target", "edges")))
  assert (len(labels(found)), len(edges(found))) == (7624, 2 * 27806)


def test_parquet_with_damaged_text_is_refused(read):
  content = as_frame(NODES).to_parquet(compression=None).replace(b"blue", b"bl\xffe")
  with pytest.raises(InputError, match="Cannot read"):
    read(content, None, suffix=".parquet")


def test_a_table_beyond_the_memory_is_refused(read, monkeypatch):
  monkeypatch.setattr(limits, "available_bytes", lambda: 600)
  with pytest.raises(InputError, match="unpacks to over"):
    read()


def test_a_row_of_totals_is_no_node_unless_an_edge_names_it(read):
  summed = NODES + "Total,-0.375,,,3\n"
  assert "sum" in read(NODES + "sum,1,red,,\n").dataset.ids
  assert_same(read(summed), read())
  assert "'Total'" in read(summed).warnings[0]
  assert "Total" in read(summed, EDGES + "Total,NA,1\n").dataset.ids


@pytest.mark.parametrize("suffix", [".graphml", ".gml", ".gexf", ".json", ".graphml.gz"])
def test_graph_files(read, tmp_path, suffix):
  nx = pytest.importorskip("networkx")
  graph, path = nx.Graph(), tmp_path / f"graph{suffix}"
  graph.add_nodes_from([("ann", {"age": 3, "team": "x"}), ("bob", {"age": 5, "team": "y"}), "cy"])
  graph.add_edges_from([("ann", "bob", {"weight": 2.0}), ("bob", "cy")])
  if suffix == ".json":
    path.write_text(json.dumps(nx.node_link_data(graph)))
  else:
    getattr(nx, f"write_{suffix.split('.')[1]}")(graph, path)
  tables = "id,age,team\nann,3,x\nbob,5,y\ncy,,\n", "u,v,w\nann,bob,2\nbob,cy,1\n"
  for given in ((path, None), (path, path), (None, path)):
    assert_same(read(*given, label="team", labels=None), read(*tables, label="team"))


@pytest.mark.parametrize("form", ["adjacency_data", "cytoscape_data"])
def test_networkxs_other_json(read, form):
  nx = pytest.importorskip("networkx")
  graph = nx.path_graph("abc")
  nx.set_node_attributes(graph, {"a": "x", "b": "y"}, "team")
  found = read(json.dumps(getattr(nx, form)(graph)), None, suffix=".json", label="team")
  assert labels(found) == {"a": "x", "b": "y"} and len(edges(found)) == 4


@pytest.mark.parametrize("orient", ["columns", "split"])
def test_json_as_pandas_writes_it(read, orient):
  texts = (as_frame(text).to_json(orient=orient) for text in (NODES, EDGES))
  assert_same(read(*texts, suffix=".json"), read())


def test_a_workbook_may_have_a_sheet_for_each_table(read, tmp_path):
  with pd.ExcelWriter(path := tmp_path / "graph.xlsx") as book:
    for title, text in (("Edges", EDGES), ("Nodes", NODES)):
      as_frame(text).to_excel(book, sheet_name=title, index=False)
  assert_same(read(path, path), read())


def test_the_subfolders_of_parts_are_a_column(read, write, tmp_path):
  (tmp_path / "nodes").mkdir()
  write("nodes/split=train/part-0.csv", "id,label\n0,a\n1,b\n")
  write("nodes/split=test/part-0.csv", "id,label\n2,a\n")
  write("nodes/split=test/part-1.csv", "")
  found = read(tmp_path / "nodes", "u,v\n0,1\n1,2").dataset
  assert found.ids[found.public_split.test].tolist() == ["2"]


def test_gml_may_list_an_edge_twice(read):
  pytest.importorskip("networkx")
  nodes = 'node [ id 0 value "a" ] node [ id 1 value "b" ]'
  text = f"graph\n[ {nodes} edge [ source 0 target 1 ] edge [ source 1 target 0 ] ]"
  assert edges(read(text, None, suffix=".gml", label="value")) == {(0, 1): 1, (1, 0): 1}


def test_sif_has_its_types_between_the_ends(read):
  found = read(
    "id,label\na,x\nb,y\n", {"net.sif": "a pp b c\nb pd c\nc pd d\nlone\n"}, directed=True
  )
  assert set(edges(found, "pp")) == {("a", "b"), ("a", "c")} and len(edges(found, "pd")) == 2


def test_json_features_are_sets_or_vectors(read):
  def features(lists):
    tables = {"f.json": json.dumps(dict(enumerate(lists))), "t.csv": "id,label\n0,a\n1,b\n2,\n"}
    return read(tables, "u,v\n0,1")

  assert feature(features([[3, 7], [7, 9], [3, 9]]), "features: 7").tolist() == [1, 1, 0]
  assert feature(features([[0.5, 7], [9, 7], [3, 1]]), "features: 2").tolist() == [7, 7, 1]


def test_one_file_may_hold_nodes_and_edges(read, write):
  export = write("all.csv", "_id,age,label,_start,_end,_type\n0,3,a,,,\n1,4,b,,,\n,,,0,1,KNOWS\n")
  staff = write("staff.csv", "id,age,label,boss\n0,3,a,1\n1,4,b,\n")
  expected = read("id,age,label\n0,3,a\n1,4,b\n", "u,v\n0,1")
  assert_same(read(export, export), expected)
  assert_same(read(staff, staff), expected)


MANY = csv("id,x,label", [(f"n{i}", f"{i}.5", i % 2) for i in range(40)])


@pytest.mark.parametrize(
  "change, message",
  [
    ({"edges": EDGES + "\nNA,7,1\n"}, r"edges.csv, row 6: unknown id '7'.*allow_unlisted=True"),
    ({"edges": "07,NA\n007,NA\n"}, r"edges.csv, row 1: unknown id '07'"),
    ({"edges": "Na,MÜLLER\n"}, "row 1: unknown id 'Na'"),
    ({"edges": EDGES + "NA,,1\n"}, "row 5: the id in column 'target' is blank"),
    ({"nodes": NODES + "NA,1,red,,x\n"}, r"nodes.csv, row 6: duplicate id 'NA'.*row 3"),
    ({"nodes": NODES + "Mu\u0308ller,1,red,,x\n"}, r"row 6: duplicate id"),
    ({"nodes": NODES + "new,1,red\n"}, r"nodes.csv, row 6: 3 values instead of 5: 'new,1,red'"),
    ({"nodes": NODES + "new,1,5,red,,x\n"}, r"nodes.csv, row 6: 6 values instead of 5"),
    ({"nodes": NODES + ",1,red,,x\n"}, r"row 6: the id .* is blank"),
    ({"edges": EDGES.replace(",2", ",-2"), "weight": "weight"}, r"row 3: .*negative: -2"),
    ({"edges": EDGES.replace(",2", ",two")}, r"edges.csv, row 3: 'two'"),
    ({"edges": EDGES.replace(",2", ",")}, r"row 3: .*missing.*ignore=..weight"),
    ({"nodes": NODES.replace("2.25", "inf")}, r"nodes.csv, row 3: column 'size' holds inf"),
    ({"nodes": NODES.replace(",y", ",x")}, r"nodes.csv.*every label is 'x'.*two classes"),
    ({"nodes": MANY.replace("7.5", "7.5o", 1), "edges": "u,v\n"}, r"row 9: '7.5o' .*not a number"),
    ({"nodes": "id,d,label\na,01/02/2024,x\nb,,y\n", "edges": "a,b"}, "day or month first"),
    ({"nodes": NODES.replace("size", "colour")}, "two columns named 'colour'"),
    ({"edges": "a,b,c\n007,NA,NA\n"}, "source= and target="),
    ({"label": "lable"}, "Did you mean 'label'"),
    ({"ignore": "wieght"}, "Did you mean 'weight'"),
    ({"nodes": NODES.replace("2.25,", '2.25,"')}, "row 3: an unclosed quote"),
    ({"nodes": "name,2019,party\nann,1,a\nbob,2,b\n"}, "header=True or header=False"),
    ({"nodes": NODES.replace("id,", ",", 1)}, 'id="1"'),
    ({"nodes": ""}, "holds no table"),
    ({"nodes": None}, "no labels.*labels="),
    ({"nodes": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\x81"}, "not a text table"),
    ({"nodes": '{"0": [1, 2], "1": [3]}'}, "but JSON.*suffix .json"),
    ({"nodes": '<?xml version="1.0"?>\n<graphml/>'}, "but XML.*.graphml"),
    ({"nodes": "graph\n[\n node [ id 0 ]\n]"}, "but GML"),
    ({"edges": "%%MatrixMarket matrix coordinate\n4 4 1\n1 2 1\n"}, "Matrix Market"),
    ({"nodes": EDGES + "NA,007,1\n", "edges": NODES}, "nodes.csv looks like a table of edges"),
    ({"suffix": ".xlsx"}, "Cannot read"),
    ({"suffix": ".parquet"}, "Cannot read"),
    ({"suffix": ".json"}, "Cannot read"),
  ],
)
def test_bad_input_gets_one_line_with_its_place(read, change, message):
  with pytest.raises(InputError, match=message) as raised:
    read(**change)
  assert "\n" not in str(raised.value)
