"""The one place where a refusal or an overwrite that is not earned becomes a warning."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from entrypoint.core.certainty import unknown
from entrypoint.core.code_traits import Code, Input
from entrypoint.core.edits import (
    Change,
    DropFlag,
    Fix,
    Reword,
    SetEnv,
    SetFlag,
    StartEdit,
    UnsetEnv,
)
from entrypoint.core.finding import Finding
from entrypoint.planning.draft import AnyDraft

NO_BASIS = unknown("the rule states no basis")


class Doubt(NamedTuple):
    """A doubt says that an input is unknown, so that no refusal may rest on that input."""

    reason: str
    inputs: Input | None = None  # None puts every refusal in doubt.
    spares: frozenset[Code] = frozenset()  # Refusals with these codes hold in spite of the doubt.

    def touches(self, code: Code) -> bool:
        return code not in self.spares and (self.inputs is None or bool(self.inputs & code.needs))


def doubted(finding: Finding, doubts: Sequence[Doubt], draft: AnyDraft) -> Finding:
    """Turn a refusal into a warning if it depends on an input that is in doubt."""
    for doubt in doubts if finding.level == "error" else ():
        if doubt.touches(finding.code):
            return weigh(replace(finding, rests_on=unknown(doubt.reason)), draft) or finding
    return finding


def weigh(finding: Finding, draft: AnyDraft) -> Finding | None:
    """Return None where what the finding rests on is ruled out."""
    basis = finding.rests_on
    if basis is None:
        overwrites = any(_overwrites(change, draft) for change in finding.changes)
        if finding.level != "error" and not overwrites:
            return finding
        basis = NO_BASIS
    if basis.yes:
        return finding
    if basis.is_ruled_out:
        return None
    doubt = f"That is not certain, as {basis.basis}, so the start is left as it is"
    return replace(
        finding,
        level="warning",
        message=f"{finding.cause or finding.message}. {doubt}",
        fix=_by_hand(finding) if finding.changes else finding.fix,
        changes=(),
        withheld=finding.changes,
        rests_on=basis,
    )


def _overwrites(change: Change, draft: AnyDraft) -> bool:
    match change:
        case SetFlag(name) | DropFlag(name):
            return draft.args.has(name)
        case Reword(old, _):
            return bool(old)
        case SetEnv(name, value):
            return draft.env.get(name, "") not in ("", value)
        case UnsetEnv(name):
            return name in draft.env
    return False


def _by_hand(finding: Finding) -> Fix:
    """The repair that was not made, as advice."""
    edits = tuple(change for change in finding.changes if isinstance(change, StartEdit))
    removals = tuple(
        edit
        for edit in edits
        if isinstance(edit, DropFlag | UnsetEnv) or (isinstance(edit, Reword) and not edit.new)
    )
    additions = tuple(edit for edit in edits if edit not in removals)
    if not additions:
        return Fix("if the start fails, remove ", removals)
    instead = f" in place of {' '.join(map(str, removals))}" if removals else ""
    return Fix("if the start fails, use ", additions, instead)
