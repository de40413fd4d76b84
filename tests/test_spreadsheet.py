import numpy as np

from nodereg_jax.classifier import Predictions
from nodereg_jax.report import spreadsheet


def test_ids_that_are_floats_keep_every_digit():
  ids = np.array([123456780.0, 123456781.0])
  text = spreadsheet.predictions_csv(Predictions(ids, [False, True], np.eye(2), np.eye(2))).decode()
  assert [row.split(",")[:2] for row in text.split()[1:]] == [
    ["123456780", "False"],
    ["123456781", "True"],
  ]
