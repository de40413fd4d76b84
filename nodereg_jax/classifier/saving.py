"""The model file: msgpack of arrays and one JSON text under a checksum, without pickle or code.

What a stored expert computes from its stored values is part of the format. A change to that needs
a new version, and a step in `migration.py`, which the tests run on the stored old models.
"""

import dataclasses
import hashlib
import json
import os
import pathlib
from typing import Any

import flax.serialization
import jax
import numpy as np
import scipy.sparse as sp

from nodereg_jax import storage
from nodereg_jax.auto import Model
from nodereg_jax.auto.blend import Blend
from nodereg_jax.auto.decision import Decision
from nodereg_jax.auto.ensemble import Ensemble
from nodereg_jax.auto.experts import describe_expert, expert_from
from nodereg_jax.auto.features.spec import FeatureSpec
from nodereg_jax.auto.few_edges import FewEdges
from nodereg_jax.auto.shift.correction import ShiftCorrection
from nodereg_jax.auto.training_graph import TrainingGraph
from nodereg_jax.auto.values.profile import ColumnProfile
from nodereg_jax.classifier.held_out import HeldOutLabels
from nodereg_jax.classifier.migration import migrate
from nodereg_jax.classifier.model import Classifier
from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.tables import Schema

MODEL_FILE = "model.msgpack"
FORMAT_VERSION = 4


def to_bytes(model: Classifier) -> bytes:
  learned, correction = model.learned, model.learned.correction
  ensemble, profile = learned.ensemble, learned.profile
  description = {
    "classes": model.classes,
    "reading": dataclasses.asdict(model.reading),
    "schema": dataclasses.asdict(model.schema),
    "features": dataclasses.asdict(learned.spec),
    "experts": list(map(describe_expert, ensemble.experts)),
    "floor": ensemble.floor,
    "embedding_expert": ensemble.embedding_expert,
    "ids": learned.training_graph.ids,
    "environments": correction and correction.names,
    "few_edges": learned.few_edges,
    "columns": profile and profile.names,
  }
  arrays = {
    "origins": learned.origins,
    "statistics": learned.statistics,
    "parameters": ensemble.parameters,
    "blends": list(map(list, ensemble.blends)),
    "decision": list(learned.decision),
    "training_graph": list(learned.training_graph[1:]),
    "correction": correction and {k: v for k, v in vars(correction).items() if k != "names"},
    "kept_features": model.kept_features,
    "held_out": model.held_out and list(model.held_out),
    "profile": profile and _profile_arrays(profile),
  }
  content = flax.serialization.msgpack_serialize({
    "description": json.dumps(description, default=_plain),
    "arrays": jax.tree.map(lambda x: np.array(x, order="C"), arrays),
  })  # fmt: skip
  return flax.serialization.msgpack_serialize({
    "format_version": FORMAT_VERSION,
    "sha256": hashlib.sha256(content).hexdigest(),
    "content": np.frombuffer(content, np.uint8),  # Flax splits a large array, but not bytes.
  })  # fmt: skip


def _profile_arrays(profile: ColumnProfile) -> dict[str, Any]:
  sample = profile.sample
  arrays = {name: value for name, value in vars(profile).items() if name != "names"}
  return arrays | {"sample": [sample.data, sample.indices, sample.indptr]}


def _profile_from(names: list[str], arrays: dict[str, Any]) -> ColumnProfile:
  shape = len(arrays["sample_nodes"]), len(arrays["column_of"])
  sample = sp.csr_array(tuple(arrays["sample"]), shape, copy=True)
  return ColumnProfile(names, **arrays | {"sample": sample})


def _plain(value: Any) -> Any:
  """For what JSON lacks: a NumPy number stays a number, and the rest becomes text."""
  return value.item() if isinstance(value, np.number | np.bool_) else str(value)


def save(model: Classifier, folder: str | os.PathLike[str]) -> None:
  """Writes `model.msgpack` into a folder, atomically."""
  with storage.output_folder(folder) as path:
    storage.write_or_fail(path / MODEL_FILE, to_bytes(model))


def model_path(path: str | os.PathLike[str]) -> pathlib.Path:
  path = pathlib.Path(path).expanduser()
  return path / MODEL_FILE if path.is_dir() else path


def load(path: str | os.PathLike[str]) -> Classifier:
  """Reads a model from the folder that `fit` or `save` wrote, or from the file in it."""
  file = model_path(path)
  try:
    stored = flax.serialization.msgpack_restore(file.read_bytes())
    version = stored["format_version"]
    if version in range(1, FORMAT_VERSION + 1):
      stored = _checked_content(stored) if version >= 4 else stored
      return _from_parts(*migrate(version, json.loads(stored["description"]), stored["arrays"]))
  except OSError as error:
    raise InputError(f"Cannot read the model {file}: {error.strerror}.") from error
  except (ValueError, KeyError, TypeError, IndexError, AttributeError) as error:
    raise InputError(f"{file} is not a model that `fit` wrote, or is damaged.") from error
  raise InputError(f"{file} has format version {version}; upgrade nodereg_jax to open it.")


def _checked_content(stored: dict[str, Any]) -> dict[str, Any]:
  content = stored["content"].tobytes()
  if hashlib.sha256(content).hexdigest() != stored["sha256"]:
    raise ValueError("The checksum differs.")
  return flax.serialization.msgpack_restore(content)


def _from_parts(description: dict, arrays: dict) -> Classifier:
  correction, profile = arrays["correction"], arrays["profile"]
  ensemble = Ensemble(
    experts=list(map(expert_from, description["experts"])),
    parameters=arrays["parameters"],
    blends=[Blend(*parts) for parts in arrays["blends"]],
    floor=description["floor"],
    embedding_expert=description["embedding_expert"],
  )
  learned = Model(
    origins=arrays["origins"],
    correction=correction and ShiftCorrection(names=description["environments"], **correction),
    spec=FeatureSpec.from_dict(description["features"]),
    statistics=arrays["statistics"],
    profile=profile and _profile_from(description["columns"], profile),
    ensemble=ensemble,
    few_edges=description["few_edges"] and FewEdges(*description["few_edges"]),
    decision=Decision(*arrays["decision"]),
    training_graph=TrainingGraph(description["ids"], *arrays["training_graph"]),
  )
  reading, schema = Reading(**description["reading"]), Schema.from_dict(description["schema"])
  kept, held_out = (
    arrays["kept_features"],
    arrays["held_out"] and HeldOutLabels(*arrays["held_out"]),
  )
  return Classifier(description["classes"], reading, schema, learned, kept, held_out)
