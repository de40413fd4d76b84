"""A small pair of tables with every kind of column."""

import numpy as np
import pandas as pd

SPECIAL_IDS = ["007", "NA", "Müller", "9007199254740993", "=1+1", "<b>x</b>", "-5"]
CLASSES = np.array(["cat", "=dog", "<i>eel</i>"])


def make_tables(size=150, seed=0, prefix="n"):
  """The node table, with the first 60 nodes labelled; the edge table; and every node's class."""
  rng = np.random.default_rng(seed)
  truth = np.arange(size) % 3
  ids = np.array(SPECIAL_IDS + [f"{prefix}{i}" for i in range(len(SPECIAL_IDS), size)])
  noisy = lambda: np.where(rng.random(size) < 0.6, truth, rng.integers(3, size=size))
  words = np.array(["purrs", "barks", "swims"])[noisy()]
  nodes = pd.DataFrame({
    "id": ids,
    "weight_kg": np.where(rng.random(size) < 0.1, np.nan, truth + rng.normal(size=size)).round(3),
    "home": np.array(["sofa", "yard", "pond"])[noisy()],
    "note": [f"often {word} near w{rng.integers(40)}" for word in words],
    "born": [f"20{10 + i % 9}-0{1 + i % 7}-1{i % 8}" for i in range(size)],
    "label": np.where(np.arange(size) < 60, CLASSES[truth], ""),
  })  # fmt: skip
  senders = rng.integers(size, size=3 * size)
  receivers = (
    senders + 3 * rng.integers(size, size=3 * size) + (rng.random(3 * size) < 0.1)
  ) % size
  return nodes, pd.DataFrame({"source": ids[senders], "target": ids[receivers]}), CLASSES[truth]
