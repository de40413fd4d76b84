"""Small tables, and plain views of what was read from them."""

import numpy as np
import scipy.sparse as sp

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


def csv(header, rows, delimiter=","):
  lines = ([header] if header else []) + [delimiter.join(map(str, row)) for row in rows]
  return "\n".join(lines) + "\n"


def dense(matrix):
  return matrix.toarray() if sp.issparse(matrix) else matrix


def feature(read, name):
  """In the user's order."""
  data = read.dataset
  return dense(data.features)[data.rows, list(data.feature_names).index(name)]


def labels(read):
  data = read.dataset
  return {data.ids[i]: data.class_names[data.labels[i]] for i in data.rows if data.labels[i] >= 0}


def edges(read, relation=None):
  """The weights by the ends' ids."""
  data = read.dataset
  matrix = sp.coo_array(data.relations[relation] if relation else data.adjacency)
  return {
    (data.ids[u], data.ids[v]): w for u, v, w in zip(*matrix.coords, matrix.data, strict=True)
  }


def kinds(read):
  return {column.name: column.kind for column in read.schema.columns}


def assert_same(a, b):
  assert (sorted(a.dataset.ids), labels(a), edges(a)) == (
    sorted(b.dataset.ids),
    labels(b),
    edges(b),
  )
  np.testing.assert_array_equal(dense(a.dataset.features), dense(b.dataset.features))
