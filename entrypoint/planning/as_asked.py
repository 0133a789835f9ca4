"""What would become of the start if the launcher changed nothing."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from entrypoint.core import codes
from entrypoint.core.code_traits import Effect, Input, Role
from entrypoint.core.edits import Reword
from entrypoint.core.finding import Finding
from entrypoint.core.plan import Forecast, MemoryUse
from entrypoint.planning.draft import Draft
from entrypoint.planning.runner import Step, run_steps


def forecast(
    begun: Draft[Any],
    planned: Draft[Any],
    findings: Sequence[Finding],
    checks_of: Callable[[Draft[Any]], Sequence[Step]],
    memory_of: Callable[[Draft[Any]], MemoryUse | None],
) -> Forecast:
    bare = _bare(begun, planned, findings)
    _, judged = run_steps(bare, checks_of(bare))
    memory = memory_of(bare)
    lines = tuple(finding for finding in judged if finding.code == codes.MEMORY)
    # What the plan says of sizes holds only for our sizes, so the bare start is judged afresh.
    evidence = [*(each for each in findings if Input.OUR_SIZES not in each.code.needs), *judged]
    for finding in evidence:
        if _stops(finding, begun):
            return Forecast("fails", finding, memory, lines)
    for finding in evidence:
        if _may_stop(finding):
            return Forecast("unknown", finding, memory, lines)
    is_sized = memory is not None and memory.limit is not None
    return Forecast("fits" if is_sized else "unknown", None, memory, lines)


def _bare(begun: Draft[Any], planned: Draft[Any], findings: Sequence[Finding]) -> Draft[Any]:
    """The request, with what was read in files since. PREFLIGHT_SKIP cannot help it to fit."""
    request = replace(begun.request, settings=replace(begun.request.settings, skip=()))
    args = replace(begun.args, background=planned.args.background)
    readings = (finding for finding in findings if Role.REWORDS in finding.code.role)
    unchanged = replace(planned, request=request, args=args, env=begun.env)
    return unchanged.changed(*(change for finding in readings for change in finding.changes))


def _stops(finding: Finding, begun: Draft[Any]) -> bool:
    if finding.code == codes.ARGS_NUMBER and finding.changes:
        respelt = [change.old for change in finding.changes if isinstance(change, Reword)]
        options = (option for option in begun.args.typed if option.words in respelt)
        return any(begun.args.grammar.rejects_number(option).yes for option in options)
    is_vital = finding.level == "change" and finding.code.if_ignored is Effect.FAILS
    return finding.level == "error" or is_vital


def _may_stop(finding: Finding) -> bool:
    if finding.code.if_ignored is Effect.HARMLESS:
        return False
    # An earned refusal or repair that was skipped, or one that was not earned, has a basis too.
    is_serious = finding.level == "warning" or finding.rests_on is not None
    return is_serious or finding.code.if_ignored is Effect.MAY_FAIL
