"""A request is everything that the user gave for one start, before the launcher changes it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from entrypoint.core.certainty import fact
from entrypoint.core.finding import Finding
from entrypoint.request.settings import Settings

OWN_FORMAT = fact("the model file is the launcher's own format")
# KServe mounts the model at the first path, and engine images customarily use the second.
DEFAULT_MODEL_FOLDERS = ("/mnt/models", "/models")


@dataclass(frozen=True)
class Invocation:
    """This is a command line, split into the command that names an engine and its arguments."""

    engine: str | None  # This is None if the command line names no engine.
    program: tuple[str, ...]  # This is the engine's command as typed, or empty if there was none.
    words: tuple[str, ...]  # These are the arguments after the command.
    # The engine's command was repeated, or it came joined in a single argument.
    mended: bool = False


class EngineSetting(NamedTuple):
    """This is the value of one engine setting in the model file."""

    value: str | bool | tuple[str, ...]
    where: str  # This is the file and the line, for messages.


@dataclass(frozen=True)
class EngineSettings:
    """This is one engine's section of the model file."""

    entries: Mapping[str, EngineSetting] = field(default_factory=dict)
    model: str | None = None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class ModelFile:
    """This is what the model file says. The defaults stand for a start without such a file."""

    path: str = ""
    name: str | None = None
    model: str | None = None
    usecase: str | None = None
    engine: str | None = None
    num_gpus: float | None = None
    num_cpus: float | None = None
    chat_template_kwargs: str | None = None
    # This maps each engine's name to its settings.
    settings: Mapping[str, Mapping[str, EngineSetting]] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Request:
    invocation: Invocation
    env: Mapping[str, str]
    settings: Settings
    model_file: ModelFile = field(default_factory=ModelFile)
