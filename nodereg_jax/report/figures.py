"""What the figures share. They are drawn without pyplot, so they need no screen."""

import io
import pathlib
from typing import Any

from matplotlib.figure import Figure

from nodereg_jax import storage

# Okabe and Ito's colours, which stay apart under colour blindness.
COLORS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9")


def panels(
  title: str, rows: int, columns: int, size: tuple[float, float] = (3.4, 3.0), **options: Any
) -> tuple[Figure, Any]:
  """A figure and its `[rows, columns]` axes, each of about `size` inches."""
  figure = Figure((max(size[0] * columns, 6), size[1] * rows + 0.8), layout="constrained")
  figure.suptitle(title, wrap=True)
  axes = figure.subplots(rows, columns, squeeze=False, **options)
  for panel in axes.flat:
    panel.spines[["top", "right"]].set_visible(False)
  return figure, axes


def save(figure: Figure, path: pathlib.Path) -> None:
  image = io.BytesIO()
  figure.savefig(image, format=path.suffix[1:], dpi=110)
  storage.write_or_warn({path: image.getvalue()})
