"""What an engine's folder provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from entrypoint.core import codes
from entrypoint.core.certainty import Known
from entrypoint.core.finding import Finding, info
from entrypoint.core.plan import MemoryUse
from entrypoint.machine import programs
from entrypoint.machine.facts import Install, Machine
from entrypoint.machine.probes import Probes
from entrypoint.model.search import Format
from entrypoint.planning.draft import Draft
from entrypoint.planning.runner import Step
from entrypoint.request.arguments import Arguments
from entrypoint.request.request import EngineSettings, Request

if TYPE_CHECKING:  # most starts do without these
    from entrypoint.engines.check_types import Images, ManifestWords
    from entrypoint.engines.fit_types import Fitter
    from entrypoint.util.config_table import Section

Words = tuple[str, ...]


class Address(NamedTuple):
    """Where a server listens: on a port, or else on a Unix socket."""

    host: str | None
    port: int | None  # None also where it is the engine's default, and that is unknown
    socket: str | None = None
    tls: bool = False
    prefix: str = ""
    grpc: bool = False


class Reservation(NamedTuple):
    """What a start takes whatever its model is, so that `check` can add up neighbours."""

    gpus: int
    fraction: float | None  # of each one's memory
    flag: str  # that sets it
    insists: Known  # whether the start fails where less is free
    host: int  # bytes


class Describer(NamedTuple):
    """The install, where it cannot be probed."""

    read_section: Callable[["Section"], Install]  # of a machine file
    completed: Callable[[Install], Install]  # with what it leaves out from the newest release known


class Planner(NamedTuple):
    begin: Callable[[Request, Machine, Words], Draft[Any]]
    steps: Callable[[Draft[Any]], Sequence[Step]]
    argv: Callable[[Draft[Any]], Words]
    budget: Callable[[Draft[Any]], MemoryUse | None]
    address: Callable[[Arguments], Address | None]  # None where it serves no HTTP
    bare_checks: Callable[[Draft[Any]], Sequence[Step]]  # for a start that has none of our sizes
    read_settings: Sequence[Step] = ()  # from the engine's own config file
    claim: Callable[[Draft[Any]], Reservation | None] | None = None


class Engine(ABC):
    """Every start imports every engine, so the methods import what only a chosen one needs."""

    name: str  # of its program
    title: str  # A message calls the engine by this name.
    section: str  # its key in a machine file
    loaders: Words  # its names in a model file
    settings_key: str  # and the key of its settings there
    usual_command: Words
    format: Format
    informational: str  # a pattern of the flags that print something, and start no server
    # What shows it, where no command names it.
    own_flags: Words = ()
    source_flags: Words = ()  # these supply a model that is no path
    source_variables: Words = ()
    model_variable: str | None = None
    listens_while_loading: bool = False
    crashes_folder: str  # `diagnose` reads the signatures and the landmarks.yaml in this folder.
    # An engine that is slow to stop while it loads lists these parts of its log's lines. After a
    # stop, the watcher kills it if the log has a loading line and no serving line.
    loading_lines: Words = ()
    serving_lines: Words = ()

    @abstractmethod
    def named_by(self, words: Words) -> tuple[Words, Words] | None:
        """Where `words` start this engine's server: its command, and its arguments."""

    def is_outdated(self, command: Words) -> bool:
        """Whether the command that is installed here should take the place of the user's."""
        return "/" not in command[0]  # `python -m` is deprecated; `vllm` is absent from 0.4.1

    def find(self, env: Mapping[str, str]) -> Words | None:
        """Its command, where its program is on PATH."""
        return self.usual_command if programs.find_engine(self.name, env) else None

    def search(self, env: Mapping[str, str]) -> Words | None:
        """Its command, by slower means, where its program is not on PATH."""
        return None

    @abstractmethod
    def probe(self, probes: Probes, program: str) -> Install: ...

    def prepare(self, program: str, env: Mapping[str, str]) -> Iterator[Finding]:
        """Do once what each start would repeat, and say what was done."""
        yield info(
            codes.PREPARE, f"{self.name} answers for itself at each start; nothing to prepare"
        )

    @abstractmethod
    def read_settings(self, section: "Section") -> EngineSettings:
        """From a model file."""

    @abstractmethod
    def start_seconds(self, install: Install) -> int:
        """How long a start may take, apart from reading the weights."""

    @abstractmethod
    def describer(self) -> Describer: ...

    @abstractmethod
    def planner(self) -> Planner: ...

    @abstractmethod
    def fitter(self) -> "Fitter": ...

    @abstractmethod
    def images(self) -> "Images": ...

    @abstractmethod
    def manifest_words(self) -> "ManifestWords": ...
