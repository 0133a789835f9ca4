"""Run a list of rules over a draft."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from entrypoint.core import codes
from entrypoint.core.finding import Finding, Refusal, info, warning
from entrypoint.model.facts import Unsized
from entrypoint.planning.draft import Draft, ReadResult
from entrypoint.planning.files import NotHere
from entrypoint.planning.weighing import weigh

# A rule yields findings. A reader, which may touch files, also yields what it learned.
Step = Callable[[Draft[Any]], Iterable[Finding | ReadResult[Any]]]


def run_steps(
    draft: Draft[Any], steps: Iterable[Step], leave_out: Callable[[Finding], bool] | None = None
) -> tuple[Draft[Any], list[Finding]]:
    findings: list[Finding] = []
    for step in steps:
        for outcome in _outcomes(step, draft):
            if isinstance(outcome, ReadResult):
                draft = draft.knowing(outcome)
            elif (finding := weigh(outcome, draft)) is None or (leave_out and leave_out(finding)):
                continue
            elif not draft.request.settings.skips(finding.code, finding.conflict):
                draft = draft.changed(*finding.changes)
                findings.append(finding)
            elif finding.level != "info":
                name = finding.conflict or finding.code
                message = f"{name} is left alone, as PREFLIGHT_SKIP asks"
                findings.append(replace(info(codes.SKIPPED, message), rests_on=finding.rests_on))
    return draft, findings


def _outcomes(step: Step, draft: Draft[Any]) -> list[Finding | ReadResult[Any]]:
    outcomes: list[Finding | ReadResult[Any]] = []
    try:
        outcomes.extend(step(draft))
    except Refusal as refusal:
        outcomes.append(refusal.finding)
    except NotHere as absent:
        if absent.message:
            outcomes.append(info(codes.MODEL_NOT_CHECKED, absent.message, absent.fix))
    except Unsized as cause:
        fix = "set the context and the cache size yourself, or give a local copy of the model"
        outcomes.append(
            warning(codes.MODEL_UNSIZED, f"the model is not sized: {cause}", cause.fix or fix)
        )
    except Exception as failure:  # our own failure never stops a service
        return [failed(step.__name__, failure)]
    return outcomes


def failed(what: str, failure: Exception) -> Finding:
    message = f"{what} failed and was passed over: {type(failure).__name__}: {failure}"
    return warning(codes.RULE_FAILED, message, "please report it, with `llm-entrypoint snapshot`")
