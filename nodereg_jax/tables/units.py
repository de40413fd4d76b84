"""The units that follow numbers, in lower case, and converting among them."""

import numpy as np
import pandas as pd
import pyarrow as pa

UNCONVERTED = "any"  # Stands for a unit if whichever comes is to be dropped.

_MULTIPLES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9}
_DIMENSIONS: tuple[dict[str, float], ...] = (
  {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237},
  {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
  {"ml": 1e-3, "cl": 1e-2, "l": 1},
  {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 2**10, "mib": 2**20, "gib": 2**30},
  {"ms": 1e-3, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "hr": 3600, "hour": 3600}
  | {"d": 86400, "day": 86400, "week": 604800, "month": 2629746, "year": 31556952},
)


def factors(
  units: pa.Array, is_number: np.ndarray, wanted: str | None, is_money: bool
) -> tuple[str, np.ndarray]:
  """The column's unit, and what to multiply each number by: NaN if its own unit does not convert.

  Without a `wanted` one, the column's unit is its most common. That of 950 and 1.2k is "".
  """
  encoded = units.dictionary_encode()
  names = [_singular(name) for name in encoded.dictionary.to_pylist()]
  codes = np.asarray(encoded.indices)
  totals = pd.Series(np.bincount(codes[is_number], minlength=len(names))).groupby(names).sum()
  used = set(totals.index[totals > 0])
  # Alone, an m more likely stands for metres, and a b for bytes.
  are_multiples = used <= _MULTIPLES.keys() and (is_money or used - {""} not in ({"m"}, {"b"}))
  unit = wanted if wanted is not None else "" if are_multiples else totals.idxmax()
  if unit == UNCONVERTED:
    sizes = dict.fromkeys(names, 1.0)
  elif unit == "":
    sizes = _MULTIPLES
  else:
    fitting = [sizes for sizes in _DIMENSIONS if unit in sizes]
    known = max(fitting, key=lambda sizes: len(used & sizes.keys()), default={unit: 1})
    sizes = {name: size / known[unit] for name, size in known.items()} | {"": 1}
  return unit, np.array([sizes.get(name, np.nan) for name in names], float)[codes]


def _singular(unit: str) -> str:
  unit = unit.removesuffix(".")
  return unit.removesuffix("s") if len(unit) > 2 else unit
