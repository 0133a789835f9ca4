"""`plan` prints what a start would do, and changes nothing."""

import json
from collections.abc import Mapping, Sequence

from entrypoint.commands.options import parse_options
from entrypoint.core import report
from entrypoint.core.errors import REFUSED, UsageError
from entrypoint.engines.machine_source import (
    BesideRunningEngine,
    Described,
    MachineSource,
    machine_named,
    with_cards,
)
from entrypoint.engines.recognition import read_invocation
from entrypoint.passthrough import untouched
from entrypoint.preflight import plan_or_fall_back, read_request

UNTRIED = "# The engine may still reject this start. To ask it, run `llm-entrypoint rehearse`."


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    options = parse_options("plan", args)
    source = _machine_source(options.machine, options.gpu, env)
    if command := untouched(options.engine_args, env, source):
        raise UsageError(f"`{command[0]} ...` is not a server start; it would be run untouched")
    request = read_request(read_invocation(options.engine_args), env)
    plan = plan_or_fall_back(request, source)
    report.log(plan.findings, request.settings.log_format, plan.secrets)
    if options.json:
        report.show(json.dumps(report.plan_as_json(plan)))
    else:
        report.show(report.plan_as_text(plan) + ("" if plan.refused else f"\n\n{UNTRIED}"))
    return REFUSED if plan.refused else 0


def _machine_source(
    machine_file: str | None, gpu: str | None, env: Mapping[str, str]
) -> MachineSource:
    """Return this machine as the source of facts, unless --machine or --gpu describes another."""
    if machine_file is None and gpu is None:
        return BesideRunningEngine(env)
    node = machine_named(machine_file)
    return Described(node if gpu is None else with_cards(node, gpu))
