"""Leave out a change of ours where it would bring a refusal or a likely failure.

Each rule sees the start as the earlier rules left it, so a rule may object to what another added.
When a plan has faults, the rules run again without the changes that the start can do without.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from entrypoint.core import codes
from entrypoint.core.code_traits import Role
from entrypoint.core.finding import Finding, warning
from entrypoint.planning.draft import Draft
from entrypoint.planning.runner import Step, run_steps


class Attempt(NamedTuple):
    draft: Draft[Any]
    findings: list[Finding]

    @property
    def refusals(self) -> set[str]:
        return {finding.code for finding in self.findings if finding.level == "error"}

    @property
    def faults(self) -> dict[str, Finding]:
        return {finding.code: finding for finding in self.findings if _is_fault(finding)}

    def improves_on(self, other: "Attempt") -> bool:
        if self.refusals != other.refusals:
            return self.refusals < other.refusals
        return self.faults.keys() < other.faults.keys()


def _is_fault(finding: Finding) -> bool:
    """A fault is a refusal, or a warning of something that stops the engine if we are right."""
    is_doubted = finding.rests_on is not None and not (finding.changes or finding.withheld)
    may_stop = is_doubted or finding.code == codes.ARGS_UNKNOWN
    return finding.level == "error" or (finding.level == "warning" and may_stop)


def is_optional(finding: Finding) -> bool:
    is_requested = Role.REQUESTED in finding.code.role
    return bool(finding.changes) and not finding.is_needed and not is_requested


def run_without_harm(begun: Draft[Any], steps: Sequence[Step]) -> Attempt:
    whole = Attempt(*run_steps(begun, steps))
    if not whole.faults or not any(map(is_optional, whole.findings)):
        return whole
    as_asked = Attempt(*run_steps(begun, steps, is_optional))
    if whole.refusals <= as_asked.refusals and whole.faults.keys() <= as_asked.faults.keys():
        return whole
    best, left_out = _without_culprits(begun, steps, whole)
    if best.refusals and not as_asked.refusals:
        best, left_out = as_asked, {finding.code for finding in whole.findings}
    return Attempt(best.draft, [*best.findings, *_explain(whole, best, left_out)])


def _without_culprits(
    begun: Draft[Any], steps: Sequence[Step], whole: Attempt
) -> tuple[Attempt, set[str]]:
    """Try the plan without each optional change in turn, and keep what improves it."""
    best, left_out = whole, set[str]()
    for code in dict.fromkeys(each.code for each in whole.findings if is_optional(each)):
        trial = _without(begun, steps, {*left_out, code})
        if trial.improves_on(best):
            best, left_out = trial, {*left_out, code}
    return best, left_out


def _without(begun: Draft[Any], steps: Sequence[Step], left_out: Collection[str]) -> Attempt:
    def leave_out(finding: Finding) -> bool:
        return is_optional(finding) and finding.code in left_out

    return Attempt(*run_steps(begun, steps, leave_out))


def _explain(whole: Attempt, best: Attempt, left_out: Collection[str]) -> Iterator[Finding]:
    changes = [each for each in whole.findings if is_optional(each) and each.code in left_out]
    if not changes:
        return
    averted = (whole.refusals - best.refusals) or (whole.faults.keys() - best.faults.keys())
    fault = next(finding for code, finding in whole.faults.items() if code in averted)
    causes = "; ".join(change.cause or change.message for change in changes)
    message = f"{causes}. That is left as it is, because after the change {fault.message}"
    yield warning(codes.CHANGE_WITHHELD, message, fault.fix or "make the change yourself")
