"""Formats that hold a whole graph, or no rows and columns: NetworkX's, JSON and Cytoscape's SIF."""

import dataclasses
import io
import json
import re
from typing import Any, NamedTuple

import pandas as pd

from nodereg_jax.errors import InputError
from nodereg_jax.tables.frames import from_frame
from nodereg_jax.tables.table import Table

SUFFIXES = (".graphml", ".gml", ".gexf", ".json", ".jsonl", ".ndjson")
_ID, _SOURCE, _TARGET = "(node)", "(source)", "(target)"


class GraphTables(NamedTuple):
  """What a file or object holds. `is_whole` says that it has both tables, not one or the other."""

  source: str
  nodes: pd.DataFrame
  edges: pd.DataFrame
  is_whole: bool = True

  def table(self, role: str, name: str) -> Table:
    frame = self.edges if role == "edge" else self.nodes
    usual = {"id": _ID, "source": _SOURCE, "target": _TARGET}
    roles = {key: column for key, column in usual.items() if column in frame}
    table = from_frame(self.source, name, frame, **roles)
    what = "edge" if role == "edge" else "node"
    return dataclasses.replace(table, place=lambda row: f"{self.source}, {what} {row + 1}")


def is_networkx(value: Any) -> bool:
  return hasattr(value, "is_multigraph")


def from_networkx(source: str, graph: Any) -> GraphTables:
  """Attributes become columns. Nested ones, which say how to draw a node, are left out."""

  def flat(attributes: dict, part: str) -> dict:
    defaults = graph.graph.get(f"{part}_default") or {}
    return {k: v for k, v in (defaults | attributes).items() if not isinstance(v, dict)}

  nodes = [{_ID: node} | flat(own, "node") for node, own in graph.nodes(data=True)]
  edges = [{_SOURCE: u, _TARGET: v} | flat(own, "edge") for u, v, own in graph.edges(data=True)]
  return GraphTables(source, _frame(nodes, _ID), _frame(edges, _SOURCE, _TARGET))


def read_graph_file(source: str, suffix: str, content: bytes) -> GraphTables:
  if suffix in (".jsonl", ".ndjson"):
    return _from_json(source, [json.loads(line) for line in content.splitlines() if line.strip()])
  if suffix == ".json":
    return _from_json(source, json.loads(content))
  import networkx

  try:
    if suffix == ".gml":
      # Published files often list an edge twice, which NetworkX allows only in a multigraph.
      text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", content.decode("utf-8-sig"), count=1)
      graph = networkx.parse_gml(text, label=None)
    else:
      graph = (networkx.read_gexf if suffix == ".gexf" else networkx.read_graphml)(
        io.BytesIO(content)
      )
  except (networkx.NetworkXError, AttributeError, LookupError, RuntimeError) as error:
    raise ValueError(f"it is not valid {suffix[1:].upper()} ({error})") from error
  tables = from_networkx(source, graph)
  nodes, edges = tables.nodes, tables.edges.drop(columns="networkx_key", errors="ignore")
  # In these formats, a label is the name to display.
  if "label" in nodes and nodes.label.notna().all() and nodes.label.astype(str).is_unique:
    if suffix == ".gml":  # Its ids are mere positions.
      names = dict(zip(nodes[_ID], nodes.label, strict=True))
      edges = edges.assign(**{end: edges[end].map(names) for end in (_SOURCE, _TARGET)})
      nodes = nodes.assign(**{_ID: nodes.label})
    is_the_id = nodes.label.equals(nodes[_ID])
    nodes = nodes.drop(columns="label") if is_the_id else nodes.rename(columns={"label": "(name)"})
  return GraphTables(source, nodes, edges)


def read_sif(source: str, name: str, text: str) -> Table:
  """Each line has a node, an edge type and any number of neighbours."""
  edges, numbers = [], []
  for number, line in enumerate(text.splitlines(), 1):
    cells = line.strip().split("\t" if "\t" in text else None)
    if len(cells) == 2:
      raise InputError(f"{source}, row {number}: SIF needs a node, an edge type and a neighbour.")
    edges += [(cells[0], cells[1], neighbor) for neighbor in cells[2:]]
    numbers += [number] * len(cells[2:])
  table = from_frame(source, name, pd.DataFrame(edges, columns=["source", "type", "target"]))
  return dataclasses.replace(table, place=lambda row: f"{source}, row {numbers[row]}")


def _from_json(source: str, value: Any) -> GraphTables:
  """Node-link data, a list of records or pairs, or an object whose keys are ids."""
  is_list_of = lambda items, kind: (
    isinstance(items, list) and all(isinstance(item, kind) for item in items)
  )
  if isinstance(value, dict) and is_list_of(value.get("nodes"), dict):
    nodes, links = _frame(value["nodes"]), value.get("links") or value.get("edges") or []
    if is_list_of(links, dict):
      edges = _frame(links, "source", "target").drop(columns="key", errors="ignore")
      return GraphTables(
        source, nodes, edges.rename(columns={"source": _SOURCE, "target": _TARGET})
      )
  elif isinstance(value, dict) and is_list_of(list(value.values()), dict):
    nodes = _frame([{_ID: key} | own for key, own in value.items()], _ID)
    return GraphTables(source, nodes, nodes, is_whole=False)
  elif isinstance(value, dict):
    values = pd.Series(list(value.values()), dtype=object)
    edges = pd.DataFrame({_SOURCE: list(value), _TARGET: values}).explode(_TARGET).dropna()
    has_lists = is_list_of(list(value.values()), list)
    # Whole numbers that only ever rise are a set of features' ids, and no vector.
    if has_lists and all(is_list_of(own, int) and own == sorted(set(own)) for own in values):
      values = pd.Series([list(map(str, own)) for own in values], dtype=object)
    nodes = pd.DataFrame({_ID: list(value), "features" if has_lists else "label": values})
    return GraphTables(source, nodes, edges, is_whole=False)
  elif is_list_of(value, dict) or is_list_of(value, list):
    return GraphTables(source, _frame(value), _frame(value), is_whole=False)
  raise InputError(f"{source} is JSON, but holds neither records, nor a value for each id.")


def _frame(records: list, *columns: str) -> pd.DataFrame:
  """Objects keep a whole number whole, even where other rows lack it."""
  return pd.DataFrame(records or None, columns=None if records else columns, dtype=object)
