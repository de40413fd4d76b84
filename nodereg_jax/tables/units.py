"""The units that follow numbers, in lower case, and converting among them."""

import numpy as np
import pandas as pd
import pyarrow as pa

_MULTIPLES = {"k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9}
_COUNT = "ones"  # The unit of 950, 1.2k and 3m together.
_DIMENSIONS: tuple[dict[str, float], ...] = (
  {"mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237},
  {"mm": 1e-3, "cm": 1e-2, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344},
  {"ml": 1e-3, "cl": 1e-2, "l": 1},
  {"b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12},
  {"ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600, "hr": 3600, "hour": 3600, "d": 86400}
  | {"day": 86400, "week": 604800, "month": 2629746, "year": 31556952},
)
_CURRENCIES = {"usd": "$", "us$": "$", "eur": "€", "gbp": "£", "jpy": "¥", "inr": "₹"}
_SYMBOLS = {*"$€£¥₹₩₽%", "r$", "a$", "c$", "chf", "cad", "aud"}


def factors(
  units: pa.Array, is_number: np.ndarray, wanted: str | None
) -> tuple[str | None, np.ndarray]:
  """The column's unit, and what to multiply each number by: NaN if its own unit does not convert.

  Without a `wanted` one, the column's unit is its most common.
  """
  encoded = units.dictionary_encode()
  names = [_usual(name) for name in encoded.dictionary.to_pylist()]
  codes = np.asarray(encoded.indices)
  counts = np.bincount(codes[is_number], minlength=len(names))
  totals = pd.Series(counts).groupby(names).sum()
  used = {name for name, total in totals.items() if total}
  if not used - {""} - _SYMBOLS:
    is_mixed = len(used - {"", "%"}) > 1
    return "several currencies" if is_mixed else wanted, np.ones(len(codes))
  most_common = max(sorted(used), key=lambda name: totals[name])
  if wanted == _COUNT or (not wanted and used > {"k"} and used <= {"", *_MULTIPLES}):
    unit, sizes = _COUNT, {"": 1.0, **_MULTIPLES}
  else:
    unit = wanted or most_common
    known = max(_DIMENSIONS, key=lambda sizes: len(sizes.keys() & (used | {unit})))
    sizes = {name: size / known[unit] for name, size in known.items()} if unit in known else {}
    sizes |= {unit: 1, "": 1}
  return unit or None, np.array([sizes.get(name, np.nan) for name in names])[codes]


def _usual(unit: str) -> str:
  return _CURRENCIES.get(unit, unit.removesuffix("s") if len(unit) > 2 else unit)
