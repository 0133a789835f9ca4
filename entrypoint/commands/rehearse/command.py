"""Run `rehearse`: plan a start, let the engine go through it, and print the verdict."""

import argparse
import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace

from entrypoint.commands.options import parse_options
from entrypoint.commands.rehearse.session import Session, draft_of
from entrypoint.commands.rehearse.verdict import Rehearsal, judge
from entrypoint.core import codes, report
from entrypoint.core.errors import REFUSED, UsageError
from entrypoint.core.finding import Finding
from entrypoint.core.plan import Plan
from entrypoint.engines.machine_source import (
    BesideRunningEngine,
    Described,
    MachineSource,
    machine_named,
)
from entrypoint.engines.recognition import ENGINES, read_invocation
from entrypoint.engines.rehearsal_types import Performance, RehearsedStart
from entrypoint.machine.facts import Gpu, Machine
from entrypoint.machine.gpu.catalogue import parse_gpu, with_gpus
from entrypoint.passthrough import untouched
from entrypoint.preflight import as_asked, name_engine, plan_or_fall_back, read_request
from entrypoint.request.request import Request
from entrypoint.request.settings import read_settings
from entrypoint.util.masking import Secrets, mask, printable

VERDICTS = {
    "passes": "The start passes its rehearsal.",
    "fails": "The start fails, at the {stage} stage.",
    "unsure": "The rehearsal is unsure, and says nothing against the start.",
}


def run(args: Sequence[str], env: Mapping[str, str]) -> int:
    options = parse_options("rehearse", args)
    with Session(env, options) as session:
        rehearsal, secrets = rehearse(options, env, session)
    if options.json:
        report.show(json.dumps(rehearsal.as_json(secrets)))
    else:
        report.log(rehearsal.findings, read_settings(env).log_format, secrets)
        report.show(VERDICTS[rehearsal.verdict].format(stage=rehearsal.stage))
    return REFUSED if rehearsal.verdict == "fails" else 0


def rehearse(
    options: argparse.Namespace, env: Mapping[str, str], session: Session
) -> tuple[Rehearsal, Secrets]:
    """Return the rehearsal of one start, and the secrets that its findings may hold."""
    here = BesideRunningEngine(env)
    if command := untouched(options.engine_args, env, here):
        raise UsageError(f"`{command[0]} ...` is not a server start, so it cannot be rehearsed")
    request = read_request(read_invocation(options.engine_args), env)
    engine, program = name_engine(request, here)
    invocation = replace(request.invocation, engine=engine, program=program)
    request = replace(request, invocation=invocation)
    machine = here.machine({engine: program[0]})[0]
    if mismatch := _wrong_build(machine, options.gpu):
        return judge(Performance("import", doubt=mismatch), (), frozenset()), frozenset()
    source: MachineSource = here
    if other := _other_machine(machine, options, request):
        machine, source = other, Described(other)
    plan = plan_or_fall_back(request, source)
    notes = () if options.as_asked else _worth_repeating(plan)
    if plan.refused and not options.as_asked:
        return Rehearsal("fails", "preflight", notes), plan.secrets
    estimate = plan.as_asked.memory or plan.memory if options.as_asked else plan.memory
    started = as_asked(request, source) if options.as_asked else plan
    draft = draft_of(started, env, machine, source.files)
    start = RehearsedStart(draft, estimate.overhead if estimate else 0)
    performance = session.perform(engine, start)
    if options.log:
        lines = mask(performance.log, plan.secrets, is_foreign=True).splitlines()
        print(*map(printable, lines), sep="\n", file=sys.stderr)
    rehearsal = judge(performance, draft.args.options, plan.secrets)
    return replace(rehearsal, findings=(*notes, *rehearsal.findings)), plan.secrets


def _wrong_build(here: Machine, gpu: str | None) -> str | None:
    """Return why the installed engine cannot speak for the card, or None if it can."""
    (install,) = here.installs.values()
    if gpu is None or install.devices is not None or install.device == parse_gpu(gpu)[0].device:
        return None
    return f"the installed engine is built for {install.device}, and not for {gpu}"


def _other_machine(here: Machine, options: argparse.Namespace, request: Request) -> Machine | None:
    """Return the machine to rehearse for, with the engine from here. None means this machine."""
    ((section, install),) = here.installs.items()
    lacks_gpus = install.device == "cuda" and install.devices is None and not here.gpus
    if options.machine is None and options.gpu is None and not lacks_gpus:
        return None
    machine = machine_named(options.machine)
    if install.devices is not None:  # The engine has listed this machine's devices, not that one's.
        install = machine.installs.get(section) or replace(install, devices=None)
    machine = replace(machine, installs={section: install})
    if options.gpu:
        card, count = parse_gpu(options.gpu)
        machine = replace(machine, installs={section: replace(install, device=card.device)})
        return with_gpus(machine, [card.gpu] * count)
    if install.device == "cuda" and not machine.gpus:
        return replace(machine, gpus=(Gpu(),) * _gpus_wanted(request, machine))
    return machine


def _gpus_wanted(request: Request, machine: Machine) -> int:
    planner = ENGINES[request.invocation.engine or ""].planner()
    draft = planner.begin(request, replace(machine, gpus=None), request.invocation.program)
    reservation = planner.claim(draft) if planner.claim else None
    return max(reservation.gpus, 1) if reservation else 1


def _worth_repeating(plan: Plan) -> tuple[Finding, ...]:
    """Return the plan's changes and problems, which explain the start that was rehearsed."""
    return tuple(
        each for each in plan.findings if each.level != "info" and each.code != codes.SUMMARY
    )
