"""The shapes in which JSON holds nodes, edges, or both."""

import json
import re
from typing import Any

import pandas as pd

from nodereg_jax.errors import InputError
from nodereg_jax.tables import names
from nodereg_jax.tables.graph_tables import ID, SOURCE, TARGET, GraphTables, records_frame

SUFFIXES = (".json", ".jsonl", ".ndjson")


def read_json(source: str, content: bytes) -> GraphTables:
  if source.removesuffix(".gz").endswith(SUFFIXES[1:]) or re.match(
    rb"\s*\{.*\}\s*\n\s*\{", content
  ):
    value = [json.loads(line) for line in content.splitlines() if line.strip()]
  else:
    value = json.loads(content)
  if _is_list_of(value, dict) or _is_list_of(value, list):
    return _one_table(source, records_frame(value))
  if isinstance(value, dict):
    value = value.get("elements", value)  # Cytoscape's.
  if isinstance(value, dict):
    usual = {*names.IDS, *names.LABELS[:2], *names.SOURCES[:3], *names.TARGETS[:3]}
    values = list(value.values())
    if _is_list_of(value.get("nodes"), dict):
      return _node_link(source, value)
    if {"columns", "data"} <= value.keys():  # pandas' orient="split".
      return _one_table(source, pd.DataFrame(value["data"], columns=value["columns"], dtype=object))
    if usual.intersection(map(names.name_key, value)) and _is_list_of(values, dict | list):
      return _one_table(source, pd.DataFrame(value, dtype=object).reset_index(drop=True))
    if _is_list_of(values, dict):
      return _one_table(source, records_frame([{ID: k} | own for k, own in value.items()], ID))
    if not any(isinstance(own, dict) for own in values):
      return _by_id(source, value)
  raise InputError(f"{source} is JSON, but holds neither records, nor a value for each id.")


def _one_table(source: str, frame: pd.DataFrame) -> GraphTables:
  return GraphTables(source, frame, frame, is_whole=False)


def _node_link(source: str, value: dict[str, Any]) -> GraphTables:
  unwrapped = lambda records: [own.get("data", own) for own in records]
  nodes = records_frame(unwrapped(value["nodes"]), "id")
  lists = [own for key, own in value.items() if key != "nodes" and isinstance(own, list) and own]
  links: Any = value.get("links") or value.get("edges") or next(iter(lists), [])
  if links is value.get("adjacency") and _is_list_of(links, list):  # NetworkX's.
    pairs = zip(nodes["id"], value["adjacency"], strict=True)
    links = [own | {"source": node, "target": own["id"]} for node, row in pairs for own in row]
    links = [{key: item for key, item in own.items() if key != "id"} for own in links]
  if not _is_list_of(links, dict):
    raise InputError(f"{source} has nodes, but its edges are not records with a source and target.")
  edges = records_frame(unwrapped(links), "source", "target").drop(columns="key", errors="ignore")
  if {"source", "target"} <= set(edges):
    edges = edges.rename(columns={"source": SOURCE, "target": TARGET})
  return GraphTables(source, nodes, edges)


def _by_id(source: str, value: dict[str, Any]) -> GraphTables:
  """Each id has a label, features or neighbours; which, the flag that names the file says."""
  given = list(value.values())
  values = pd.Series(given, dtype=object)
  edges = pd.DataFrame({SOURCE: list(value), TARGET: values}).explode(TARGET).dropna()
  has_lists = _is_list_of(given, list)
  # Whole numbers that only ever rise are a set of features' ids, and no vector.
  if has_lists and all(_is_list_of(own, int) and own == sorted(set(own)) for own in given):
    values = pd.Series([list(map(str, own)) for own in given], dtype=object)
  nodes = pd.DataFrame({ID: list(value), "features" if has_lists else "label": values})
  return GraphTables(source, nodes, edges, is_whole=False)


def _is_list_of(items: Any, kind: Any) -> bool:
  return isinstance(items, list) and all(isinstance(item, kind) for item in items)
