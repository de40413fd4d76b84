"""Embedding text with a pretrained sentence model, which is loaded only if the user names one."""

import dataclasses
import functools
import pathlib
from collections.abc import Callable
from typing import Any

import numpy as np

from nodereg_jax.errors import InputError

_PROBE, _PROBE_WIDTH = "A graph has nodes, and edges between them.", 8
_TEXTS_AT_ONCE = 128


@dataclasses.dataclass(frozen=True)
class TextModel:
  """What a classifier keeps of its text model, in place of the weights.

  Attributes:
    name: On the Hugging Face Hub, or a folder's absolute path.
    revision: Its commit there.
    width: Of its embeddings.
    probe: The start of one sentence's embedding, by which the same model is recognised.
  """

  name: str
  revision: str | None
  width: int
  probe: tuple[float, ...]


class Embedder:
  """Loads a model on first use. With a `stored` one, `name` may say where that is now."""

  def __init__(
    self, name: str | None, stored: TextModel | None, progress: Callable[[int, int], None] | None
  ) -> None:
    is_stored = stored is not None and name in (None, stored.name)
    self._name = stored.name if stored and is_stored else str(name)
    self._revision = stored.revision if stored and is_stored else None
    self._stored, self._progress = stored, progress or (lambda done, total: None)

  def embed(self, texts: np.ndarray) -> np.ndarray:
    """Unit rows. The order of the texts changes no bit."""
    model, described = self._loaded
    order = sorted(range(len(texts)), key=lambda i: (len(texts[i]), texts[i]))
    embeddings = np.empty((len(texts), described.width), np.float32)
    for start in range(0, len(order), _TEXTS_AT_ONCE):
      self._progress(start, len(order))
      rows = order[start : start + _TEXTS_AT_ONCE]
      embeddings[rows] = _encode(model, texts[rows].tolist())
    self._progress(len(order), len(order))
    return embeddings

  @property
  def model(self) -> TextModel:
    return self._loaded[1]

  @functools.cached_property
  def _loaded(self) -> tuple[Any, TextModel]:
    folder = pathlib.Path(self._name).expanduser()
    name = str(folder.resolve()) if folder.is_dir() else self._name
    if not folder.is_dir() and name.startswith(("/", ".", "~")):
      raise InputError(f"There is no folder {name}. Say where the text model is with --text_model.")
    try:
      import sentence_transformers
      import transformers
    except ImportError as error:
      raise InputError("A text model needs an extra: pip install '.[text]'.") from error
    transformers.logging.disable_progress_bar()
    try:
      model = sentence_transformers.SentenceTransformer(
        name, revision=self._revision, trust_remote_code=False, local_files_only=folder.is_dir()
      )
      (probe,) = _encode(model, [_PROBE])
    except Exception as error:  # The hub, its client and PyTorch each have errors of their own.
      cause = f"{error} ".strip().partition("\n")[0].rstrip(".")
      raise InputError(f"Cannot load the text model {name!r}: {cause}.") from error
    start = probe[:_PROBE_WIDTH]
    stored = self._stored
    if stored and (len(probe) != stored.width or not np.allclose(start, stored.probe, atol=5e-3)):
      raise InputError(
        f"{name!r} is not the text model that was used in training, {stored.name!r}."
      )
    revision = None if folder.is_dir() else model.model_card_data.base_model_revision
    return model, TextModel(name, revision, len(probe), tuple(start.tolist()))


def _encode(model: Any, texts: list[str]) -> np.ndarray:
  return model.encode(texts, normalize_embeddings=True, show_progress_bar=False)
