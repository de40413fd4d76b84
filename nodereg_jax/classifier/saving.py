"""The model file: msgpack of arrays and one JSON text. It holds no pickle and no code.

What a stored expert computes from its stored basis is part of the format. A change to either needs
a new version, and a step in `migration.py`, which the tests run on the stored old models.
"""

import dataclasses
import json
import os
import pathlib

import flax.serialization
import jax
import numpy as np

from nodereg_jax import storage
from nodereg_jax.classifier.anchors import Anchors
from nodereg_jax.classifier.migration import migrate
from nodereg_jax.classifier.model import Classifier
from nodereg_jax.config import Reading
from nodereg_jax.errors import InputError
from nodereg_jax.methods.auto import Blend, Expert
from nodereg_jax.methods.auto.defence import Defence
from nodereg_jax.tables import Schema

MODEL_FILE = "model.msgpack"
FORMAT_VERSION = 4


def to_bytes(model: Classifier) -> bytes:
  description = {
    "classes": model.classes,
    "reading": dataclasses.asdict(model.reading),
    "schema": dataclasses.asdict(model.schema),
    "relations": model.relations,
    # Every setting is written out, so that a later change of defaults cannot reach this model.
    "experts": [dataclasses.asdict(expert.resolved()) for expert in model.experts],
    "embedding_expert": model.embedding_expert,
    "ids": model.anchors.ids,
    "environments": model.defence and model.defence.names,
  }
  arrays = {
    "origins": model.origins,
    "basis": model.basis,
    "variables": model.variables,
    "blends": [list(blend) for blend in (model.blend, model.portable_blend) if blend],
    "anchors": list(model.anchors[1:]),
  }
  if model.defence:
    arrays["defence"] = {k: v for k, v in vars(model.defence).items() if k != "names"}
  return flax.serialization.msgpack_serialize({
    "format_version": FORMAT_VERSION,
    "description": json.dumps(description, default=str),
    "arrays": jax.tree.map(lambda x: np.array(x, order="C"), arrays),
  })  # fmt: skip


def save(model: Classifier, folder: str | os.PathLike[str]) -> None:
  """Writes `model.msgpack` into a folder, atomically."""
  with storage.output_folder(folder) as path:
    storage.write_atomically({path / MODEL_FILE: to_bytes(model)})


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
      return _from_parts(*migrate(version, json.loads(stored["description"]), stored["arrays"]))
  except OSError as error:
    raise InputError(f"Cannot read the model {file}: {error.strerror}.") from error
  except (ValueError, KeyError, TypeError, IndexError) as error:
    raise InputError(f"{file} is not a model that `fit` wrote, or is damaged.") from error
  raise InputError(f"{file} has format version {version}; upgrade nodereg_jax to open it.")


def _from_parts(description: dict, arrays: dict) -> Classifier:
  blend, *portable = (Blend(*parts) for parts in arrays["blends"])
  return Classifier(
    classes=description["classes"],
    reading=Reading(**description["reading"]),
    schema=Schema.from_dict(description["schema"]),
    origins=arrays["origins"],
    relations=description["relations"],
    basis=arrays["basis"],
    experts=[Expert(**e | {"blocks": tuple(e["blocks"])}) for e in description["experts"]],
    variables=arrays["variables"],
    blend=blend,
    portable_blend=portable[0] if portable else None,
    embedding_expert=description["embedding_expert"],
    anchors=Anchors(description["ids"], *arrays["anchors"]),
    defence=Defence(names=description["environments"], **arrays["defence"])
    if "defence" in arrays
    else None,
  )
