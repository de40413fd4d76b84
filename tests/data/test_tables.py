import gzip

import numpy as np
import pandas as pd
import pytest

from nodereg_jax.classifier.inputs import read_inputs
from nodereg_jax.config import Reading
from nodereg_jax.data import limits
from nodereg_jax.errors import InputError

NODES = """id,size,colour,joined,label
007,1.5,red,2021-03-04,x
NA,2.25,blue,2022-11-30,y
Müller,,red,2020-01-15,
9007199254740993,-4.125,blue,,x
"""
EDGES = """source,target,weight
007,NA,0.5
NA,Müller,2
9007199254740993,007,1.25
"""


@pytest.fixture
def read(tmp_path):
  def read(nodes=NODES, edges=EDGES, suffix=".csv", **reading):
    paths = tmp_path / f"nodes{suffix}", tmp_path / f"edges{suffix}"
    for path, content in zip(paths, (nodes, edges), strict=True):
      path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_inputs(*paths, None, Reading(**reading), training=True)

  return read


def assert_same(a, b):
  assert (a.ids.tolist(), a.names, a.classes.tolist()) == (
    b.ids.tolist(),
    b.names,
    b.classes.tolist(),
  )
  np.testing.assert_array_equal(a.numbers, b.numbers)
  np.testing.assert_array_equal(a.adjacency.toarray(), b.adjacency.toarray())


def each_line(change):
  return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def test_the_clean_tables(read):
  inputs = read()
  assert inputs.ids[inputs.order].tolist() == ["007", "NA", "Müller", "9007199254740993"]
  assert inputs.classes[inputs.order].tolist() == [0, 1, -1, 0]
  kinds = {column.name: column.kind for column in inputs.schema.columns}
  assert kinds == {"colour": "categorical", "joined": "date", "size": "numeric"}
  np.testing.assert_array_equal(inputs.numbers[inputs.order, -1], [1.5, 2.25, np.nan, -4.125])
  expected = [[0, 0.5, 0, 1.25], [0.5, 0, 2, 0], [0, 2, 0, 0], [1.25, 0, 0, 0]]
  assert inputs.adjacency[inputs.order][:, inputs.order].toarray().tolist() == expected


HABITS = {
  "tabs": lambda text: text.replace(",", "\t"),
  "decimal_commas": lambda text: text.replace(",", ";").replace(".", ","),
  "bom": lambda text: text.encode("utf-8-sig"),
  "utf_16": lambda text: text.encode("utf-16"),
  "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
  "old_mac": lambda text: text.replace("\n", "\r"),
  "title": lambda text: "Export of May, final\n\n" + text,
  "padded_title": lambda text: "Export" + "," * text.splitlines()[0].count(",") + "\n" + text,
  "wide_title": lambda text: (
    "Exported:,2024" + "," * (text.split()[0].count(",") - 1) + "\n" + text
  ),
  "empty_rows": lambda text: text.replace("\n", "\n\n,,\n"),
  "upper_case_header": lambda text: text.replace(text.split()[0], text.split()[0].upper()),
  "spaces": each_line(lambda line: " " + line.replace(",", " , ") + " "),
  "quotes": each_line(lambda line: '"' + line.replace(",", '","') + '"'),
  "trailing_delimiter": each_line(lambda line: line + ","),
  "reversed_rows": lambda text: "\n".join(text.split()[:1] + text.split()[:0:-1]),
  "reversed_columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
}


@pytest.mark.parametrize("habit", HABITS)
def test_files_as_people_save_them(read, habit):
  assert_same(read(HABITS[habit](NODES), HABITS[habit](EDGES)), read())


@pytest.mark.parametrize("suffix", [".csv.gz", ".parquet", ".xlsx"])
def test_other_formats(read, suffix, tmp_path):
  def converted(text):
    if suffix == ".csv.gz":
      return gzip.compress(text.encode())
    header, *rows = (line.split(",") for line in text.split())
    frame, path = pd.DataFrame(rows, columns=header), tmp_path / f"table{suffix}"
    (frame.to_parquet if suffix == ".parquet" else frame.to_excel)(path, index=False)
    return path.read_bytes()

  assert_same(read(converted(NODES), converted(EDGES), suffix), read())


def test_tables_without_a_header_go_by_position(read):
  assert_same(read(NODES, EDGES.partition("\n")[2].replace(",", " ")), read())
  inputs = read("1,0.5,a\n2,0.7,b\n3,0.1,\n", "1,2\n")
  assert (inputs.ids.tolist(), inputs.names, inputs.adjacency.nnz) == (
    ["1", "2", "3"],
    ["a", "b"],
    2,
  )


def test_utf_8_is_not_mistaken_for_a_code_page(read):
  inputs = read(NODES.replace("-4", "−4").replace("blue", "款栓表"))
  assert "Müller" in inputs.ids and not inputs.warnings


def test_a_first_row_of_words_is_a_node_if_its_values_recur(read):
  assert len(read("ann,red,cat\nbob,red,dog\n", "ann,bob\n").ids) == 2


def test_a_later_table_is_read_with_the_training_tables_notation(read, tmp_path):
  schema = read("id;n;day;label\na;3,5;25/01/1970;x\nb;1.200;;y\n", "u,v,w\na,b,2").schema
  (nodes := tmp_path / "later.csv").write_text("id;n;day\na;1.200;02/01/1970\nb;950;\n")
  later = read_inputs(nodes, tmp_path / "edges.csv", None, Reading(), training=False, schema=schema)
  assert later.numbers[0, [0, -1]].tolist() == [1, 1200]
  with pytest.raises(InputError, match="lacks a column.*'w'"):
    read_inputs(nodes, pd.DataFrame([["a", "b"]]), None, Reading(), training=False, schema=schema)


def test_direction_and_repeated_edges(read):
  edges = "from,to\n007,NA\nNA,007\n007,NA\nNA,Müller\n"
  assert read(edges=edges).adjacency.data.tolist() == [1] * 4
  assert read(edges=edges, directed=True).adjacency.data.tolist() == [1] * 3


@pytest.mark.parametrize(
  "cells, expected",
  [
    (["1,234.5", "$7", "NA", "12%"], [1234.5, 7, np.nan, 12]),
    (["1.234,5", "0,5", "-", "1 000"], [1234.5, 0.5, np.nan, 1000]),
    (["(1.5)", "2-", "−3", "４"], [-1.5, -2, -3, 4]),
    (["TRUE", "false", "", "True"], [1, 0, np.nan, 1]),
    (["13/01/1970", "02/01/1970", "1970-01-05", "7 Jan 1970"], [12, 1, 4, 6]),
  ],
)
def test_numbers_and_dates_as_people_write_them(read, cells, expected):
  rows = (f'{i},"{cell}",{"ab"[i % 2]}\n' for i, cell in enumerate(cells))
  np.testing.assert_array_equal(
    read("id,x,label\n" + "".join(rows), "u,v\n0,1\n").numbers[:, 0], expected
  )


MANY = "id,x,label\n" + "".join(f"n{i},{i}.5,{i % 2}\n" for i in range(40))


@pytest.mark.parametrize(
  "change, message",
  [
    ({"edges": EDGES + "\nNA,7,1\n"}, r"edges.csv, row 6: unknown id '7'"),
    ({"edges": "07,NA\n007,NA\n"}, r"edges.csv, row 1: unknown id '07'"),
    ({"nodes": NODES + "NA,1,red,,x\n"}, r"nodes.csv, row 6: duplicate id 'NA'.*row 3"),
    ({"nodes": NODES + "new,1,red\n"}, r"nodes.csv, row 6: 3 values instead of 5: 'new,1,red'"),
    ({"nodes": NODES + "new,1,5,red,,x\n"}, r"nodes.csv, row 6: 6 values instead of 5"),
    ({"nodes": NODES + ",1,red,,x\n"}, r"row 6: the id .* is blank"),
    ({"edges": EDGES.replace(",2", ",-2")}, r"edges.csv, row 3: .*negative: -2"),
    ({"edges": EDGES.replace(",2", ",two")}, r"edges.csv, row 3: 'two'"),
    ({"nodes": NODES.replace("2.25", "inf")}, r"nodes.csv, row 3: column 'size' holds inf"),
    ({"nodes": NODES.replace(",y", ",x")}, r"nodes.csv.*every label is 'x'.*two classes"),
    ({"nodes": MANY, "label": "x"}, r"nodes.csv, column 'x' looks continuous.*'0.5' in row 2"),
    ({"nodes": MANY.replace("7.5", "7.5o", 1), "edges": "u,v\n"}, r"row 9: '7.5o' .*not a number"),
    ({"nodes": NODES.replace("15,\n", "15,NA\n")}, r"row 4: the label 'NA' may mean unlabelled"),
    ({"nodes": "id,d,label\na,01/02/2024,x\nb,,y\n", "edges": "a,b"}, "day or month first"),
    ({"nodes": "id\tn\tlabel\na\t1,234\tx\nb\t5\ty\n", "edges": "a,b"}, "decimals or thousands"),
    ({"nodes": NODES.replace("size", "colour")}, "two columns named 'colour'"),
    ({"edges": "a,b,c\n007,NA,NA\n"}, "--source and --target"),
    ({"label": "lable"}, "Did you mean 'label'"),
    ({"nodes": NODES.replace("2.25,", '2.25,"')}, "row 3: an unclosed quote"),
    ({"nodes": "name,2019,party\nann,1,a\nbob,2,b\n"}, "--header or --noheader"),
    ({"nodes": NODES.replace("id,", ",", 1)}, "--id=1"),
    ({"edges": "Na,MÜLLER\n"}, "row 1: unknown id 'Na'"),
    ({"nodes": ""}, "holds no table"),
    ({"nodes": b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\x81"}, "not a text table"),
    ({"suffix": ".xlsx"}, "Cannot read"),
  ],
)
def test_bad_input_gets_one_line_with_its_place(read, change, message):
  with pytest.raises(InputError, match=message) as raised:
    read(**change)
  assert "\n" not in str(raised.value)


def test_flags_settle_ambiguities(read):
  nodes = NODES.replace("15,\n", "15,NA\n")
  assert_same(read(nodes, unlabelled=["NA"]), read())
  assert read(nodes, unlabelled=[]).names == ["NA", "x", "y"]
  nodes = "id,d,label\na,01/02/1970,x\nb,,y\n"
  assert [read(nodes, "a,b", dates=o).numbers[0, 0] for o in ("day_first", "month_first")] == [
    31,
    1,
  ]


@pytest.mark.parametrize("elsewhere, kind", [("", "ignored"), ("p", "categorical")])
def test_a_column_that_restates_the_label_is_named(read, elsewhere, kind):
  rows = [f"{i},{'pq'[i % 2]},{i % 7},{i % 2}" for i in range(30)] + [
    f"{i},{elsewhere},1," for i in range(30, 60)
  ]
  inputs = read("id,copy,other,label\n" + "\n".join(rows), "u,v\n0,1\n")
  assert len(inputs.warnings) == 1 and "'copy'" in inputs.warnings[0]
  assert inputs.schema.columns[0].kind == kind


def test_a_table_beyond_the_memory_is_refused(read, monkeypatch):
  monkeypatch.setattr(limits, "available_bytes", lambda: 600)
  with pytest.raises(InputError, match="unpacks to over"):
    read()


def test_a_row_of_totals_is_no_node_unless_an_edge_names_it(read):
  summed = NODES + "Total,-0.375,,,3\n"
  assert "sum" in read(NODES + "sum,1,red,,\n").ids
  assert_same(read(summed), read())
  assert "'Total'" in read(summed).warnings[0]
  assert "Total" in read(summed, EDGES + "Total,NA,1\n").ids


def test_an_accent_may_be_a_letter_of_its_own(read):
  assert_same(read(edges=EDGES.replace("ü", "u\u0308")), read())


@pytest.mark.parametrize("blank", [",,,,", " ,,,,", "\u3000,,,,", ""])
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_a_blank_row_among_plain_ones_is_skipped(read, blank, end):
  assert_same(read(NODES.replace("Müller", f"{blank}\nMüller").replace("\n", end)), read())
