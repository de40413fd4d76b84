"""A generated citation-like graph, for trying things out offline."""

import numpy as np

from nodereg_jax.adjacency import undirected, without_self_loops
from nodereg_jax.data.dataset import Dataset, Split, binary_matrix


def generate_citations(
  *,
  nodes: int = 2500,
  classes: int = 6,
  vocabulary: int = 1000,
  words: int = 18,
  topicality: float = 0.22,
  degree: float = 4.0,
  homophily: float = 0.75,
  seed: int = 0,
) -> Dataset:
  """Documents with bag-of-words features and heavy-tailed degrees.

  Args:
    nodes: The number of documents. With enough of them, there is a Planetoid-style split.
    classes: Of equal size.
    vocabulary: The number of features, divided evenly among the classes' topics.
    words: Drawn per document.
    topicality: The probability that a word is drawn from the class's topic, not from all.
    degree: The mean degree, before duplicates are merged.
    homophily: The probability that a citation is drawn within the class, not from all.
    seed: Decides the graph.
  """
  rng = np.random.default_rng(seed)
  labels = np.arange(nodes, dtype=np.int32) % classes

  documents = np.repeat(np.arange(nodes), words)
  any_word = rng.integers(vocabulary // classes * classes, size=len(documents))
  is_topical = rng.random(len(documents)) < topicality
  word = np.where(is_topical, any_word // classes * classes + labels[documents], any_word)

  popularity = rng.pareto(2.0, nodes) + 0.2
  citing = rng.integers(nodes, size=int(nodes * degree / 2))
  cited = rng.choice(nodes, len(citing), p=popularity / popularity.sum())
  is_within = rng.random(len(citing)) < homophily
  for label in range(classes):
    members, edges = np.arange(label, nodes, classes), is_within & (labels[citing] == label)
    shares = popularity[members] / popularity[members].sum()
    cited[edges] = rng.choice(members, edges.sum(), p=shares)

  train, val, test, _ = np.split(np.arange(nodes), 20 * classes + np.array([0, 500, 1500]))
  return Dataset(
    "generated",
    binary_matrix(documents, word, (nodes, vocabulary)),
    without_self_loops(undirected(binary_matrix(citing, cited, (nodes, nodes)))),
    labels,
    Split(train, val, test) if len(test) == 1000 else None,
    generated=True,
  )
