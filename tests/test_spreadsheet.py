import csv
import io

import numpy as np

from nodereg_jax.classifier import Predictions
from nodereg_jax.report import spreadsheet


def csv_of(ids, classes):
  chosen = np.arange(len(ids)) % 2
  predictions = Predictions(ids, classes, np.eye(2)[chosen] * 0.8 + 0.1, chosen, chosen[:, None])
  return spreadsheet.predictions_csv(predictions).decode()


def test_any_text_reads_back_and_no_formula_is_left():
  ids = ["a,b", 'say "hi"', "two\nlines", "=1+1", "-3.5", "-3x", "@x", "é"]
  header, *rows = csv.reader(io.StringIO(csv_of(np.array(ids, object), ["x,y", "+z"]), newline=""))
  assert header == ["id", "prediction", "confidence", "p_x,y", "p_+z"]
  assert [row[0] for row in rows] == [*ids[:3], "'=1+1", "-3.5", "'-3x", "'@x", "é"]
  assert rows[1][1:] == ["'+z", "0.9", "0.1", "0.9"]


def test_ids_that_are_floats_keep_every_digit():
  ids = np.array([123456780.0, 123456781.0])
  text = csv_of(ids, [False, True])
  assert [row.split(",")[:2] for row in text.split()[1:]] == [
    ["123456780", "False"],
    ["123456781", "True"],
  ]
