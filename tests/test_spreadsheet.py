import codecs
import csv
import io
import itertools

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

from nodereg_jax.classifier import Predictions
from nodereg_jax.errors import InputError
from nodereg_jax.report import spreadsheet


def csv_rows(columns):
  text = spreadsheet.table_bytes(pd.DataFrame(columns), "csv").decode("utf-8-sig")
  return list(csv.reader(io.StringIO(text, newline="")))


def parquet_table(columns):
  return pq.read_table(io.BytesIO(spreadsheet.table_bytes(pd.DataFrame(columns), "parquet")))


def test_any_text_reads_back():
  ids = ["a,b", 'say "hi"', "two\nlines", "-3.5", "é", " padded ", "'tis"]
  assert csv_rows({"id": ids, "p_x,y": 0.9}) == [["id", "p_x,y"], *([id, "0.9"] for id in ids)]


def test_no_formula_is_left_in_cells_or_headers():
  rows = csv_rows({"=a": ["=1+1", "-3x", "@x", "+z", " =1", "\t1"], "n": -1})
  assert [row[0] for row in rows] == ["'=a", "'=1+1", "'-3x", "'@x", "'+z", "' =1", "'\t1"]
  assert rows[1][1] == "-1"


def test_the_notice_undoes_the_apostrophes_and_the_key_joins():
  ids = ["".join(letters) for letters in itertools.product("' -@1a\t", repeat=3)]
  header, *rows = csv_rows({"id": ids, "confidence": 0.5})
  assert header == ["id", "confidence", "id_key"]
  assert [row[2] for row in rows] == [f"id:{id}" for id in ids]
  (notice,) = spreadsheet.formula_notice([pd.DataFrame({"id": ids})])
  recipe = notice[notice.index("column.str") : notice.index(". --format=parquet")]
  assert eval(recipe, {"column": pd.Series([row[0] for row in rows])}).tolist() == ids


def test_the_notice_counts_each_value_once_and_names_the_key_only_if_there_is_one():
  frame = pd.DataFrame({"id": [-1, -2, -3], "label": ["@a", "@a", "b"], "=c": -0.5})
  (notice,) = spreadsheet.formula_notice([frame, frame])
  assert "2 different values" in notice and "id_key" not in notice
  assert csv_rows(frame)[0] == ["id", "label", "'=c"]
  assert spreadsheet.formula_notice([frame[["id"]]]) == []


@pytest.mark.parametrize("name", ["id", "label", "prediction", "runner_up"])
def test_identities_that_are_floats_keep_every_digit(name):
  rows = csv_rows({name: [123456781.0, 0.123456789012, np.nan], "p": 0.123456789012})
  assert rows[1:] == [[text, "0.1234568"] for text in ("123456781", "0.123456789012", "")]


def test_every_type_and_its_blank():
  columns = {
    "text": ["a", None],
    "flag": [True, False],
    "maybe": pd.array([True, None]),
    "count": pd.array([2**60 + 1, None]),
    "amount": [0.25, np.nan],
    "nullable": pd.array([0.5, None]),
    "category": pd.Categorical(["x", None]),
    "nothing": [None, None],
  }
  assert csv_rows(columns)[1:] == [
    ["a", "True", "True", str(2**60 + 1), "0.25", "0.5", "x", ""],
    ["", "False", "", "", "", "", "", ""],
  ]
  assert [list(row.values()) for row in parquet_table(columns).to_pylist()] == [
    ["a", True, True, 2**60 + 1, 0.25, 0.5, "x", None],
    [None, False, None, None, None, None, None, None],
  ]


def test_a_table_without_rows_keeps_its_header():
  columns = {"id": np.array([], object), "p": np.array([])}
  assert csv_rows(columns) == [["id", "p"]]
  assert parquet_table(columns).column_names == ["id", "p"]
  assert spreadsheet.formula_notice([pd.DataFrame(columns)]) == []


@pytest.mark.parametrize(
  ("columns", "marked"), [({"id": ["a"]}, False), ({"id": ["ü"]}, True), ({"ü": [1]}, True)]
)
def test_only_text_beyond_ascii_gets_a_byte_order_mark(columns, marked):
  assert spreadsheet.table_bytes(pd.DataFrame(columns), "csv").startswith(codecs.BOM_UTF8) == marked


def test_parquet_holds_exact_values():
  columns = {"id": ["@bob", "'@bob"], "prediction": [1, 2], "=p": [1e-12, 1 / 3]}
  assert parquet_table(columns).to_pydict() == columns


@pytest.mark.parametrize(
  ("ids", "expected"),
  [
    ([1, 2], [1, 2]),
    ([1, "=a", None], ["1", "=a", None]),
    ([True, 2.5], ["True", "2.5"]),
    ([10**20, 1], [str(10**20), "1"]),
    ([2**60 + 1, 0.5], [str(2**60 + 1), "0.5"]),
    ([(0, "a"), (0, "b")], ["[0, a]", "[0, b]"]),
  ],
)
def test_parquet_writes_as_text_what_no_one_type_holds(ids, expected):
  assert parquet_table({"id": pd.Series(ids, dtype=object)})["id"].to_pylist() == expected


def test_embeddings_follow_their_ids():
  chosen = np.array([0, 1])
  predictions = Predictions(np.array([7, 8]), ["a", "b"], np.eye(2), chosen, np.eye(2), chosen > 0)
  rows = csv_rows(spreadsheet.embeddings_frame(predictions))
  assert rows == [["id", "e0", "e1"], ["7", "1", "0"], ["8", "0", "1"]]


def test_an_unknown_format_is_refused():
  with pytest.raises(InputError, match="parquet"):
    spreadsheet.table_bytes(pd.DataFrame({"id": [1]}), "xlsx")
