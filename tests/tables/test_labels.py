import numpy as np
import pandas as pd
import pytest

from nodereg_jax.errors import InputError
from nodereg_jax.tables import read_graph
from tests.tables.graphs import csv, kinds, labels


@pytest.fixture
def read_labels(read):
  def read_labels(cells, **reading):
    rows = [(i, i % 3, f'"{cell}"') for i, cell in enumerate(cells)]
    return read(csv("id,x,label", rows), "u,v\n0,1\n", **reading)

  return read_labels


@pytest.mark.parametrize(
  "spellings",
  [
    ["7", "7.0", "7e+00"],
    ["100000", "1e+05"],
    ["café", "cafe\u0301"],
    ["big cat", "big\u00a0cat", "big  cat", "big cat\u200b"],
    ["Spam", "spam", "SPAM"],
  ],
)
def test_spellings_of_one_label_are_one_class(read_labels, spellings):
  found = read_labels([spellings[0], *spellings, "other"]).dataset
  assert set(found.class_names) == {spellings[0], "other"}


def test_labels_that_differ_in_case_are_named_and_can_be_kept_apart(read_labels):
  assert "--case_sensitive" in read_labels(["AA", "Aa", "b"]).warnings[0]
  assert read_labels(["AA", "Aa", "b"], case_sensitive=True).dataset.class_names == [
    "AA",
    "Aa",
    "b",
  ]


@pytest.mark.parametrize("mark", ["NA", "-1", "-1.0", "-999", "unlabeled", "TBD", "None", "-", "?"])
def test_a_mark_of_no_label_is_asked_about(read_labels, mark):
  cells = ["0", "1", mark, "2"]
  with pytest.raises(InputError, match="row 4: the label .* may mean unlabelled.*unlabelled="):
    read_labels(cells)
  assert len(labels(read_labels(cells, unlabelled=mark.lower().removesuffix(".0")))) == 3
  assert mark in read_labels(cells, unlabelled=[]).dataset.class_names


@pytest.mark.parametrize("classes", [["-1", "1"], ["+", "-"], ["Lyon, France", "Nice, France"]])
def test_classes_that_only_look_odd_are_classes(read_labels, classes):
  assert read_labels(classes * 2).dataset.class_names == classes


@pytest.mark.parametrize(
  "cells, message",
  [
    (["a|b", "a", "c", "c|a"], "row 2.*several labels"),
    (["a, b", "b, a", "c"], "several labels"),
    (["0,1", "0", "1,2", "2"] * 3, "several labels"),
    (["['a', 'b']", "['a']", "['c']"], "several labels"),
    (np.arange(30) / 4, "looks continuous.*numeric target is not supported"),
    ([f"name {i}" for i in range(12)], "differs for every node.*label="),
  ],
)
def test_what_is_no_classification_is_refused(read_labels, cells, message):
  with pytest.raises(InputError, match=message):
    read_labels(cells)
  assert len(read_labels(cells, categorical="label").dataset.class_names) == len(set(cells))


def test_two_labels_for_a_node_are_refused_in_any_form(read):
  with pytest.raises(InputError, match="row 4: the node 'a' has another label.*not supported"):
    read(None, "u,v\na,b", "id,label\na,x\nb,y\na,y\n")
  with pytest.raises(InputError, match="Several labels per node"):
    read(label="colour,label")
  assert labels(read(None, "u,v\na,b", "id,label\na,x\nb,y\na,x\n")) == {"a": "x", "b": "y"}


@pytest.mark.parametrize(
  "given, expected",
  [([1, 2, None], [1, 2]), ([True, False, None], [False, True]), ([0.5, 1.5, 0.5] * 3, [0.5, 1.5])],
)
def test_ids_and_labels_keep_their_types(given, expected):
  found = read_graph(pd.DataFrame({"id": range(5, 5 + len(given)), "label": given})).dataset
  assert [(type(name), name) for name in found.class_names] == [(type(e), e) for e in expected]
  assert found.ids[found.rows].tolist() == list(range(5, 5 + len(given)))


PARTS = ["train", "Validation", "test", "train", "TEST", "test"]
MASKS = [(part == "train", part[0] == "V", part.lower() == "test") for part in PARTS]


@pytest.mark.parametrize(
  "header, cells, reading",
  [
    ("split", [[part] for part in PARTS], {}),
    ("usage", [[part] for part in PARTS], {}),
    ("train_mask,val_mask,test_mask", MASKS, {}),
    ("is_train,is_val,is_test", np.array(MASKS, int), {}),
    ("subset", [[part.replace("test", "eval")] for part in PARTS], {}),
    ("use", [[part.replace("TEST", "test_ood")] for part in PARTS], {}),
    ("train_flag,val_flag", [[1 if own else "NA" for own in mask[:2]] for mask in MASKS], {}),
    ("train_mask,val_mask", [mask[:2] for mask in MASKS], {}),
    ("one,two", list(zip(PARTS[::-1], PARTS, strict=True)), {"split": "two"}),
  ],
)
def test_a_split_is_obeyed_and_is_no_feature(read, header, cells, reading):
  rows = [(i, *own, "abacbd"[i]) for i, own in enumerate(cells)]
  found = read(csv(f"id,{header},label", rows), "u,v\n0,1", **reading)
  assert [part.tolist() for part in found.dataset.public_split] == [[0, 3], [1], [2, 4, 5]]
  assert set(kinds(found).values()) == {"ignored"}
  assert found.dataset.class_names == ["a", "b", "c", "d"]


def test_test_labels_decide_nothing_about_the_columns_or_the_classes(read):
  def table(test_labels):
    own = ["b", "c"] * 15 + test_labels
    rows = [(i, "p" * (i < 30), "train" if i < 30 else "test", own[i]) for i in range(60)]
    return read(csv("id,late,split,label", rows), "u,v\n0,1")

  first, second = table(["b", "c"] * 15), table(["B", "a"] * 15)
  assert first.schema == second.schema
  assert second.dataset.class_names == ["b", "c", "a"]


@pytest.mark.parametrize(
  "header, cells, message",
  [
    ("split", [["train"], ["tset"], ["train"]], "row 3: 'tset'.*not train, val or test"),
    ("split", [[0], [1], [2]], "row 2: '0'.*not train, val or test"),
    ("one,two", [["train", "test"], ["test", "train"], ["train"] * 2], "several splits.*split="),
    ("test", [[0], [1], [0]], r'may be a split.*split="test".*categorical=\["test"\]'),
    ("train_mask,test_mask", [[1, 0], [1, 1], [1, 0]], "row 3: the node is for training"),
  ],
)
def test_an_unclear_split_is_refused(read, header, cells, message):
  with pytest.raises(InputError, match=message):
    read(
      csv(f"id,{header},label", [(i, *own, "aba"[i]) for i, own in enumerate(cells)]), "u,v\n0,1"
    )


def test_columns_that_only_sound_like_a_split_are_features(read):
  rows = [(i, ["train", "bus"][i % 2], i % 2, i // 2, "ab"[i % 2]) for i in range(4)]
  found = read(csv("id,travels_by,test_score,is_valid,label", rows), "u,v\n0,1")
  assert found.dataset.public_split is None and "ignored" not in kinds(found).values()
