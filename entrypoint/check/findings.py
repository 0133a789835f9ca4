"""What only a manifest shows."""

from collections.abc import Iterator

from entrypoint.changes import Fix, SetField, SetFlag
from entrypoint.check.start import Start
from entrypoint.engines.recognition import ENGINES
from entrypoint.machine.facts import Machine
from entrypoint.plan import Budget, Finding, Plan, info, warning
from entrypoint.request.manifests.container import Container
from entrypoint.rules import fixes
from entrypoint.units import MIB, human

READ_BYTES_PER_SECOND = 100 * MIB  # a network volume's baseline
STARTUP_PERIOD, STARTUP_SECONDS = 10, 1800  # what KServe's own vLLM runtime allows
HEADROOM_SHARE = 16  # more than either engine's sizing keeps back


def of_command(start: Start) -> Iterator[Finding]:
    container = start.container
    if start.bypasses:
        key = "entrypoint" if container.platform == "compose" else "command"
        message = f"{key}: {container.command[0]} bypasses the launcher, so no preflight would run"
        yield warning("manifest.bypass", message, Fix("set ", SetField(key, "[llm-entrypoint]")))
    if start.invocation is None:
        yield info("manifest.not-checked", "no engine is started where it can be seen")
    elif start.unseen:
        message = f"not in the input, and so not checked: {', '.join(start.unseen)}"
        yield info("manifest.not-checked", message)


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
            tries = max(STARTUP_SECONDS, 2 * needed) // STARTUP_PERIOD
            patient = (
                f"{{httpGet: {{path: /health, port: {plan.port or probe.port}}}, "
                f"periodSeconds: {STARTUP_PERIOD}, failureThreshold: {tries}}}"
            )
            fix = Fix("set ", SetField("startupProbe", patient))
            yield warning(
                "manifest.liveness", message, fix, seconds=probe.patience, needed_seconds=needed
            )


def of_ports(container: Container, plan: Plan) -> Iterator[Finding]:
    if plan.port is None:
        return
    asked = {f"the {probe.node.key} asks": probe.port for probe in container.probes}
    if container.ports and plan.port not in container.ports:
        asked["the container declares"] = container.ports[0]
    for who, port in asked.items():
        if port not in (None, plan.port):
            message = f"{who} port {port}, and the engine listens on {plan.port}"
            if isinstance(port, int):
                fix = Fix("pass ", SetFlag("--port", port))
            else:
                fix = Fix("set ", SetField("port", str(plan.port)))
            yield warning("manifest.port", message, fix, port=plan.port)


def of_memory(container: Container, budget: Budget | None) -> Iterator[Finding]:
    if budget is None:
        return
    need = budget.host or budget.total
    size = need + need // HEADROOM_SHARE
    if container.memory and need <= container.memory:
        size = min(size, container.memory)
    message = (
        f"request {fixes.quantity(size)} of memory: with {budget.context:,} tokens a request, "
        f"this start needs {human(need)}"
    )
    yield info(
        "manifest.memory",
        message,
        fixes.reserve_memory(container.platform, size),
        needed=need,
        request=size,
    )
