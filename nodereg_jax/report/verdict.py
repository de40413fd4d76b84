"""How far a fit can be trusted, which decides what the report may claim."""

from typing import Any, Literal, NamedTuple

from nodereg_jax.classifier.scores import majority_warnings

Standing = Literal["unscored", "one_class", "no_better", "finds_rare", "better"]

# Warnings are plain sentences. One that these phrases miss is still shown, among the others.
_WILL_NOT_HOLD, _NO_PROMISE = "The score will not hold", "No threshold assures"
_RESTATES = "The scores hold only if"


class Verdict(NamedTuple):
  """What the report opens with.

  Attributes:
    assessed: The scores to lead with: the test's if there is one, and otherwise the held-out ones.
    standing: Theirs against always guessing the most common class.
    held_out_standing: That of the held-out scores, which a test may contradict.
    majority_class: The position of that class, unless only test labels have it.
    holds: Whether the scores can be expected of the unlabelled nodes.
    why_not: The warning that says why they cannot.
    shortlist_helps: Whether a shortlist clearly holds more of its class than a random list would.
    refused_promise: The warning that says why the shortlist lacks the promise that was asked for.
    restatements: The warnings of columns that restate the label, and were kept.
    warnings: The others, without those that the opening puts in its own words.
  """

  assessed: dict[str, Any] | None
  standing: Standing
  held_out_standing: Standing
  majority_class: int | None
  holds: bool
  why_not: str | None
  shortlist_helps: bool
  refused_promise: str | None
  restatements: list[str]
  warnings: list[str]

  @property
  def is_reliable(self) -> bool:
    """Whether the report may advise acting on the predictions."""
    is_contradicted = self.held_out_standing == "no_better"
    return self.holds and self.standing in ("finds_rare", "better") and not is_contradicted


def judge(summary: dict[str, Any]) -> Verdict:
  held_out, warnings = summary["held_out"], summary["warnings"]
  assessed, holds = summary["test"] or held_out, not held_out or held_out["holds"]
  why_not = None if holds else _starting_with(_WILL_NOT_HOLD, warnings)
  refused_promise = _starting_with(_NO_PROMISE, warnings) if summary["shortlist"] else None
  restatements = [warning for warning in warnings if _RESTATES in warning]
  said = [why_not, refused_promise, *restatements]
  if held_out and not summary["test"]:
    said += majority_warnings(held_out)
  return Verdict(
    assessed=assessed,
    standing=_standing(assessed),
    held_out_standing=_standing(held_out),
    majority_class=_majority_class(assessed, len(summary["classes"])),
    holds=holds,
    why_not=why_not,
    shortlist_helps=_beats_chance(summary["shortlist"]),
    refused_promise=refused_promise,
    restatements=restatements,
    warnings=[warning for warning in warnings if warning not in said],
  )


def _standing(assessed: dict[str, Any] | None) -> Standing:
  """A score counts as better only if its whole interval lies above the guess's score."""
  if assessed is None:
    return "unscored"
  majority, intervals = assessed["majority"], assessed["intervals"]
  if majority["balanced_accuracy"] == 1:
    return "one_class"
  if intervals["accuracy"][0] > majority["accuracy"]:
    return "better"
  if intervals["balanced_accuracy"][0] > majority["balanced_accuracy"]:
    return "finds_rare"
  return "no_better"


def _beats_chance(shortlist: dict[str, Any] | None) -> bool:
  if shortlist is None or not shortlist["length"]:
    return False
  return shortlist["threshold"]["precision_interval"][0] > shortlist["share"]


def _majority_class(assessed: dict[str, Any] | None, num_classes: int) -> int | None:
  """The guess finds all of one class. Under weights, that need not be the most labelled one."""
  if assessed is None:
    return None
  recall = assessed["majority"]["recall"]
  guessed = recall.index(max(recall))
  return guessed if guessed < num_classes else None


def _starting_with(opening: str, warnings: list[str]) -> str | None:
  return next((warning for warning in warnings if warning.startswith(opening)), None)
