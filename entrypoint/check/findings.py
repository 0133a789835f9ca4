"""What only a manifest shows: its command, probes and ports."""

import difflib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from entrypoint.changes import Fix, Reword, SetField, SetFlag
from entrypoint.check.commands import LAUNCHER
from entrypoint.check.start import Start
from entrypoint.engines.recognition import ENGINES
from entrypoint.machine.facts import Machine
from entrypoint.plan import Finding, Plan, info, warning
from entrypoint.request.arguments import Arguments
from entrypoint.request.manifests.container import Container, Probe
from entrypoint.units import MIB

READ_BYTES_PER_SECOND = 100 * MIB  # a network volume's baseline
STARTUP_PERIOD, STARTUP_SECONDS = 10, 1800  # what KServe's own vLLM runtime allows
LIKENESS = 0.8  # of a misspelt flag to the right one; unrelated flags share `--` and a word


def of_command(start: Start, hidden: Sequence[str] = ()) -> Iterator[Finding]:
    container = start.container
    if start.invocation is None:
        yield info("manifest.not-checked", f"no start of {start.engine} is in a form that we read")
        return
    if start.bypasses:
        program = start.invocation.program
        message = f"`{' '.join(program)}` bypasses the launcher, so no preflight would run"
        fix = Fix(
            "start it as ", Reword(program, (LAUNCHER, *program)), ", with the same arguments"
        )
        yield warning("manifest.bypass", message, fix)
    unseen = [*hidden, *start.hidden_settings, *container.unseen_env, *container.unseen_fields]
    unseen += [container.lacks] if container.lacks else []
    notes = [f"not in the input, and so not checked: {', '.join(unseen)}"] if unseen else []
    notes += [start.guess] if start.guess else []
    if notes:
        yield info("manifest.not-checked", "; ".join(notes))


def with_spelling(args: Arguments, plan: Plan) -> Plan:
    """A start flags these only where it has the engine's own list, and offers no edit."""
    own = {_flag_of(finding): finding for finding in _misspelt(args, plan)}
    kept = (f for f in plan.findings if f.code != "args.unknown" or _flag_of(f) not in own)
    return replace(plan, findings=(*kept, *own.values()))


def _flag_of(finding: Finding) -> str:
    return finding.message.rpartition(" ")[2]


def _misspelt(args: Arguments, plan: Plan) -> Iterator[Finding]:
    others = (each for each in plan.findings if each.code != "args.unknown")
    said = " ".join(each.message for each in others if each.code.startswith("args."))
    for option in args.typed if "--omni" not in args.words else ():
        is_bare = option.name.startswith("-") and len(option.name.split()) == 1
        if option.flag or not is_bare or option.words[0] not in plan.argv or option.name in said:
            continue
        message = f"this build of {plan.engine} does not list {option.name}"
        if meant := _nearest(option.name.replace("_", "-"), frozenset(args.grammar.spellings)):
            first = meant + option.words[0].removeprefix(option.name)
            respelt = Reword(option.words, (first, *option.words[1:]))
            yield warning("args.unknown", message, Fix("did you mean ", respelt, "?"))
        elif plan.engine_version:
            fix = Fix("unless a plugin adds it, remove ", Reword(option.words, ()))
            yield warning("args.unknown", message, fix)


@cache
def _nearest(name: str, spellings: frozenset[str]) -> str | None:
    close = difflib.get_close_matches(name, sorted(spellings), 1, LIKENESS)
    return close[0] if close else None


def of_probes(start: Start, plan: Plan, machine: Machine) -> Iterator[Finding]:
    engine = ENGINES[start.engine]
    reading = (plan.memory.weights if plan.memory else 0) // READ_BYTES_PER_SECOND
    needed = engine.start_seconds(machine.installs[engine.section]) + reading
    for probe in start.container.probes:
        if probe.patience is None or (probe.connects_only and engine.listens_while_loading):
            continue
        if probe.patience < needed:
            message = (
                f"the {probe.node.key} kills the container after {probe.patience} s, "
                f"and loading can take {needed} s or more"
            )
            fix = Fix("set ", _patient(probe, plan, max(STARTUP_SECONDS, 2 * needed)))
            yield warning(
                "manifest.liveness", message, fix, seconds=probe.patience, needed_seconds=needed
            )


def _patient(probe: Probe, plan: Plan, seconds: int) -> SetField:
    """A startup probe that is there keeps its own way of asking, as does one for TLS."""
    port = plan.port or probe.port
    if probe.node.key == "startupProbe":
        period = max(1, probe.node["periodSeconds"].integer(STARTUP_PERIOD))
        return SetField("startupProbe.failureThreshold", str(seconds // period))
    if port is None:
        return SetField("livenessProbe.initialDelaySeconds", str(seconds))
    scheme = ", scheme: HTTPS" if probe.node["httpGet.scheme"].text == "HTTPS" else ""
    return SetField(
        "startupProbe",
        f"{{httpGet: {{path: /health, port: {port}{scheme}}}, "
        f"periodSeconds: {STARTUP_PERIOD}, failureThreshold: {seconds // STARTUP_PERIOD}}}",
    )


def of_ports(container: Container, plan: Plan) -> Iterator[Finding]:
    if plan.port is None:
        return
    listens = f"and the engine listens on {plan.port}"
    is_undeclared = bool(container.ports) and plan.port not in container.ports
    if is_undeclared:
        message = f"the container declares port {container.ports[0]}, {listens}"
        fix = Fix("pass ", SetFlag("--port", container.ports[0]))
        yield warning("manifest.port", message, fix, port=plan.port)
    asked = {probe.port for probe in container.probes} - {None}
    for probe in container.probes:
        if probe.port in (None, plan.port, *container.other_ports):
            continue
        handler = "tcpSocket" if probe.connects_only else "httpGet"
        if isinstance(probe.port, int) and len(asked) == 1 and plan.port not in container.ports:
            fix = Fix("pass ", SetFlag("--port", probe.port))
        elif container.pod is None:
            fix = Fix(f"make the healthcheck ask port {plan.port}")
        else:
            fix = Fix("set ", SetField(f"{probe.node.key}.{handler}.port", str(plan.port)))
        message = f"the {probe.node.key} asks port {probe.port}, {listens}"
        yield warning("manifest.port", message, fix, port=plan.port)
