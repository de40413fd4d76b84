"""Finished experiments on disk, so that a long grid resumes where it was stopped."""

import contextlib
import functools
import hashlib
import json
import pathlib
from typing import Any

import jax
import numpy as np
import scipy.sparse as sp

from nodereg_jax import storage
from nodereg_jax.config import Experiment, Launch
from nodereg_jax.data import Dataset, load_dataset
from nodereg_jax.scenarios.experiment import run_experiment, versions
from nodereg_jax.scenarios.plan import checked, make_learner
from nodereg_jax.training import Checkpoints, Progress, processes

Results = dict[str, Any]  # As `run_experiment` returns them.


class Cells:
  """A folder with one file of results for each experiment.

  A file's name is a digest of all that decides its numbers: the resolved configuration, the data,
  this package's source, the libraries' versions and the kind of device.
  """

  def __init__(
    self, folder: pathlib.Path, checkpoint_seconds: float = Launch.checkpoint_seconds
  ) -> None:
    self._folder, self._seconds = folder, checkpoint_seconds
    self._load = functools.cache(_load_with_digest)

  def dataset(self, name: str, data_dir: str | None) -> Dataset:
    """Reads each dataset once."""
    return self._load(name, data_dir)[0]

  def saved(self, config: Experiment) -> Results | None:
    """The experiment's results, if it has been run."""
    path = self._path(config)
    text = processes.from_first(
      path.read_bytes() if processes.is_first() and path.exists() else b""
    )
    with contextlib.suppress(ValueError):  # A missing or damaged file is run again.
      return json.loads(text)
    return None

  def results(self, config: Experiment, progress: Progress | None = None) -> Results:
    """The saved results, or else new ones, which it saves."""
    path = self._path(config)
    if results := self.saved(config):
      return results
    dataset = self.dataset(config.dataset, config.data_dir)
    if not processes.is_first():
      return run_experiment(config, dataset=dataset)
    with (
      storage.output_folder(self._folder),
      Checkpoints(path.with_suffix(""), self._seconds) as kept,
    ):
      results = run_experiment(config, dataset=dataset, progress=progress, checkpoints=kept)
      storage.write_json(path, results)
    return results

  def _path(self, config: Experiment) -> pathlib.Path:
    fields = make_learner(checked(config), config.dataset).identity(config)
    fields["data_dir"] = self._load(config.dataset, config.data_dir)[1]
    identity = [fields, storage.source_digest(), versions(), jax.devices()[0].device_kind]
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return self._folder / f"{config.dataset}-{digest[:20]}.json"


def _load_with_digest(name: str, data_dir: str | None) -> tuple[Dataset, str]:
  dataset, digest = load_dataset(name, data_dir), hashlib.sha256()
  arrays = [dataset.labels, *(dataset.public_split or ()), dataset.environments]
  for matrix in (dataset.features, dataset.adjacency):
    arrays += [*matrix.nonzero(), matrix.data] if sp.issparse(matrix) else [matrix]
  for array in arrays:
    if array is not None:
      digest.update(np.ascontiguousarray(array).data)
  return dataset, digest.hexdigest()
