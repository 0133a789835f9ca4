"""The one line of each start that a query over many pods' logs needs."""

from collections.abc import Iterator
from dataclasses import replace

from entrypoint import __version__
from entrypoint.core import codes
from entrypoint.core.edits import Change, LaunchTask, MakeFolder, Reword
from entrypoint.core.finding import Finding, info
from entrypoint.core.plan import Plan
from entrypoint.request.settings import Settings
from entrypoint.util.units import human


def summarise(plan: Plan, settings: Settings) -> Finding:
    """In observe mode, the verdict and the changes are those that were not applied."""
    problems = [finding for finding in plan.findings if finding.level in ("warning", "error")]
    refuses = any(finding.level == "error" for finding in problems)
    verdict = "refuse" if refuses else "launch"
    changes = list(dict.fromkeys(_changed(plan)))
    forecast, is_observed = plan.as_asked, settings.mode == "observe"
    planned, asked = plan.planned_memory, forecast.memory
    sized = asked or planned
    numbers = {
        "planned": planned.total if planned else None,
        "as_asked": asked.total if asked else None,
        "limit": sized.limit if sized else None,
    }
    cause = forecast.cause
    parts = [
        f"would {verdict}" if is_observed else verdict,
        f"{'would change' if is_observed else 'changes'} {', '.join(changes) or 'nothing'}",
        _memory(**numbers),
        f"as asked: {forecast.outcome}" + (f" ({cause.code})" if cause else ""),
        f"{plan.engine} {plan.engine_version or 'of unknown version'}",
        f"llm-entrypoint {__version__}",
    ]
    fields: dict[str, str | list[str] | None] = {
        "verdict": verdict,
        "mode": settings.mode,
        "as_asked": forecast.outcome,
        "as_asked_code": cause.code if cause else None,
        "changes": changes,
        "problems": list(dict.fromkeys(finding.code for finding in problems)),
        "engine": plan.engine,
        "engine_version": plan.engine_version,
        "launcher_version": __version__,
    }
    return replace(info(codes.SUMMARY, "; ".join(parts)), numbers=numbers, fields=fields)


def _memory(planned: int | None, as_asked: int | None, limit: int | None) -> str:
    sizes = {"as planned": planned, "as asked": as_asked, "to use": limit}
    known = [f"{human(size)} {name}" for name, size in sizes.items() if size is not None]
    return f"memory {', '.join(known) or 'not sized'}"


def _changed(plan: Plan) -> Iterator[str]:
    """Names only: the lines above have the values, some of which are secret or long."""
    for finding in plan.findings:
        yield from filter(None, map(_name, finding.changes))


def _name(change: Change) -> str | None:
    if isinstance(change, MakeFolder | LaunchTask):
        return None
    if isinstance(change, Reword):
        first = (change.new or change.old)[0]
        name = first.partition("=")[0].partition(" ")[0]
    else:
        name = change.name
    return name if name.startswith("-") or name.isupper() else None
