"""Small tables whose classes show in two columns and in the edges."""

import numpy as np
import pandas as pd

CLASSES = np.array(["blue", "green", "red"])


def colored(seed=0, size=600, labels=150, signal=1.0, homophily=0.75, degree=6):
  """Nodes with every label in `truth` and the first ones in `label`, and edges."""
  rng = np.random.default_rng(seed)
  classes = rng.integers(3, size=size)
  x = signal * np.array([[0, 1.5], [0, 0], [1.5, 0]])[classes] + rng.normal(size=(size, 2))
  sources = rng.integers(size, size=size * degree // 2)
  members = [np.flatnonzero(classes == label) for label in range(3)]
  alike = np.array([rng.choice(members[classes[node]]) for node in sources])
  targets = np.where(rng.random(len(alike)) < homophily, alike, rng.integers(size, size=len(alike)))
  nodes = pd.DataFrame({"id": range(size), "a": x[:, 0], "b": x[:, 1]})
  nodes["label"] = np.where(nodes.id < labels, CLASSES[classes], None)
  return nodes, pd.DataFrame({"source": sources, "target": targets}), CLASSES[classes]


def accuracy_and_confidence(predictions, truth, rows):
  return np.mean(predictions.labels[rows] == truth[rows]), predictions.confidence[rows].mean()


def assert_calibrated(predictions, truth, rows, least=0.0):
  accuracy, confidence = accuracy_and_confidence(predictions, truth, rows)
  assert abs(confidence - accuracy) < 0.06 and accuracy >= least, (accuracy, confidence)
