"""What an engine's folder provides, and how its steps are run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from entrypoint.machine.facts import Machine
from entrypoint.model.facts import Unsized
from entrypoint.plan import Budget, Finding, Refusal, info, warning
from entrypoint.request.arguments import Arguments
from entrypoint.request.request import Request
from entrypoint.rules.draft import Draft, Learned

# A rule yields findings. A reader, which may touch files, also yields what it learned.
Step = Callable[[Draft[Any]], Iterable[Finding | Learned[Any]]]


@dataclass(frozen=True)
class Engine:
    begin: Callable[[Request, Machine, tuple[str, ...]], Draft[Any]]
    steps: Callable[[Draft[Any]], Sequence[Step]]
    argv: Callable[[Draft[Any]], tuple[str, ...]]
    budget: Callable[[Draft[Any]], Budget | None]
    default_port: int
    read_settings: Sequence[Step] = ()  # from the engine's own config file

    def port(self, args: Arguments) -> int | None:
        """None where it listens on a Unix socket, or not at all."""
        if args.has("--uds", "--headless") or (args.text("--host") or "").endswith(".sock"):
            return None
        return args.integer("--port") or self.default_port


def run_steps(draft: Draft[Any], steps: Iterable[Step]) -> tuple[Draft[Any], list[Finding]]:
    findings: list[Finding] = []
    for step in steps:
        for outcome in _outcomes(step, draft):
            if isinstance(outcome, Learned):
                draft = draft.knowing(outcome)
            elif not draft.request.settings.skips(outcome.code):
                draft = draft.changed(*outcome.changes)
                findings.append(outcome)
            elif outcome.level != "info":
                findings.append(
                    info("skipped", f"{outcome.code} is left alone, as PREFLIGHT_SKIP asks")
                )
    return draft, findings


def _outcomes(step: Step, draft: Draft[Any]) -> list[Finding | Learned[Any]]:
    outcomes: list[Finding | Learned[Any]] = []
    try:
        outcomes.extend(step(draft))
    except Refusal as refusal:
        outcomes.append(refusal.finding)
    except Unsized as cause:
        fix = "set the context and the cache size yourself, or give a local copy of the model"
        outcomes.append(warning("model.unsized", f"the model is not sized: {cause}", fix))
    except Exception as failure:  # our own failure never stops a service
        return [failed(step.__name__, failure)]
    return outcomes


def failed(what: str, failure: Exception) -> Finding:
    message = f"{what} failed and was passed over: {type(failure).__name__}: {failure}"
    return warning("rule.failed", message, "please report it, with `llm-entrypoint snapshot`")
