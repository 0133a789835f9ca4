"""What only a manifest shows: its command, probes and ports."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from entrypoint.commands.check.engine_command import LAUNCHER
from entrypoint.commands.check.images import image_of
from entrypoint.commands.check.injection import of_injection, offer
from entrypoint.commands.check.manifests.container import Container, Probe
from entrypoint.commands.check.manifests.known_engines import IMAGES
from entrypoint.commands.check.start import Start
from entrypoint.commands.check.unknowns import ANY_ARGUMENT
from entrypoint.core import codes
from entrypoint.core.edits import Fix, Reword, SetField, SetFlag
from entrypoint.core.finding import Finding, info, warning
from entrypoint.core.plan import Plan
from entrypoint.engines.recognition import ENGINES
from entrypoint.machine.facts import Machine
from entrypoint.util.units import MIB

READ_BYTES_PER_SECOND = 100 * MIB  # a network volume's baseline
STARTUP_PERIOD, STARTUP_SECONDS = 10, 1800  # what KServe's own vLLM runtime allows


def of_command(start: Start, hidden: Sequence[str] = ()) -> Iterator[Finding]:
    container = start.container
    yield from of_injection(start)
    if start.invocation is None:
        yield info(
            codes.MANIFEST_NOT_CHECKED, f"no start of {start.engine} is in a form that we read"
        )
        return
    if start.bypasses:
        program = start.invocation.program
        message = f"`{' '.join(program)}` bypasses the launcher, so no preflight would run"
        prefixed = Reword(program, (LAUNCHER, *program))
        fix = Fix("start it as ", prefixed, ", with the same arguments", offer(container))
        yield warning(codes.MANIFEST_BYPASS, message, fix)
    unseen = [*hidden, *start.hidden_settings, *container.unseen_env, *container.unseen_fields]
    unseen += [container.lacks] if container.lacks else []
    notes = [f"not in the input, and so not checked: {', '.join(unseen)}"] if unseen else []
    notes += filter(None, (start.guess, start.variant))
    if notes:
        yield info(codes.MANIFEST_NOT_CHECKED, "; ".join(notes))


def of_default_host(start: Start, hidden: Sequence[str], found: Finding) -> Finding | None:
    """Judge a warning of the engine's default address by what the image and the pod may set."""
    container, default = start.container, IMAGES[start.engine].default_host
    if default is None:
        return None if "--host" in hidden else found
    may_be_given = "--host" in hidden or default.variable in container.env
    is_set_by_image = default.is_set_by(image_of(container))
    if may_be_given or is_set_by_image:
        return None
    if is_set_by_image is None or container.unseen_env or ANY_ARGUMENT in hidden:
        message = f"unless the image or the pod sets {default.variable}, {found.message}"
        return replace(found, level="info", message=message)
    return found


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
                codes.MANIFEST_LIVENESS, message, fix, seconds=probe.patience, needed_seconds=needed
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
    probes = [each for each in container.probes if each.port not in (None, *container.other_ports)]
    asked = {probe.port for probe in probes}
    is_declared = plan.port in container.ports
    if container.ports and not is_declared:
        message = f"the container declares port {container.ports[0]}, {listens}"
        yield warning(
            codes.MANIFEST_PORT, message, _agreeing(container, asked, plan), port=plan.port
        )
    for probe in (probe for probe in probes if probe.port != plan.port):
        handler = "tcpSocket" if probe.connects_only else "httpGet"
        if isinstance(probe.port, int) and len(asked) == 1 and not is_declared:
            fix = Fix("pass ", SetFlag("--port", probe.port))
        elif container.pod is None:
            fix = Fix(f"make the healthcheck ask port {plan.port}")
        else:
            fix = Fix("set ", SetField(f"{probe.node.key}.{handler}.port", str(plan.port)))
        message = f"the {probe.node.key} asks port {probe.port}, {listens}"
        yield warning(codes.MANIFEST_PORT, message, fix, port=plan.port)


def _agreeing(container: Container, asked: Set[int | str | None], plan: Plan) -> Fix:
    """The engine is moved only to a port that is plainly meant, and never away from its probes."""
    meant = {port for port in container.ports if port in asked} or set(container.ports)
    if len(meant) > 1 or plan.port in asked:
        return Fix(f"declare port {plan.port}")
    return Fix("pass ", SetFlag("--port", meant.pop()))
