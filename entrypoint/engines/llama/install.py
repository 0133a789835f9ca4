"""What is known of an installed llama-server. Field names are the machine file's keys."""

from dataclasses import dataclass
from pathlib import Path

from entrypoint.engines.llama import ENGINE
from entrypoint.machine.facts import Install, Machine

NEWEST_KNOWN = Path(__file__).with_name("flags.txt")


@dataclass(frozen=True, kw_only=True)
class LlamaServer(Install):
    blas: bool | None = None
    flags: tuple[str, ...] | None = None  # one synopsis each, from its --help


def install_on(machine: Machine) -> LlamaServer:
    install = machine.installs.get(ENGINE.section)
    return install if isinstance(install, LlamaServer) else LlamaServer()


def newest_flags() -> tuple[str, ...]:
    return tuple(NEWEST_KNOWN.read_text().splitlines()[1:])
