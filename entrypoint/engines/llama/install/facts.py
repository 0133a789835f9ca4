"""What is known of an installed llama-server. Field names are the machine file's keys."""

from dataclasses import dataclass
from pathlib import Path

from entrypoint.engines.llama import SECTION
from entrypoint.machine.facts import Install, Machine

OLDEST_BUILD, NEWEST_BUILD = 6191, 11669
NEWEST_KNOWN = Path(__file__).with_name("flags.txt")
# Each older table, and about where it stops being the nearest: at --fit, then at --load-mode.
OLDER_TABLES = {"flags-6191.txt": 7400, "flags-9222.txt": 10114}


@dataclass(frozen=True, kw_only=True)
class LlamaServer(Install):
    version: int | None = None  # its build number
    blas: bool | None = None
    wsl: bool | None = None  # there the driver lends a card the host's memory
    load_error: str | None = None  # the loader's line, where it cannot even start
    flags: tuple[str, ...] | None = None  # one synopsis each, from its --help


def install_on(machine: Machine) -> LlamaServer:
    install = machine.installs.get(SECTION)
    return install if isinstance(install, LlamaServer) else LlamaServer()


def known_flags(version: int | None = None) -> tuple[str, ...]:
    """Those of the recorded build that is most like `version`; by default, of the newest."""
    older = (name for name, end in OLDER_TABLES.items() if version and version < end)
    table = NEWEST_KNOWN.with_name(next(older, NEWEST_KNOWN.name))
    return tuple(table.read_text().splitlines()[1:])
