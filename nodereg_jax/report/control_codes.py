"""Keeping the user's text from steering their terminal."""

import re

# C0 but for tab and newline, DEL and C1, line separators, the codes that reorder text, and the
# surrogates that stand for a path's undecodable bytes.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
  r"""Spells out control codes as Python does, so that a colour code shows as \x1b[31m."""
  return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
