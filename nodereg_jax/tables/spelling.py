"""The one rule for when two cells are the same value. Texts are NumPy arrays of `str` objects."""

import decimal
import re
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

MISSING = frozenset(
  {"", "na", "n/a", "#n/a", "nan", "<na>", "nat", "null", "none", "unknown"}
  | {"?", "-", "--", ".", "\\n"}
  | {
    "..",
    "n.a.",
    "#div/0!",
    "#value!",
    "#num!",
    "#ref!",
    "#nv",
    "0000-00-00",
    "0000-00-00 00:00:00",
  }
)
# The exponent needs its sign, as programs write it: 12e3 is more likely a hash.
_FLOAT = r"[+-]?\d{1,40}(?:\.0+|(?:\.\d{1,40})?[eE][+-]\d\d?)"
_MIDNIGHT = " 00:00:00"
_NEEDS_CLEANING = rf"[^ -~]|  |^ | $|^{_FLOAT}$|{_MIDNIGHT}$"
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))


def as_text(value: Any) -> str:
  """A cell as a person typed it: 3 rather than 3.0, and nothing for a missing value."""
  if isinstance(value, str):
    return value.strip()
  value = value.tolist() if hasattr(value, "tolist") else value
  if isinstance(value, list | tuple | set | frozenset):
    return f"[{', '.join(map(as_text, value))}]"
  if isinstance(value, float) and value.is_integer():
    return str(int(value))
  return "" if pd.isna(value) is True else str(value)


def id_keys(texts: np.ndarray) -> np.ndarray:
  """Equal for spellings that differ in Unicode form or spaces, or as 7, 7.0 and 7e+00 do."""
  return _rewritten(texts, _NEEDS_CLEANING, _clean)


def category_keys(texts: np.ndarray) -> np.ndarray:
  """As `id_keys`, and whatever the letters' case and width."""
  return id_keys(folded(texts))


def folded(texts: np.ndarray) -> np.ndarray:
  return _rewritten(texts, "[^ -@[-~]", lambda text: unicodedata.normalize("NFKC", text).casefold())


def is_missing(keys: np.ndarray) -> np.ndarray:
  """Which category keys stand for no value."""
  return pd.Index(keys, dtype=object).isin(MISSING)


def match(texts: np.ndarray, known: Sequence[str] | np.ndarray) -> np.ndarray:
  """The position of each text among the distinct `known` ones, or -1.

  The same spelling wins, and then the same key. Last, 7 finds 007, because spreadsheets drop
  zeros, but only if neither side shows that such spellings are different values.
  """
  known = np.asarray(known, object)
  found = pd.Index(known, dtype=object).get_indexer(texts)
  if (found >= 0).all() or not len(known):
    return found
  keys, known_keys = id_keys(texts), id_keys(known)
  found = np.where(found >= 0, found, _find_unique(keys, known_keys))
  if (found >= 0).all():
    return found
  codes, distinct = pd.factorize(keys)
  loose = _loose_keys(distinct)
  is_clear = ~pd.Index(loose, dtype=object).duplicated(keep=False)
  guesses = np.where(is_clear, _find_unique(loose, _loose_keys(known_keys)), -1)
  return np.where(found >= 0, found, guesses[codes])


def _find_unique(keys: np.ndarray, known: np.ndarray) -> np.ndarray:
  """A key that occurs twice in `known` is not found."""
  index = pd.Index(known, dtype=object)
  positions = np.flatnonzero(~index.duplicated(keep=False))
  return np.append(positions, -1)[index[positions].get_indexer(keys)]


def _clean(text: str) -> str:
  text = " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())
  if re.fullmatch(_FLOAT, text, re.ASCII) and (number := decimal.Decimal(text)) == int(number):
    return str(int(number))
  return text.removesuffix(_MIDNIGHT)


def _loose_keys(keys: np.ndarray) -> np.ndarray:
  def loosen(key: str) -> str:
    key = unicodedata.normalize("NFKC", key)
    padded = re.fullmatch(r"0*(\d+)(?:(\.\d*?)0*)?", key)
    return padded[1] + (padded[2] or "").rstrip(".") if padded else key

  return _rewritten(keys, r"[^ -~]|^0\d|\.\d*0$", loosen)


def _rewritten(texts: np.ndarray, pattern: str, rewrite: Callable[[str], str]) -> np.ndarray:
  """Calls `rewrite` only where the pattern occurs, which in most tables is nowhere."""
  is_hit = np.asarray(pc.match_substring_regex(pa.array(texts, pa.large_string()), pattern))
  rewritten = np.array(texts, object)
  rewritten[is_hit] = [rewrite(text) for text in rewritten[is_hit]]
  return rewritten
