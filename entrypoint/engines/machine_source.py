"""Where a plan gets its Machine: from probes, or from a description."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

from entrypoint.core.errors import ProgramError, UsageError
from entrypoint.core.finding import Finding
from entrypoint.engines.engine import Words
from entrypoint.engines.recognition import ENGINES
from entrypoint.engines.running import engines_of_our_cgroup
from entrypoint.machine import programs
from entrypoint.machine.facts import Install, Machine
from entrypoint.machine.probes import Probes
from entrypoint.planning.files import ContainerFiles, Files


class MachineSource(Protocol):
    @property
    def files(self) -> Files:
        """Return what can be read of the start's files."""

    def installed(self) -> list[str]: ...

    def command(self, engine: str) -> Words:
        """How the engine is started here, where the user did not say."""

    def machine(self, programs_by_engine: Mapping[str, str]) -> tuple[Machine, list[Finding]]:
        """The facts that these engines need."""


def machine_from(document: Any, path: str) -> Machine:
    """A machine file's document, with each engine's section."""
    from entrypoint.machine.machine_file import parse_machine

    readers = {engine.section: engine.describer().read_section for engine in ENGINES.values()}
    return parse_machine(document, path, readers)


def read_machine_file(path: str) -> Machine:
    from entrypoint.util.config_table import read_document

    return machine_from(read_document(path), path)


def machine_named(path: str | None) -> Machine:
    """That of a command's `--machine`, whose faults are the caller's."""
    from entrypoint.util.documents import DocumentError

    try:
        return Machine() if path is None else read_machine_file(path)
    except DocumentError as problem:
        raise UsageError(str(problem)) from None


def with_device(node: Machine, device: str) -> Machine:
    """With its engines, or else the newest known of each, built for that device."""
    installs = node.installs or {
        engine.section: engine.images().install("", device, None) for engine in ENGINES.values()
    }
    built = {
        key: replace(install, device=device, devices=None) for key, install in installs.items()
    }
    return replace(node, installs=built)


def with_cards(node: Machine, cards: str) -> Machine:
    """With `NAME[:COUNT]` from the catalogue in place of its GPUs."""
    from entrypoint.machine.gpu.catalogue import parse_gpu, with_gpus

    card, count = parse_gpu(cards)
    return with_gpus(with_device(node, card.device), [card.gpu] * count)


@dataclass(frozen=True)
class Described:
    described: Machine
    files: Files = field(default_factory=Files)

    def installed(self) -> list[str]:
        return [name for name in ENGINES if ENGINES[name].section in self.described.installs]

    def command(self, engine: str) -> Words:
        return ENGINES[engine].usual_command

    def machine(self, programs_by_engine: Mapping[str, str]) -> tuple[Machine, list[Finding]]:
        installs = {}
        for engine in (ENGINES[name] for name in programs_by_engine):
            if engine.section not in self.described.installs:
                fix = f"add a `{engine.section}:` section"
                raise ProgramError(127, f"the machine file has no {engine.name}; {fix}")
            described = self.described.installs[engine.section]
            installs[engine.section] = engine.describer().completed(described)
        return replace(self.described, installs=installs), []


@dataclass(frozen=True)
class Probed:
    env: Mapping[str, str]
    files: Files = field(default_factory=ContainerFiles)

    def installed(self) -> list[str]:
        on_path = [name for name, engine in ENGINES.items() if engine.find(self.env)]
        return on_path or [name for name, engine in ENGINES.items() if engine.search(self.env)]

    def command(self, engine: str) -> Words:
        chosen = ENGINES[engine]
        return chosen.find(self.env) or chosen.search(self.env) or chosen.usual_command

    def machine(self, programs_by_engine: Mapping[str, str]) -> tuple[Machine, list[Finding]]:
        paths = {
            ENGINES[name]: programs.executable(program, self.env, is_engine=True)
            for name, program in programs_by_engine.items()
        }
        probes = Probes(self.env)
        installs = {engine.section: engine.probe(probes, path) for engine, path in paths.items()}
        probes.read_host()
        if not installs:
            probes.read_surroundings()
        _read_gpus(probes, installs.values())
        return replace(probes.machine, installs=installs), probes.findings


def _read_gpus(probes: Probes, installs: Collection[Install]) -> None:
    if any(install.device == "rocm" and install.devices is None for install in installs):
        probes.read_amd_gpus(are_needed=True)
    elif not installs or any(install.device != "cpu" for install in installs):
        probes.read_gpus()
        if not installs and probes.machine.gpus == ():
            probes.read_amd_gpus(are_needed=False)


class BesideRunningEngine(Probed):
    """This machine as it would be once its running engine had stopped."""

    def machine(self, programs_by_engine: Mapping[str, str]) -> tuple[Machine, list[Finding]]:
        machine, findings = super().machine(programs_by_engine)
        # On a bare host, another server is a neighbour.
        is_confined = machine.in_container or machine.memory.limit is not None
        pids = engines_of_our_cgroup()
        self.files.is_beside_engine = bool(pids)
        if not (pids and is_confined):
            return machine, findings
        from entrypoint.machine.engine_memory import without_engine

        machine, notes = without_engine(machine, pids)
        return machine, findings + notes
