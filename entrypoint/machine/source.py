"""Where a plan gets its Machine: from probes, or from a description."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Protocol, TypeVar

from entrypoint.deadline import within
from entrypoint.machine import cgroups, platforms, programs
from entrypoint.machine.facts import Cpu, Identity, LlamaServer, Machine, Memory, Vllm
from entrypoint.plan import Finding, ProgramError, warning
from entrypoint.request.invocation import API_SERVER, LLAMA, VLLM

T = TypeVar("T")

NVML_SECONDS = 5  # eight GPUs without persistence mode take about 3
FILES_SECONDS = 10  # a dead network mount never answers


class Source(Protocol):
    def installed(self) -> list[str]: ...

    def command(self, engine: str) -> tuple[str, ...]:
        """How the engine is started here, where the user did not say."""

    def machine(self, programs_by_engine: Mapping[str, str]) -> tuple[Machine, list[Finding]]:
        """The facts that these engines need."""


def _usual_command(engine: str) -> tuple[str, ...]:
    return (VLLM, "serve") if engine == VLLM else (LLAMA,)


@dataclass(frozen=True)
class Described:
    described: Machine

    def installed(self) -> list[str]:
        installs = {VLLM: self.described.vllm, LLAMA: self.described.llama_server}
        return [engine for engine, install in installs.items() if install]

    def command(self, engine: str) -> tuple[str, ...]:
        return _usual_command(engine)

    def machine(self, programs_by_engine: Mapping[str, str]) -> tuple[Machine, list[Finding]]:
        for engine in set(programs_by_engine) - set(self.installed()):
            key = engine.replace("-", "_")
            raise ProgramError(127, f"the machine file has no {engine}; add a `{key}:` section")
        return self.described, []


@dataclass(frozen=True)
class Probed:
    env: Mapping[str, str]

    def installed(self) -> list[str]:
        found = [engine for engine in (VLLM, LLAMA) if programs.which(engine, self.env)]
        return found or ([VLLM] if self._python_with_vllm() else [])

    def command(self, engine: str) -> tuple[str, ...]:
        has_no_script = engine == VLLM and not programs.which(VLLM, self.env)  # as in 0.4.1
        if has_no_script and (python := self._python_with_vllm()):
            return (python, "-m", API_SERVER)
        return _usual_command(engine)

    def _python_with_vllm(self) -> str | None:
        from entrypoint.machine.packages import site_of

        python = programs.which("python3", self.env)
        try:
            return "python3" if python and site_of(python, self.env).package(VLLM) else None
        except (OSError, ValueError):
            return None

    def machine(self, programs_by_engine: Mapping[str, str]) -> tuple[Machine, list[Finding]]:
        paths = {e: programs.executable(name, self.env) for e, name in programs_by_engine.items()}
        probes = _Probes(self.env)
        machine = probes.with_llama(paths[LLAMA]) if LLAMA in paths else probes.host()
        if VLLM in paths or not paths:
            machine = probes.with_surroundings(machine)
        if VLLM in paths:
            machine = probes.with_vllm(machine, paths[VLLM])
        installs = [install for install in (machine.vllm, machine.llama_server) if install]
        if not installs or any(install.device != "cpu" for install in installs):
            machine = probes.with_gpus(machine)
        return machine, probes.findings


class _Probes:
    def __init__(self, env: Mapping[str, str]) -> None:
        self.env = env
        self.findings: list[Finding] = []
        # Before any child of ours holds memory under them.
        self.limits = self.attempt("cgroups", cgroups.read_limits, cgroups.Limits())

    def attempt(self, what: str, probe: Callable[[], T], unknown: T) -> T:
        try:
            return probe()
        except Exception as failure:  # our own failure never stops a service
            message = f"could not read {what}: {failure}; checks that need it are skipped"
            fix = "if the start fails, report it with the output of `llm-entrypoint snapshot`"
            self.findings.append(warning("probe.failed", message, fix))
            return unknown

    def host(self) -> Machine:
        from entrypoint.machine import host

        limits = self.limits
        return Machine(
            platform=self.attempt("the platform", lambda: platforms.read_platform(self.env), None),
            cpu=self.attempt("the CPUs", lambda: host.read_cpu(limits), Cpu()),
            memory=self.attempt("memory", lambda: host.read_memory(limits), Memory(limits.memory)),
        )

    def with_llama(self, path: str) -> Machine:
        from entrypoint.machine.llama_install import asking

        with asking(path, self.env) as answer:
            machine = self.host()
            return replace(machine, llama_server=self.attempt(path, answer, LlamaServer()))

    def with_surroundings(self, machine: Machine) -> Machine:
        from entrypoint.machine.identity import read_identity

        def identity() -> Identity:
            return within(FILES_SECONDS, lambda: read_identity(self.env))

        return replace(
            machine,
            identity=self.attempt("which folders are writable", identity, Identity()),
            tcmalloc=programs.find_tcmalloc(self.env),
            compilers=programs.read_compilers(self.env),
        )

    def with_vllm(self, machine: Machine, path: str) -> Machine:
        from entrypoint.machine.packages import site_of
        from entrypoint.machine.vllm_install import read_vllm

        def install() -> Vllm:
            site = site_of(path, self.env)
            return within(FILES_SECONDS, lambda: read_vllm(site, self.env))

        return replace(machine, vllm=self.attempt("the installed vLLM", install, Vllm()))

    def with_gpus(self, machine: Machine) -> Machine:
        from entrypoint.machine.nvml import Readings, read_gpus

        gpus = self.attempt("the GPUs", lambda: within(NVML_SECONDS, read_gpus), Readings(None))
        libraries = programs.read_cuda_libraries(self.env, gpus.driver_cuda)
        return replace(machine, gpus=gpus.gpus, driver=gpus.driver, cuda=libraries)
