"""A container's memory limit and request, against what its start needs."""

from collections.abc import Iterator
from dataclasses import replace

from entrypoint.commands.check.manifests.container import Container
from entrypoint.commands.check.manifests.kubernetes.pods import memory_limit, sidecars_of
from entrypoint.core import codes
from entrypoint.core.code_traits import Role
from entrypoint.core.edits import Action, Fix, SetField
from entrypoint.core.finding import Finding, info, warning
from entrypoint.core.plan import MemoryUse, Plan
from entrypoint.machine.facts import Machine
from entrypoint.rules import platform_fixes
from entrypoint.util.units import MIB, human

HEADROOM_SHARE = 16  # more than either engine's sizing keeps back

# Where a service has the section, Compose rejects a value that is not also stated there.
SECTIONS = {
    "mem_limit": "deploy.resources.limits",
    "mem_reservation": "deploy.resources.reservations",
}


def in_own_terms(finding: Finding, container: Container) -> Finding:
    """Its fix names the key that this Compose service uses for its memory."""
    if finding.fix is None or container.platform != "compose":
        return finding

    def named(action: Action) -> Action:
        if not isinstance(action, SetField) or action.name not in SECTIONS:
            return action
        section = SECTIONS[action.name]
        return replace(action, name=f"{section}.memory") if container.node[section] else action

    parts = (
        each if isinstance(each, str) else tuple(map(named, each)) for each in finding.fix.parts
    )
    return replace(finding, fix=Fix(*parts))


def _with_headroom(need: int) -> int:
    return need + need // HEADROOM_SHARE


def of_limit(container: Container, machine: Machine, plan: Plan, need: int) -> Iterator[Finding]:
    problems = (finding for finding in plan.findings if finding.level in ("warning", "error"))
    on_host = plan.memory is not None and plan.memory.host is None
    if any(
        f.code == codes.MEMORY_HOST or (on_host and Role.SHORTAGE in f.code.role) for f in problems
    ):
        return
    if container.memory and container.memory < need:
        message = (
            f"the memory limit is {human(container.memory)}, and this start needs about"
            f" {human(need)}"
        )
        fix = platform_fixes.more_memory(machine, _with_headroom(need))
        yield warning(
            codes.MANIFEST_MEMORY_LIMIT, message, fix, limit=container.memory, needed=need
        )


def of_request(container: Container, budget: MemoryUse) -> Iterator[Finding]:
    need = budget.host or budget.total
    size = _with_headroom(need)
    if container.memory and container.memory < need:
        return  # the limit comes first, and a request may not exceed it
    size = min(size, container.memory or size)
    message = (
        f"request {platform_fixes.quantity(size)} of memory: "
        f"with {budget.context:,} tokens a request, this start needs {human(need)}"
    )
    fix = platform_fixes.reserve_memory(container.platform, size)
    yield info(codes.MANIFEST_MEMORY, message, fix, needed=need, request=size)


def of_pod_limit(container: Container) -> Iterator[Finding]:
    if not container.shares_memory or container.pod is None or container.memory is None:
        return
    others = sidecars_of(container.node, container.pod)
    left = container.memory - sum(memory_limit(each) or 0 for each in others)
    message = (
        f"the limit of {human(container.memory)} is the whole pod's: a sidecar shares it, and the"
        " engine is sized as if none did"
    )
    fix = Fix("give this container a memory limit of its own")
    if left >= max(MIB, container.reserved or 0):
        fix = Fix(
            fix, ", as in ", SetField("resources", f"{{limits: {{memory: {left // MIB}Mi}}}}")
        )
    if others:
        yield warning(codes.MANIFEST_POD_LIMIT, message, fix, limit=container.memory)
    else:
        yield info(codes.MANIFEST_POD_LIMIT, message, fix, limit=container.memory)
