"""Run the installed llama-server to learn its flags, its devices and its build number."""

import glob
import os
import re
from collections.abc import Callable, Mapping

from entrypoint.engines.llama.install.facts import OLDEST_BUILD, LlamaServer
from entrypoint.machine.facts import Gpu
from entrypoint.machine.probes import Probes
from entrypoint.util.deadline import Output, running
from entrypoint.util.units import MIB

PROBE_SECONDS = 5  # A CUDA build initialises every GPU, even for --help.
# These map a ggml library to its back end. Vulkan is left out, because CPU builds ship it too.
BACKENDS = {"cuda": "cuda", "hip": "rocm", "sycl": "sycl"}

WSL_DEVICE = "/dev/dxg"
LONGEST_LINE = 200

# This matches the three errors of glibc's dynamic loader, and the two of musl's.
_LOADER_ERROR = (
    r"(?m)(error while loading shared libraries|symbol lookup error):.*"
    r"|\S+: version \S+ not found(?= \(required)|^Error (loading shared|relocating).*"
)
_DEVICE = re.compile(r"(?m)^\s+(\S+): (.*)\((\d+) MiB, (\d+) MiB free\)")
# llama-server logs from a separate thread, so a log line can land in the middle of --help.
_LOG_LINE = re.compile(r"\d\.\d\d\.\d{3}\.\d{3} [A-Z] .*\n|using config file: .*\n")
# --list-devices does not say which GPUs are integrated, but their names do.
_INTEGRATED = re.compile(
    r"Intel\(R\) (U?HD |Iris.* |Arc\(tm\) )?Graphics"
    r"|Radeon(\(TM\))? (Graphics|Vega \d+ Graphics|\d{3}M|80\d0S)",
    re.I,
)


def probe(probes: Probes, program: str, meanwhile: Callable[[], object]) -> LlamaServer:
    """Ask the program for its facts, and call `meanwhile` while waiting for the answers."""
    clean = without_settings(probes.env)
    server = [program, "serve"] if os.path.basename(program) == "llama" else [program]
    with (
        running([*server, "--help"], clean, PROBE_SECONDS) as usage,
        running([*server, "--list-devices"], clean, PROBE_SECONDS) as listing,
        running([*server, "--version"], clean, PROBE_SECONDS) as version,
    ):
        # While the server answers, do what the plan needs anyway.
        probes.read_host()
        meanwhile()
        return probes.attempt(
            program, lambda: _install(program, usage, listing, version), LlamaServer()
        )


def without_settings(env: Mapping[str, str]) -> dict[str, str]:
    """Return the environment without LLAMA_ variables, as a malformed one fails even --help."""
    return {name: value for name, value in env.items() if not name.startswith("LLAMA_")}


def _install(program: str, usage: Output, listing: Output, version: Output) -> LlamaServer:
    help_text = usage()
    if "--ctx-size" not in help_text and (failure := re.search(_LOADER_ERROR, help_text)):
        return LlamaServer(load_error=failure[0][:LONGEST_LINE])
    flags = _flags(help_text)  # Parse the help before waiting for the other two commands.
    device_text = listing()
    devices = parse_devices(device_text)
    return LlamaServer(
        device=_backend(program, device_text, devices),
        devices=devices,
        version=parse_version(version()),
        blas="BLAS:" in device_text,
        wsl=os.path.exists(WSL_DEVICE) or None,
        flags=flags,
    )


def _flags(usage: str) -> tuple[str, ...]:
    """Return the synopses in --help. Raise ValueError if the text is not llama-server's help."""
    flags = parse_help(usage)
    if not any("--ctx-size" in synopsis for synopsis in flags):
        last = usage.strip().rpartition("\n")[2][:LONGEST_LINE]
        raise ValueError(f"its --help lists no --ctx-size{f' ({last})' if last else ''}")
    return flags


def parse_version(text: str) -> int | None:
    """Return the build number in the output of --version, or None if it has no credible one.

    The line is `version: 9222 (3c585b3)` or `version: 0.7.0 (build 11669, commit 1a2b3c4)`.
    """
    match = re.search(r"(?m)^version: (?:\S+ \(build )?(\d{1,6})[ ,)]", text)
    # A build from a shallow clone counts only the commits that it has.
    return int(match[1]) if match and int(match[1]) >= OLDEST_BUILD else None


def parse_help(usage: str) -> tuple[str, ...]:
    """Return a synopsis for each flag, such as `-c --ctx-size | N | LLAMA_ARG_CTX_SIZE | 4096`.

    The fields are the spellings, the values, the variable and the default. A removed flag has
    `removed` and its successor in place of a default.
    """
    synopses = []
    for entry in re.findall(r"(?m)^-{1,2}\w.*(?:\n .*)*", _LOG_LINE.sub("", usage)):
        first, _, rest = entry.partition("\n")
        # The synopsis ends at the first wide gap that follows no comma.
        padded = re.match(r"(?:-[\w.-]+,\s+)*\S+(?: \S+)*", first)
        head = padded[0] if padded else first
        text = " ".join((first[len(head) :] + " " + rest).split())
        names = re.match(r"(?:-[\w.-]+,\s+)*-[\w.-]+", head)
        assert names is not None
        values = re.sub(
            r"<[^>]*>", lambda match: match[0].replace(" ", "-"), head[names.end() :].strip()
        )
        variable = re.search(r"\(env: (\w+)\)", text)
        fields = (
            names[0].replace(",", " "),
            values.replace("|", ","),
            variable[1] if variable else "",
            _default_in(text),
        )
        synopses.append(" | ".join(" ".join(field.split()) for field in fields).strip())
    return tuple(synopses)


def _default_in(text: str) -> str:
    if removed := re.search(r"has been removed(?:\. use (--[\w-]+)(?=\s|$))?", text):
        return f"removed {removed[1] or ''}"
    default = re.search(r"\(default: '?([\w-]+)", text)
    return default[1] if default else ""


def parse_devices(listing: str) -> tuple[Gpu, ...] | None:
    """Return the GPUs in the output of --list-devices, or None if it holds no list."""
    if "Available devices" not in listing:
        return None
    return tuple(
        Gpu(
            name,
            total=int(total) * MIB,
            free=int(free) * MIB,
            unified=bool(_INTEGRATED.search(card)),
        )
        for name, card, total, free in _DEVICE.findall(listing)
        if int(total)  # BLAS is listed as a device with no memory.
    )


def _backend(program: str, listing: str, devices: tuple[Gpu, ...] | None) -> str:
    """Return the build's back end. Where it sees no GPU, its libraries or its log show that."""
    if devices:
        return (devices[0].name or "").rstrip("0123456789").lower()
    folder = glob.escape(os.path.dirname(os.path.realpath(program)))
    for library, backend in BACKENDS.items():
        if any(glob.glob(f"{folder}/{at}/libggml-{library}.so*") for at in (".", "../lib")):
            return backend
    return "cuda" if "ggml_cuda_init" in listing else "cpu"
