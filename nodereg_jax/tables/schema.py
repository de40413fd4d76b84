"""How the training data was read, in plain values. `predict` reads its input the same way."""

import dataclasses
from collections.abc import Collection
from typing import Any, Literal, Self

from nodereg_jax.tables.text_model import TextModel

UNREPEATED = "no value occurs twice"
Kind = Literal["numeric", "date", "time", "vector", "embedding", "categorical", "text", "ignored"]


@dataclasses.dataclass(frozen=True)
class Column:
  """A column of a node or edge table.

  Attributes:
    name: As in the header.
    kind: What it holds. An `embedding` is a long vector whose numbers are on one scale.
    levels: The categories or words that get a feature; others count as none of them. Numbers that
      may be codes have some too.
    remark: Why it is ignored, or how much of it is missing.
    notation: Its `Numbers.marks` or date order, for later tables that do not show theirs.
    unit: What its numbers are converted to.
    width: Of its vectors, or of its text's embedding.
  """

  name: str
  kind: Kind
  levels: tuple[str, ...] = ()
  remark: str = ""
  notation: str | None = None
  unit: str | None = None
  width: int = 0

  @property
  def is_used(self) -> bool:
    return self.kind != "ignored"

  @property
  def is_prose(self) -> bool:
    """Whether a text model could make sense of it: not of a list of numbered tags."""
    is_tags = all(level.isdigit() for level in self.levels[:100]) and bool(self.levels)
    return (self.kind == "text" and not is_tags) or self.remark == UNREPEATED


@dataclasses.dataclass(frozen=True)
class NodeSchema:
  """A table of nodes or of labels.

  Attributes:
    name: Such as its file's stem.
    kind: Of its nodes: a position in `Schema.kinds`.
    id: The column of ids.
    label: The column of labels, if it has one.
    columns: All the others, in the order of their features.
    has_header: Whether the names are the user's.
  """

  name: str
  kind: int
  id: str
  label: str | None
  columns: tuple[Column, ...]
  has_header: bool = True

  @property
  def used(self) -> list[Column]:
    return [column for column in self.columns if column.is_used]


@dataclasses.dataclass(frozen=True)
class EdgeSchema:
  """A table of edges.

  Attributes:
    name: Such as its file's stem.
    ends: The columns of the first and second end, if known.
    kinds: Of the nodes at those ends.
    weight: The column of weights.
    weight_unit: What they are divided by, so that several tables count alike.
    type: The column of types, whose levels are the relations.
    columns: All the others, which are summarised for each node unless they are ignored.
  """

  name: str
  ends: tuple[str, ...] = ()
  kinds: tuple[int, ...] = (0, 0)
  weight: Column | None = None
  weight_unit: float = 1.0
  type: Column | None = None
  columns: tuple[Column, ...] = ()

  @property
  def used(self) -> list[Column]:
    return [column for column in self.columns if column.is_used]

  @property
  def needed(self) -> list[Column]:
    return [*filter(None, [self.weight, self.type]), *self.used]


@dataclasses.dataclass(frozen=True)
class Schema:
  """The whole input.

  Attributes:
    nodes: Its node and label tables.
    edges: Its edge tables.
    kinds: The names of its kinds of node. The first is the one with labels.
    text_model: What embedded its text, if anything did.
    array_width: If it came as arrays rather than tables, the number of features.
  """

  nodes: tuple[NodeSchema, ...] = ()
  edges: tuple[EdgeSchema, ...] = ()
  kinds: tuple[str, ...] = ("",)
  text_model: TextModel | None = None
  array_width: int | None = None

  @property
  def columns(self) -> list[Column]:
    """Those of all node tables."""
    return [column for table in self.nodes for column in table.columns]

  def prefix(self, table: NodeSchema) -> str:
    """What tells a node table's features from those of the others."""
    return f"{table.name}: " if sum(bool(own.used) for own in self.nodes) > 1 else ""

  def named_columns(self) -> dict[str, Column]:
    """The node tables' used columns, by their names in a `Dataset`."""
    tables = [(self.prefix(table), table.used) for table in self.nodes]
    return {prefix + column.name: column for prefix, used in tables for column in used}

  def ignoring(self, names: Collection[str], remark: str) -> Self:
    """Without some of the `named_columns`."""

    def checked(table: NodeSchema) -> NodeSchema:
      prefix = self.prefix(table)
      columns = (
        Column(own.name, "ignored", remark=remark) if prefix + own.name in names else own
        for own in table.columns
      )
      return dataclasses.replace(table, columns=tuple(columns))

    nodes = tuple(map(checked, self.nodes))
    is_embedded = any(own.kind == "text" and own.width for table in nodes for own in table.columns)
    return dataclasses.replace(
      self, nodes=nodes, text_model=self.text_model if is_embedded else None
    )

  @classmethod
  def of_arrays(cls, width: int) -> Self:
    """With nothing on the edges but their weights."""
    return cls(edges=(EdgeSchema("edges"),), array_width=width)

  @classmethod
  def from_dict(cls, stored: dict[str, Any]) -> Self:
    """Undoes `dataclasses.asdict` and JSON."""

    def build(kind: type, fields: dict[str, Any] | None, **nested: Any) -> Any:
      lists = {k: tuple(v) for k, v in (fields or {}).items() if isinstance(v, list)}
      return fields and kind(**fields | lists | nested)

    columns = lambda table: tuple(build(Column, column) for column in table["columns"])
    nodes = tuple(build(NodeSchema, table, columns=columns(table)) for table in stored["nodes"])
    edges = tuple(
      build(
        EdgeSchema,
        table,
        columns=columns(table),
        weight=build(Column, table.get("weight")),
        type=build(Column, table.get("type")),
      )
      for table in stored["edges"]
    )
    text_model = build(TextModel, stored.get("text_model"))
    return build(cls, stored, nodes=nodes, edges=edges, text_model=text_model)
