"""Users' files, DataFrames, arrays and graph objects, read into a `Dataset`."""

from nodereg_jax.tables.assembly import Input
from nodereg_jax.tables.read import read_graph
from nodereg_jax.tables.schema import Schema

__all__ = ["Input", "Schema", "read_graph"]
