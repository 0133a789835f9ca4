"""Plan a case, and say which verdict each of its starts must get if the launcher is right."""

from typing import NamedTuple

from entrypoint.core.code_traits import Effect
from lab.rehearsals import Start as Command
from support.planning import described_here, plan
from support.rehearsed_rules.cases import card_of, is_left_out


class Claim(NamedTuple):
    case: str
    role: str  # This says which of the case's starts the claim is about.
    verdict: str  # This is "fails" or "passes".
    finding: str  # The launcher said this of the case.
    command: Command
    refusal: str = ""  # The launcher refused this start, although it must pass.


def claims_of(case, install, written):
    """Return the case's claims. There are none if this release gets no such refusal or repair.

    `install` is the `vllm` section of a machine file, and `written` returns a start's arguments
    and variables.
    """
    asked, planned = _planned(case.start, install, written)
    level = "error" if case.twin else "change"
    finding = next((each for each in _own(case, planned.findings) if each.level == level), None)
    if finding is None:
        return []
    claims = []
    is_needed = finding.is_needed and finding.code.if_ignored is not Effect.HARMLESS
    if is_needed or planned.as_asked.outcome == "fails" or planned.refused:
        claims.append(Claim(case.name, "as asked", "fails", finding.message, asked))
    if case.twin:
        asked, planned = _planned(case.twin, install, written)
        if is_left_out(case.twin) and not planned.refused:
            return claims
    command = Command("", "", planned.argv, asked.gpu, planned.env_after(asked.env))
    refusal = "; ".join(each.message for each in planned.findings if each.level == "error")
    role = "its twin" if case.twin else "as repaired"
    return [*claims, Claim(case.name, role, "passes", finding.message, command, refusal)]


def without_claims(case, install, written):
    """Describe a case that has no claims, with any warning that took its refusal's place."""
    start = case.start
    findings = _planned(start, install, written)[1].findings
    warnings = (each for each in _own(case, findings) if each.level == "warning")
    lines = [f"{case.name}: {start.flags or start.env or start.files or start.model}"]
    return "\n    ".join([*lines, *(f"warning:  {each.message}" for each in warnings)])


def _own(case, findings):
    return (each for each in findings if case.name in (each.code, each.conflict))


def _planned(start, install, written):
    args, env = written(start)
    planned = plan(start.machine | {"vllm": install}, *args, source=described_here, **env)
    return Command("", "", tuple(args), card_of(start), env), planned
