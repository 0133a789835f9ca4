"""What would become of the start if the launcher changed nothing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from entrypoint.core.edits import Reword
from entrypoint.core.plan import Finding, Forecast
from entrypoint.engines.engine import Planner
from entrypoint.planning.draft import Draft
from entrypoint.planning.runner import run_steps

# These changes only put the request into words that the engine reads.
READINGS = ("args.", "config.", "model.found", "env.number")
# Without one of these changes, the engine stops or serves no model.
VITAL = (
    "args.joined",
    "args.equals",
    "args.switch",
    "args.spelling",
    "args.variable",
    "args.translated",
    "args.removed",
    "args.conflict",
    "env.service-link",
    "model.found",
    "gpu.uuid",
)
# These additions avert a failure that only some versions and models have.
PRECAUTIONS = (
    "identity.user",
    "dtype.gpu",
    "flashinfer.no-jit",
    "compile.no-compiler",
    "lora.rank",
)
# These cost speed or a feature, and never the start.
HARMLESS = (
    "threads.too-",
    "threads.grammar-pool",
    "listen.host",
    "listen.loopback",
    "config.",
    "skip.",
    "mode.",
    "tcmalloc",
    "cache.",
    "start.",
    "env.unknown",
    "env.debugging",
    "env.removed",
    "gpu.unused",
    "gpu.allotted",
    "model.no-chat-template",
    "flashinfer.no-cache",
)
# What the plan says of these holds for the plan's sizes; the bare start is judged afresh.
SIZED = ("memory.", "shm.", "context.minimum")


def forecast(
    planner: Planner, begun: Draft[Any], planned: Draft[Any], findings: Sequence[Finding]
) -> Forecast:
    bare = _bare(begun, planned, findings)
    _, judged = run_steps(bare, planner.bare_checks(bare))
    memory = planner.budget(bare)
    lines = tuple(finding for finding in judged if finding.code == "memory")
    evidence = [*(finding for finding in findings if not finding.code.startswith(SIZED)), *judged]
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
    readings = (finding for finding in findings if finding.code.startswith(READINGS))
    unchanged = replace(planned, request=request, args=args, env=begun.env)
    return unchanged.changed(*(change for finding in readings for change in finding.changes))


def _stops(finding: Finding, begun: Draft[Any]) -> bool:
    if finding.code == "args.number" and finding.changes:
        respelt = [change.old for change in finding.changes if isinstance(change, Reword)]
        options = (option for option in begun.args.typed if option.words in respelt)
        return any(begun.args.grammar.rejects_number(option).yes for option in options)
    return finding.level == "error" or (finding.level == "change" and finding.code in VITAL)


def _may_stop(finding: Finding) -> bool:
    if finding.code.startswith(HARMLESS):
        return False
    # An earned refusal or repair that was skipped, or one that was not earned, has a basis too.
    is_serious = finding.level == "warning" or finding.rests_on is not None
    return is_serious or finding.code in PRECAUTIONS
