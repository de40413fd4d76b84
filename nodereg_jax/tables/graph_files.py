"""NetworkX's graphs, the files that it reads, and Cytoscape's SIF."""

import dataclasses
import io
import re
import warnings
from typing import Any

import pandas as pd

from nodereg_jax.errors import InputError
from nodereg_jax.tables.frames import from_frame
from nodereg_jax.tables.graph_tables import ID, SOURCE, TARGET, GraphTables, records_frame
from nodereg_jax.tables.table import Table

SUFFIXES = (".graphml", ".gml", ".gexf")


def is_networkx(value: Any) -> bool:
  return hasattr(value, "is_multigraph")


def from_networkx(source: str, graph: Any) -> GraphTables:
  """Attributes become columns. Nested ones, which say how to draw a node, are left out."""

  def flat(attributes: dict, part: str) -> dict:
    defaults = graph.graph.get(f"{part}_default") or {}
    return {k: v for k, v in (defaults | attributes).items() if not isinstance(v, dict)}

  nodes = [{ID: node} | flat(own, "node") for node, own in graph.nodes(data=True)]
  edges = [{SOURCE: u, TARGET: v} | flat(own, "edge") for u, v, own in graph.edges(data=True)]
  return GraphTables(source, records_frame(nodes, ID), records_frame(edges, SOURCE, TARGET))


def read_graph_file(source: str, suffix: str, content: bytes) -> GraphTables:
  import networkx

  try:
    if suffix == ".gml":
      # Published files often list an edge twice, which NetworkX allows only in a multigraph.
      text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", content.decode("utf-8-sig"), count=1)
      graph = networkx.parse_gml(
        re.sub(r"(?m)(?<= )NaN$", "NAN", text), label=None
      )  # As igraph has it.
    else:
      read = networkx.read_gexf if suffix == ".gexf" else networkx.read_graphml
      with warnings.catch_warnings(action="ignore"):  # Of attributes without a type.
        graph = read(io.BytesIO(content))
  except (networkx.NetworkXError, AttributeError, LookupError, RuntimeError) as error:
    raise ValueError(f"it is not valid {suffix[1:].upper()} ({error})") from error
  tables = from_networkx(source, graph)
  nodes, edges = tables.nodes, tables.edges.drop(columns="networkx_key", errors="ignore")
  if suffix == ".gexf" and "label" in nodes and not nodes.label.astype(str).is_unique:
    nodes["label"] = nodes.label.where(nodes.label != nodes[ID], None)  # NetworkX fills in the id.
  # In these formats, a label is the name to display.
  if "label" in nodes and nodes.label.notna().all() and nodes.label.astype(str).is_unique:
    if suffix == ".gml":  # Its ids are mere positions.
      names = dict(zip(nodes[ID], nodes.label, strict=True))
      edges = edges.assign(**{end: edges[end].map(names) for end in (SOURCE, TARGET)})
      nodes = nodes.assign(**{ID: nodes.label})
    is_the_id = nodes.label.equals(nodes[ID])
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
