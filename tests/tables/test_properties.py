"""One graph in many notations reads back the same, and damaged files raise only `InputError`."""

import contextlib
import csv
import gzip
import io
import os
import unicodedata

import numpy as np
import pandas as pd
import pytest

from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import read_graph
from tests.tables.graphs import feature

SIZE = 24
FUZZ_ROUNDS = int(os.environ.get("NODEREG_FUZZ_ROUNDS", 30))


def random_graph(rng):
  numbered = rng.permutation(10**6)[:SIZE].tolist()
  named = [f"Zoë {n}" for n in numbered]
  nodes = {
    "id": [numbered, named][rng.integers(2)],
    "price": rng.integers(500, 5000, SIZE).tolist(),
    "rating": (rng.integers(1, 40, SIZE) / 8 + 0.0625).tolist(),
    "day": pd.to_datetime([12, *rng.integers(9000, size=SIZE - 1)], unit="D"),
    "town": ["Åre", "Åre", *rng.choice(["Åre", "St Ives"], SIZE - 2)],
    "label": [3, 10, *rng.choice([3, 10, None], SIZE - 2)],
  }
  matrix = np.triu(rng.random((SIZE, SIZE)) < 0.2, 1) | np.eye(SIZE, k=1, dtype=bool)
  return nodes, matrix


class Writer:
  """Draws one file's habits."""

  def __init__(self, rng):
    self.rng = rng
    self.delimiter, self.mark = self.pick([",.", ";,", "\t.", "\t,", ",,", ";.", "|."])
    self.thousands = self.pick(["", " ", "\u202f", "," if self.mark == "." else "."])
    self.date = self.pick(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y"])

  def pick(self, options):
    return options[self.rng.integers(len(options))]

  def spelled(self, value, *, any_case=False):
    if value is None:
      return ""
    if not isinstance(value, str):
      return self.pick([str(value), f"{value}.0", f"{value:.7e}"][: 3 if self.mark == "." else 1])
    value = unicodedata.normalize(self.pick(["NFC", "NFD"]), value)
    value = value.replace(" ", self.pick([" ", "  ", "\u00a0"]))
    return self.pick([value, value.upper()]) if any_case else value

  def number(self, value):
    return f"{value:,}".translate({ord(","): self.thousands, ord("."): self.mark})

  def save(self, path, columns, first=()):
    names = [*first, *self.rng.permutation([name for name in columns if name not in first])]
    rows = list(zip(*(columns[name] for name in names), strict=True))
    text = io.StringIO()
    text.write(self.pick(["", "", "Exported in May\n\n"]))
    writer = csv.writer(
      text,
      delimiter=self.delimiter,
      quoting=self.pick([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
      lineterminator=self.pick(["\n", "\r\n"]),
    )
    writer.writerows([names, *(rows[i] for i in self.rng.permutation(len(rows)))])
    content = text.getvalue().encode(self.pick(["utf-8", "utf-8-sig", "utf-16"]))
    path = path.with_suffix(self.pick([".csv", ".txt", ".csv.gz"]))
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize("seed", range(40))
def test_one_graph_in_many_notations(tmp_path, seed):
  rng = np.random.default_rng(seed)
  nodes, matrix = random_graph(rng)
  own, other = Writer(rng), Writer(rng)
  ids = list(map(own.spelled, nodes["id"]))
  columns = {
    "id": ids,
    "price": list(map(own.number, nodes["price"])),
    "rating": list(map(own.number, nodes["rating"])),
    "day": nodes["day"].strftime(own.date),
    "town": [own.spelled(town, any_case=True) for town in nodes["town"]],
  }
  labels = None
  if rng.random() < 0.5:
    columns["label"] = list(map(own.spelled, nodes["label"]))
  else:
    apart = {name: list(map(other.spelled, nodes[name])) for name in ("id", "label")}
    labels = Writer(rng).save(tmp_path / "labels", apart)
  names = other.pick([("source", "target"), ("from", "to"), ("src_id", "dst_id"), ("id1", "id2")])
  ends = {
    n: [other.spelled(nodes["id"][i]) for i in end]
    for n, end in zip(names, matrix.nonzero(), strict=True)
  }
  paths = own.save(tmp_path / "nodes", columns), other.save(tmp_path / "edges", ends)

  found = read_graph(*paths, labels, Reading(directed=True))
  data = found.dataset
  assert sorted(data.ids) == sorted(ids)
  at = pd.Index(data.ids).get_indexer(ids)
  row = np.argsort(data.rows)[at]
  np.testing.assert_array_equal(data.adjacency[at][:, at].toarray(), matrix)
  assert data.labels[at].tolist() == [{3: 0, 10: 1, None: -1}[label] for label in nodes["label"]]
  for name in ("price", "rating"):
    assert feature(found, name)[row].tolist() == nodes[name]
  assert feature(found, "day")[row].tolist() == (nodes["day"] - pd.Timestamp(0)).days.tolist()
  assert feature(found, "town: åre")[row].tolist() == [town == "Åre" for town in nodes["town"]]


NODES = "id,n,day,at,v,town,note,zip,split,label\n" + "".join(
  f'{i},"1,2{i:02}.5 kg",1{i % 9}/0{i % 9 + 1}/2020,{i}:30,"[{i}.5, 2]",t{i % 3},'
  f"a b{i % 7} c{i % 5},0{i % 4}123,{'train' if i % 4 else 'test'},{'abc'[i % 3]}\n"
  for i in range(14)
)
EDGES = "source,target,weight,type,amount\n" + "".join(
  f"{i},{(3 * i + 1) % 14},{i}.5,{'pq'[i % 2]},{i - 5}\n" for i in range(14)
)
SPLINTERS = [
  *(bytes([byte]) for byte in b'",;\t |\n\r#%\x00\x1f\xff\xc3[]{}<>-.e:/'),
  *(
    text.encode()
    for text in ("\ufeff", "\u00a0", "٣", "²", "İ", "NA", "inf", "1e999", "9" * 30, "null")
  ),
]


def damaged(content, rng):
  for _ in range(rng.integers(1, 5)):
    start = rng.integers(len(content) + 1)
    end = start + rng.choice([0, 0, 1, 5, 40, len(content)])
    splinter = SPLINTERS[rng.integers(len(SPLINTERS))]
    content = [
      content[:start] + splinter + content[end:],
      content[:start] + content[end:],
      content[:end] + content[start:],
      content.replace(content[start : start + 2] or b",", splinter),
    ][rng.integers(4)]
  return content


def saved(text, suffix):
  frame, file = pd.read_csv(io.StringIO(text), dtype={"zip": str}), io.BytesIO()
  if suffix in (".graphml", ".gml", ".gexf"):
    nx = pytest.importorskip("networkx")
    graph = nx.from_pandas_edgelist(pd.read_csv(io.StringIO(EDGES)), edge_attr=["weight", "amount"])
    nx.set_node_attributes(graph, {i: {"class": "abc"[i % 3], "x": i / 2} for i in range(14)})
    getattr(nx, f"write_{suffix[1:]}")(graph, file)
  elif suffix == ".json":
    frame.to_json(file, orient="records")
  elif suffix in (".parquet", ".xlsx"):
    (frame.to_parquet if suffix == ".parquet" else frame.to_excel)(file, index=False)
  else:
    return (
      gzip.compress(text.encode())
      if suffix == ".gz"
      else text.replace(",", "\t" if suffix == ".tsv" else ",").encode()
    )
  return file.getvalue()


@pytest.mark.parametrize(
  "suffix", [".csv", ".tsv", ".gz", ".json", ".parquet", ".xlsx", ".graphml", ".gml", ".gexf"]
)
def test_damaged_files_raise_nothing_but_input_errors(tmp_path, suffix):
  paths = [tmp_path / f"{name}{suffix}" for name in ("nodes", "edges")]
  clean = [saved(text, suffix) for text in (NODES, EDGES)]
  for path, content in zip(paths, clean, strict=True):
    path.write_bytes(content)
  schema = read_graph(*paths).schema
  for seed in range(FUZZ_ROUNDS * (3 if suffix == ".csv" else 1)):
    rng, target = np.random.default_rng(seed), int(seed % 3 == 0)
    paths[target].write_bytes(damaged(clean[target], rng))
    paths[1 - target].write_bytes(clean[1 - target])
    for stored in (None, schema):
      with contextlib.suppress(InputError):
        read_graph(*paths, schema=stored)
