"""Leave out an optional change if it would cause a refusal or a likely failure.

Each rule sees the draft as the earlier rules left it, so one rule may object to what another added.
If the findings include such a fault, the steps run again without the optional changes.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from entrypoint.core import codes
from entrypoint.core.code_traits import Role
from entrypoint.core.finding import Finding, warning
from entrypoint.planning.draft import Draft
from entrypoint.planning.runner import Step, run_steps


class Attempt(NamedTuple):
    """This is the result of one run of all the steps."""

    draft: Draft[Any]
    findings: list[Finding]

    @property
    def refusals(self) -> set[str]:
        return {finding.code for finding in self.findings if finding.level == "error"}

    @property
    def faults(self) -> dict[str, Finding]:
        return {finding.code: finding for finding in self.findings if _is_fault(finding)}

    def improves_on(self, other: "Attempt") -> bool:
        """Return whether this attempt removes a refusal, or else a fault, and adds none."""
        if self.refusals != other.refusals:
            return self.refusals < other.refusals
        return self.faults.keys() < other.faults.keys()


def _is_fault(finding: Finding) -> bool:
    """Return whether this is a refusal, or a warning of something that may stop the engine."""
    is_uncertain_refusal = finding.rests_on is not None and not (
        finding.changes or finding.withheld
    )
    may_stop = is_uncertain_refusal or finding.code == codes.ARGS_UNKNOWN
    return finding.level == "error" or (finding.level == "warning" and may_stop)


def is_optional(finding: Finding) -> bool:
    """Return whether the finding makes a change that is neither needed nor requested."""
    is_requested = Role.REQUESTED in finding.code.role
    return bool(finding.changes) and not finding.is_needed and not is_requested


def run_without_harm(first_draft: Draft[Any], steps: Sequence[Step]) -> Attempt:
    """Run the steps, leave out the optional changes that cause faults, and warn about those."""
    with_all = Attempt(*run_steps(first_draft, steps))
    if not with_all.faults or not any(map(is_optional, with_all.findings)):
        return with_all
    with_none = Attempt(*run_steps(first_draft, steps, is_optional))
    if (
        with_all.refusals <= with_none.refusals
        and with_all.faults.keys() <= with_none.faults.keys()
    ):
        return with_all
    best, left_out = _without_culprits(first_draft, steps, with_all)
    if best.refusals and not with_none.refusals:
        best, left_out = with_none, {finding.code for finding in with_all.findings}
    return Attempt(best.draft, [*best.findings, *_explain(with_all, best, left_out)])


def _without_culprits(
    first_draft: Draft[Any], steps: Sequence[Step], with_all: Attempt
) -> tuple[Attempt, set[str]]:
    """Leave out each optional change in turn. Return the best attempt and the codes it omits."""
    best, left_out = with_all, set[str]()
    for code in dict.fromkeys(each.code for each in with_all.findings if is_optional(each)):
        trial = _without(first_draft, steps, {*left_out, code})
        if trial.improves_on(best):
            best, left_out = trial, {*left_out, code}
    return best, left_out


def _without(first_draft: Draft[Any], steps: Sequence[Step], left_out: Collection[str]) -> Attempt:
    """Run the steps without the optional changes that have these codes."""

    def leave_out(finding: Finding) -> bool:
        return is_optional(finding) and finding.code in left_out

    return Attempt(*run_steps(first_draft, steps, leave_out))


def _explain(with_all: Attempt, best: Attempt, left_out: Collection[str]) -> Iterator[Finding]:
    """Yield one warning that names the omitted changes, and the fault that they would cause."""
    changes = [each for each in with_all.findings if is_optional(each) and each.code in left_out]
    if not changes:
        return
    averted = (with_all.refusals - best.refusals) or (with_all.faults.keys() - best.faults.keys())
    fault = next(finding for code, finding in with_all.faults.items() if code in averted)
    causes = "; ".join(change.cause or change.message for change in changes)
    message = f"{causes}. This was not changed, because it would cause a problem: {fault.message}"
    about = dict.fromkeys(name for finding in (*changes, fault) for name in finding.about)
    fix = fault.fix or "make the change yourself"
    yield warning(codes.CHANGE_WITHHELD, message, fix, about=about)
