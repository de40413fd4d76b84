"""Where a sharded graph's arrays lie: in equal runs of rows along one axis of devices."""

from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding
from jax.sharding import PartitionSpec as P

AXIS = "nodes"


def all_devices() -> Mesh:
  """Every device of every process."""
  return Mesh(np.array(jax.devices()), (AXIS,))


def place(tree: Any, mesh: Mesh | None) -> Any:
  """Copies host arrays to the default device, or this process's rows of them to the mesh."""
  if mesh is None:
    return jax.device_put(tree)
  rows = NamedSharding(mesh, P(AXIS))
  return jax.tree.map(lambda x: jax.make_array_from_callback(x.shape, rows, x.__getitem__), tree)


def off_the_host(tree: Any) -> Any:
  """Copies host arrays to the default device. `device_put` refuses arrays that span processes."""
  return jax.tree.map(lambda x: x if isinstance(x, jax.Array) else jax.device_put(x), tree)


def settled(tree: Any) -> Any:
  """Waits for it. CPU processes confuse the messages of two programs that run at once."""
  return jax.block_until_ready(tree) if jax.process_count() > 1 else tree


def split(tree: Any, mesh: Mesh | None) -> Any:
  """Under `jit`: each device holds its own rows."""
  return _constrained(tree, mesh, P(AXIS))


def replicated(tree: Any, mesh: Mesh | None) -> Any:
  """Under `jit`: each device holds everything."""
  return _constrained(tree, mesh, P())


def _constrained(tree: Any, mesh: Mesh | None, spec: P) -> Any:
  return tree if mesh is None else jax.lax.with_sharding_constraint(tree, NamedSharding(mesh, spec))
