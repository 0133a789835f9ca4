"""The container as a whole: what it gives the engine, and what the platform expects of it."""

import re
from collections.abc import Iterator

from entrypoint.plan import Finding, SetFlag, UnsetEnv, change, info, warning
from entrypoint.request.settings import NAMES
from entrypoint.rules.draft import AnyDraft
from entrypoint.rules.resources import cpu_quota, memory_room
from entrypoint.units import human

KSERVE_PORT = 8080  # where it probes and routes a container that declares none
LOOPBACK = ("127.0.0.1", "localhost", "::1")
# What Kubernetes adds for a Service named vllm, llama-arg or the like.
_LINK_VALUE = re.compile(r"(tcp|udp|sctp)://\S+")
_LINK_NAME = re.compile(r".*_(SERVICE_HOST|SERVICE_PORT(_\w+)?|PORT_\d+_(TCP|UDP|SCTP)(_\w+)?)")


def describe_machine(draft: AnyDraft) -> Iterator[Finding]:
    machine, room, quota = draft.machine, memory_room(draft), cpu_quota(draft)
    cpus = f"{machine.cpu.visible} CPUs" if machine.cpu.visible else "CPUs unknown"
    parts = [f"{cpus}, quota {quota:g}" if quota else f"{cpus}, no quota"]
    if room.budget is None:
        parts.append("memory unknown, so it is not sized")
    else:
        limit = f"limit {human(machine.memory.limit)}" if machine.memory.limit else "no limit"
        parts.append(f"memory {limit}, {human(room.budget)} to use")
    if machine.memory.shm is not None:
        parts.append(f"/dev/shm {human(machine.memory.shm)}")
    platform = f"{machine.platform}: " if machine.in_container else ""
    yield info("machine", platform + "; ".join(parts))


def check_own_variables(draft: AnyDraft) -> Iterator[Finding]:
    for name, value in draft.env.items():
        is_link = _LINK_NAME.fullmatch(name) or _LINK_VALUE.fullmatch(value)
        if name.startswith("PREFLIGHT_") and name not in NAMES and not is_link:
            from entrypoint.section import suggestion

            yield warning("env.unknown", f"{name} is not a setting", suggestion(name, NAMES))


def drop_service_links(draft: AnyDraft) -> Iterator[Finding]:
    links = [
        name
        for name, value in draft.env.items()
        if name.startswith(("VLLM_", "LLAMA_ARG_"))
        and (
            _LINK_NAME.fullmatch(name) or (name.endswith("_PORT") and _LINK_VALUE.fullmatch(value))
        )
    ]
    # Other Services' links harm nobody, and a sidecar or plugin may use them.
    harmful = [name for name in links if _is_read(draft, name)]
    if draft.args.switch("--fail-on-environ-validation"):
        harmful = links
    elif "VLLM_PORT" in harmful:
        harmful += [name for name in links if re.match(r"VLLM_(SERVICE_|PORT_\d)", name)]
    if harmful:
        message = (
            f"unset {', '.join(harmful)}: Kubernetes set it for a Service, and the engine would"
            " crash on it"
        )
        fix = "set `enableServiceLinks: false` on the pod, or rename the Service"
        yield change("env.service-link", message, *map(UnsetEnv, harmful), fix=fix)


def _is_read(draft: AnyDraft, name: str) -> bool:
    if any(option.variable == name for option in draft.args.background):
        return True
    vllm = draft.machine.vllm
    is_port = name.startswith("VLLM_") and name.endswith("_PORT") and not _LINK_NAME.fullmatch(name)
    return is_port and vllm is not None and (vllm.variables is None or name in vllm.variables)


def follow_kserve(
    draft: AnyDraft, name_flag: str, also_known_as: str | None = None
) -> Iterator[Finding]:
    """`also_known_as` stays a name of the model, so that existing clients keep working."""
    name = draft.env.get("INFERENCE_SERVICE_NAME")
    if not name:
        return
    if not draft.args.has(name_flag):
        names = (name, also_known_as) if also_known_as else (name,)
        message = f"{name_flag} {name}: the InferenceService's name"
        yield change("kserve.name", message, SetFlag(name_flag, names))
    if not draft.args.has("--port", "--uds"):
        knative = draft.env.get("PORT", "") if "K_SERVICE" in draft.env else ""
        port = knative if knative.isdecimal() else KSERVE_PORT
        fix = "if the container declares another port, pass that as `--port`"
        yield change(
            "kserve.port",
            f"--port {port}: where KServe sends requests",
            SetFlag("--port", port),
            fix=fix,
        )


def check_listen_address(draft: AnyDraft) -> Iterator[Finding]:
    host = draft.args.text("--host")
    if draft.machine.in_container and host in LOOPBACK:
        message = f"listening on {host}, which a published port or a probe cannot reach"
        yield warning(
            "listen.loopback", message, "unless a sidecar proxies it, pass `--host 0.0.0.0`"
        )
