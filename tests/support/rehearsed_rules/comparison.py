"""Hold each claim against its rehearsal, and report the result."""

import shlex
from collections import Counter
from typing import NamedTuple

from entrypoint.util.units import counted
from support.rehearsed_rules.claims import Claim


class Comparison(NamedTuple):
    claim: Claim
    verdict: str  # This is the rehearsal's verdict, or "is refused" if there was no rehearsal.
    words: str  # These are vLLM's words, or the reason for the doubt or the refusal.

    @property
    def outcome(self):
        if self.verdict == "unsure":
            return "unsure"
        return "agreed" if self.verdict == self.claim.verdict else "disagreed"

    def __str__(self):
        claim, command = self.claim, self.claim.command
        words = [*(f"{name}={value}" for name, value in command.env.items()), *command.args]
        expected = "fail" if claim.verdict == "fails" else "pass"
        return (
            f"{claim.case}, {claim.role}: expected to {expected}; the result is `{self.verdict}`\n"
            f"    start:    {shlex.join(words)} (on {command.gpu})\n"
            f"    launcher: {claim.finding}\n"
            f"    result:   {self.words}"
        )


def compare(claims, rehearse):
    """Yield a comparison for each claim. `rehearse` yields a command, a verdict and its words."""
    yield from (Comparison(each, "is refused", each.refusal) for each in claims if each.refusal)
    waiting = {}
    for claim in claims:
        if not claim.refusal:
            waiting.setdefault(claim.command, []).append(claim)
    # Some variables make vLLM be imported again, so starts with the same ones stay together.
    commands = sorted(waiting, key=lambda command: sorted(command.env.items()))
    for command, verdict, words in rehearse(commands):
        yield from (Comparison(claim, verdict, words) for claim in waiting[command])


def report(comparisons, silent, beyond, left_out):
    """Return the text to review, and the exit status.

    `silent` describes the cases that this release gets no finding for. `beyond` and `left_out` are
    the tables of those names in cases.py.
    """
    sections = {
        "These are beyond a rehearsal": [
            f"It lacks {lack}: {', '.join(codes)}" for lack, codes in beyond.items()
        ],
        "Starts with these texts are left out": [
            f"{', '.join(texts)}, because {reason}" for reason, texts in left_out.items()
        ],
        "These cases get no such refusal or repair on this release": silent,
        "The rehearsal is unsure of these": _with_outcome(comparisons, "unsure"),
        "These disagree": _with_outcome(comparisons, "disagreed"),
    }
    counts = Counter(each.outcome for each in comparisons)
    totals = ", ".join(f"{counts[each]} {each}" for each in ("agreed", "disagreed", "unsure"))
    parts = ["\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines]
    if not counts["agreed"]:
        parts.append("No rehearsal agreed, so the rehearsal itself may not suit this release.")
    parts.append(f"Of {counted(len(comparisons), 'claim')}: {totals}.")
    return "\n\n".join(parts), int(counts["disagreed"] > 0 or not counts["agreed"])


def _with_outcome(comparisons, outcome):
    return [str(each) for each in comparisons if each.outcome == outcome]
