import pytest

from nodereg_jax.config import Reading
from nodereg_jax.tables import read_graph
from tests.tables.graphs import EDGES, NODES


@pytest.fixture
def write(tmp_path):
  def write(name, content):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path

  return write


@pytest.fixture
def read(write):
  """Takes each table's content, or for several a dict of them by file name."""

  def read(nodes=NODES, edges=EDGES, labels=None, suffix=".csv", schema=None, **reading):
    def paths(role, given):
      if isinstance(given, dict):
        return [write(name, content) for name, content in given.items()]
      return write(role + suffix, given) if isinstance(given, str | bytes) else given

    labels = write("labels.csv", labels) if isinstance(labels, str) else labels
    tables = paths("nodes", nodes), paths("edges", edges)
    return read_graph(*tables, labels, Reading(**reading), schema=schema)

  return read
