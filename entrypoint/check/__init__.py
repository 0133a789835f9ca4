"""Plan a manifest's LLM containers before they are deployed, by the rules of a real start."""

import os
from dataclasses import dataclass, replace

from entrypoint.check import findings
from entrypoint.check.machine import machine_of
from entrypoint.check.start import Start, start_of
from entrypoint.documents import DocumentError
from entrypoint.engines.source import Described
from entrypoint.machine.facts import Machine
from entrypoint.masking import find_secrets
from entrypoint.plan import Plan, UsageError
from entrypoint.preflight import make_plan
from entrypoint.request.manifests import read_containers
from entrypoint.request.manifests.container import Container
from entrypoint.request.request import Mount, Request
from entrypoint.request.settings import read_settings
from entrypoint.units import GIB

AMPLE_MEMORY = 4096 * GIB  # to learn what a container with no limit would take


@dataclass(frozen=True)
class Checked:
    container: Container
    plan: Plan


def check_manifest(path: str, node: Machine | None, model: str | None) -> list[Checked]:
    if model and not os.path.exists(model):
        raise UsageError(f"{model} does not exist; --model takes a local copy of the model")
    try:
        starts = [start for start in map(start_of, read_containers(path)) if start]
    except DocumentError as problem:
        raise UsageError(str(problem)) from None
    if not starts:
        name = "the input" if path == "-" else path
        raise UsageError(f"{name} has no LLM container: none runs vLLM or llama-server")
    return [Checked(start.container, _plan(start, node or Machine(), model)) for start in starts]


def _plan(start: Start, node: Machine, model: str | None) -> Plan:
    container = start.container
    secrets = find_secrets((*container.command, *container.args), container.env)
    if start.invocation is None:
        argv = (*container.command, *container.args)
        return Plan(start.engine, argv, tuple(findings.of_command(start)), secrets=secrets)
    try:
        settings = read_settings(start.env)
    except UsageError as problem:
        raise UsageError(f"{container.node.where}: {problem}") from None
    request = Request(start.invocation, start.env, settings, start.model_file, Mount(model))
    machine = machine_of(start, node)
    plan = unlimited = make_plan(request, Described(machine))
    if plan.memory is None and model and machine.memory.limit is None:
        ample = replace(machine, memory=replace(machine.memory, limit=AMPLE_MEMORY))
        unlimited = make_plan(request, Described(ample))
    own = [
        *findings.of_command(start),
        *findings.of_probes(start, plan, machine),
        *findings.of_ports(container, plan),
        *findings.of_memory(container, unlimited.memory),
    ]
    kept = [finding for finding in own if not settings.skips(finding.code)]
    return replace(plan, findings=(*plan.findings, *kept), secrets=plan.secrets | secrets)
