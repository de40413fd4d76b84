import datetime

import numpy as np
import pandas as pd
import pytest

from nodereg_jax.data.dataset import FeatureKind
from nodereg_jax.errors import InputError
from nodereg_jax.tables import read_graph
from nodereg_jax.tables.description import describe_columns
from tests.tables.graphs import csv, dense, feature, kinds


@pytest.fixture
def read_columns(read):
  def read_columns(delimiter=",", schema=None, flags=None, **columns):
    quoted = ([f'"{cell}"' for cell in cells] for cells in columns.values())
    rows = [(i, *row, "ab"[i % 2]) for i, row in enumerate(zip(*quoted, strict=True))]
    text = csv(delimiter.join(["id", *columns, "label"]), rows, delimiter)
    return read(text, "u,v\n0,1\n", schema=schema, **(flags or {}))

  return read_columns


@pytest.mark.parametrize(
  "cells, expected",
  [
    (["1,234.5", "$7", "NA", "12%"], [1234.5, 7, np.nan, 12]),
    (["1.234,5", "0,5", "-", "1 000"], [1234.5, 0.5, np.nan, 1000]),
    (["(1.5)", "2-", "−3", "４"], [-1.5, -2, -3, 4]),
    (["-$5", "USD 1,200.50", "1'000", "12,34,567.5"], [-5, 1200.5, 1000, 1234567.5]),
    (["TRUE", "false", "", "True"], [1, 0, np.nan, 1]),
    (["12.5kg", "3 KG", "500g", "0"], [12.5, 3, 0.5, 0]),
    (["1 year", "3 years", "12 years"], [1, 3, 12]),
    (["950", "1.5K", "2M"], [950, 1500, 2e6]),
    (["$1.5M", "$2M", "#DIV/0!"], [1.5e6, 2e6, np.nan]),
    (["2h", "30m", "1h"], [2, 0.5, 1]),
    (["850 sq ft", "900 sq ft"], [850, 900]),
    (["Jan-10", "Feb-10"], [14610, 14641]),
    (["01/1971", "02/1971"], [365, 396]),
    (["4000000000", "4000000001", "4000000004"], [4000000000, 4000000001, 4000000004]),
    (["14:30", "0:15:00", "2:30 PM", "12:00 am", ""], [14.5, 0.25, 14.5, 0, np.nan]),
    (["13/01/1970", "02/01/1970", "1970-01-05", "7 Jan 1970"], [12, 1, 4, 6]),
    (["1970-01-02T12:00:00Z", "1970-01-03T02:00:00+02:00", "NA"], [1.5, 2, np.nan]),
  ],
)
def test_values_as_people_write_them(read_columns, cells, expected):
  np.testing.assert_array_equal(feature(read_columns(x=cells), "x"), expected)


@pytest.mark.parametrize(
  "delimiter, other, price, expected",
  [
    (";", ["4,1", "2"], ["1.200", "950"], 1200),
    (",", ["4,1", "2"], ["1.200", "950"], 1200),
    ("\t", ["4.1", "2"], ["1,200", "950"], 1200),
    (";", ["4.1", "2"], ["1.200", "950"], 1.2),
    (";", ["4", "2"], ["1,200", "3,125"], 1.2),
    (",", ["4", "2"], ["1,200", "950"], 1200),
    ("\t", ["4", "2"], ["1.200", "3.125"], 1.2),
  ],
)
def test_an_ambiguous_column_follows_its_file(read_columns, delimiter, other, price, expected):
  found = read_columns(delimiter, other=other, price=price)
  assert feature(found, "price")[0] == pytest.approx(expected)


@pytest.mark.parametrize(
  "delimiter, cell",
  [(",", "1.200"), (";", "1,200"), ("\t", "1,200"), (";", "1.200"), ("\t", "1.200")],
)
def test_a_file_that_shows_no_mark_is_asked_about(read_columns, delimiter, cell):
  with pytest.raises(InputError, match="row 2.*decimals or thousands.*decimal="):
    read_columns(delimiter, x=[cell, "950"])
  marks = ("point", "comma")[:: 1 if "," in cell else -1]
  found = [read_columns(delimiter, flags={"decimal": mark}, x=[cell, "950"]) for mark in marks]
  assert [feature(own, "x")[0] for own in found] == pytest.approx([1200, 1.2])


def test_a_later_table_is_read_as_the_training_table_was(read_columns):
  schema = read_columns(";", n=["3,5", "1.200"], day=["25/01/1970", ""], mass=["2kg", "3kg"]).schema
  later = read_columns(";", schema, n=["1.200", "950"], day=["02/01/1970", ""], mass=["500 g", "1"])
  assert [feature(later, name)[0] for name in ("n", "day", "mass")] == [1200, 1, 0.5]
  with pytest.raises(InputError, match="row 2: '5 m' in column 'mass' is not a number"):
    read_columns(";", schema, n=["1", "2"], day=["", ""], mass=["5 m", "1"])


def test_a_later_table_may_show_another_notation(read_columns):
  schema = read_columns(rating=["4.1", "2"], price=["1200.5", "3"]).schema
  assert (
    feature(read_columns(";", schema, rating=["4,1", "2"], price=["1.200", "3"]), "price")[0]
    == 1200
  )


@pytest.mark.parametrize(
  "trained, later, expected",
  [
    ((",", "0.25"), (";", "1,250"), 1.25),
    ((";", "0,25"), (",", "1.125"), 1.125),
    ((",", "1000"), (",", "1k"), 1000),
    ((",", "1k"), (",", "1000"), 1000),
  ],
)
def test_a_later_table_is_never_off_by_a_thousand(read_columns, trained, later, expected):
  schema = read_columns(trained[0], x=[trained[1], "2"]).schema
  assert feature(read_columns(later[0], schema, x=[later[1], "2"]), "x")[0] == expected


def test_a_later_table_with_no_known_category_is_named(read_columns):
  schema = read_columns(paid=["yes", "yes", "no", "no"]).schema
  assert "'paid'" in read_columns(",", schema, paid=["True", "False"]).warnings[0]


def test_typed_categories_match_their_frames_csv(read):
  days = pd.to_datetime([0, 0, 1, 1], unit="D")
  nodes = pd.DataFrame(
    {"id": range(4), "day": days, "rate": [1e-5, 1e-5, 0.5, 0.5], "label": [*"abab"]}
  )
  found = read(nodes, None, categorical=["day", "rate"])
  later = read(nodes.to_csv(index=False), None, schema=found.schema)
  assert later.dataset.features.sum() == found.dataset.features.sum() == 8


def test_a_flag_settles_the_order_of_a_date(read_columns):
  orders = ({"dates": order} for order in ("day_first", "month_first"))
  assert [feature(read_columns(flags=o, d=["01/02/1970", ""]), "d")[0] for o in orders] == [31, 1]


VECTORS = np.array([[0.5, -1, 2e-3], [3, 4, 5], [-0.25, 0, 1]])


@pytest.mark.parametrize(
  "printed",
  [
    lambda row: row.tolist(),
    lambda row: tuple(row.tolist()),
    str,
    repr,
    list,
    lambda row: repr(row.astype(np.float32)),
    lambda row: f"c{tuple(row.tolist())}",
    lambda row: "; ".join(map(str, row)).replace(".", ","),
    lambda row: f"tensor({row.tolist()})",
    *(lambda row, gap=gap: gap.join(map(str, row)) for gap in (", ", ",", " ", ";", "|")),
  ],
)
def test_a_vector_in_one_cell_is_that_many_numbers(read_columns, printed):
  found = read_columns(x=[*map(printed, VECTORS), ""]).dataset
  np.testing.assert_allclose(found.features, [*VECTORS, [np.nan] * 3], rtol=1e-6)


def test_a_list_in_a_frame_or_parquet_is_too(tmp_path):
  nodes = pd.DataFrame({"id": range(3), "x": list(VECTORS), "label": ["a", "b", None]})
  nodes.to_parquet(tmp_path / "nodes.parquet")
  for given in (nodes, tmp_path / "nodes.parquet"):
    np.testing.assert_allclose(read_graph(given).dataset.features, VECTORS, rtol=1e-6)


@pytest.mark.parametrize(
  "cell, message", [("[1.5, 2]", "2 numbers instead of 3"), ("[1.5 ... 2]", "cut short")]
)
def test_a_broken_vector_is_named(read_columns, cell, message):
  with pytest.raises(InputError, match=f"row 5.*{message}"):
    read_columns(x=[*VECTORS.tolist(), cell])


RNG = np.random.default_rng(0)
CODES = RNG.choice(RNG.integers(10_000, 99_999, 12), 200)
DISTINCT = RNG.permutation(10**6)[:200]
WORDS = [f"about {a} and {b}" for a, b in RNG.choice([*"abcdefghijkl"], (200, 2))]


@pytest.mark.parametrize(
  "name, cells, expected",
  [
    ("zip", CODES, {FeatureKind.CATEGORY}),
    ("Postal Code", CODES, {FeatureKind.CATEGORY}),
    ("deptId", CODES % 7, {FeatureKind.CATEGORY}),
    ("area", [f"0{code}" for code in CODES], {FeatureKind.CATEGORY}),
    ("area", CODES, {FeatureKind.NUMBER, FeatureKind.CATEGORY}),
    ("age", RNG.binomial(60, 0.5, 200), {FeatureKind.NUMBER}),
    ("lines_of_code", DISTINCT, {FeatureKind.NUMBER}),
    ("price_index", DISTINCT, {FeatureKind.NUMBER}),
    ("time_on_phone", DISTINCT, {FeatureKind.NUMBER}),
    ("facebook_id", DISTINCT, set()),
    ("tweet", DISTINCT * 1000 + 10**17, set()),
    ("CustomerNo", DISTINCT, set()),
    ("token", [f"{n:x}-4{n % 9}-a{n % 7}" for n in DISTINCT], set()),
    ("note", WORDS, {FeatureKind.BAG}),
    ("tags", [RNG.choice(30, n % 5 + 1).tolist() for n in DISTINCT], {FeatureKind.BAG}),
    ("embedding", RNG.normal(size=(200, 40)).round(3).tolist(), {FeatureKind.EMBEDDING}),
  ],
)
def test_each_column_gets_its_kind(read_columns, name, cells, expected):
  assert set(read_columns(**{name: cells}).dataset.feature_kinds) == expected


def test_flags_overrule_the_kinds(read_columns):
  flags = {"numeric": "zip", "categorical": "age", "ignore": "note"}
  found = read_columns(flags=flags, zip=CODES, age=CODES % 50, note=WORDS)
  assert kinds(found) == {"zip": "numeric", "age": "categorical", "note": "ignored"}
  assert not found.schema.columns[-1].levels


def test_a_frame_keeps_the_kinds_of_its_types():
  nodes = pd.DataFrame({
    "id": range(4),
    "group": pd.Categorical([1, 2, 1, 2]),
    "seen": pd.to_datetime([0, 1, 2, 3], unit="D", utc=True),
    "waited": pd.to_timedelta([1, 2, 3, None], unit="min"),
    "woke": [datetime.time(6, 30), datetime.time(7), None, datetime.time(8)],
    "mixed": [1, "2", 3.5, None],
    "label": ["a", "b", None, None],
  })  # fmt: skip
  found = read_graph(nodes)
  assert kinds(found)["group"] == "categorical"
  assert [feature(found, name)[1] for name in ("seen", "waited", "woke", "mixed")] == [1, 120, 7, 2]


def test_categories_match_in_any_spelling(read_columns):
  trained = read_columns(code=[1010, 1010, "São  Paulo", "são paulo", "00501", "00501"])
  later = ["1010.0", "1.01e+03", "SA\u0303O\u00a0PAULO", "São Paulo", "501", "501.0"]
  found = read_columns(",", trained.schema, code=later)
  np.testing.assert_array_equal(dense(found.dataset.features), dense(trained.dataset.features))
  assert trained.dataset.features.shape[1] == 3


def test_text_is_pointed_to_the_text_model(read_columns):
  assert "--text_model" in describe_columns(read_columns(note=WORDS).schema)[-1]["read_as"]
