"""Starting a command that trains: its processes, of which only the first writes, and its folder."""

import contextlib
import pathlib
import sys
from collections.abc import Iterator

from absl import flags

from nodereg_jax import storage
from nodereg_jax.cli.flags import read_flags
from nodereg_jax.config import Launch
from nodereg_jax.errors import InputError


def join(values: flags.FlagValues) -> bool:
  """Whether this is the first process. Call it before anything else touches a device."""
  launch = Launch(**read_flags(Launch, values))
  if not (launch.distributed or launch.coordinator_address):
    return True
  import jax
  from jax.experimental import multihost_utils

  try:
    jax.distributed.initialize(launch.coordinator_address, launch.num_processes, launch.process_id)
  except ValueError as error:
    raise InputError(
      "Found no Slurm, Open MPI or Cloud TPU job to join; give --coordinator_address, "
      f"--num_processes and --process_id. JAX says: {error}"
    ) from error
  multihost_utils.sync_global_devices("joined")  # Connects while all are at the same point.
  return jax.process_index() == 0


@contextlib.contextmanager
def workspace(values: flags.FlagValues) -> Iterator[tuple[pathlib.Path, storage.Checkpoints]]:
  """The folder of --out, and checkpoints in it that go when the command succeeds."""
  with (
    storage.output_folder(values.out) as folder,
    storage.Checkpoints(folder / "checkpoints", values.checkpoint_seconds) as checkpoints,
  ):
    try:
      yield folder, checkpoints
    except KeyboardInterrupt:
      if not values.out and any(folder.iterdir()):
        print(f"To resume, add --out={folder}", file=sys.stderr)
      raise
