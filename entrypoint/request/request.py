"""One request to start a server."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from entrypoint.core.certainty import fact
from entrypoint.core.finding import Finding
from entrypoint.request.settings import Settings

OWN_FORMAT = fact("the model file is the launcher's own format")
DEFAULT_MODEL_FOLDERS = ("/mnt/models", "/models")  # KServe's mount, then the images' custom


@dataclass(frozen=True)
class Invocation:
    """A command line, split into the command that names an engine and its arguments."""

    engine: str | None
    program: tuple[str, ...]  # as named; empty where it was not
    words: tuple[str, ...]
    mended: bool = False  # the command was repeated, or came as one item


class EngineSetting(NamedTuple):
    """One engine setting from the model file."""

    value: str | bool | tuple[str, ...]
    where: str


@dataclass(frozen=True)
class EngineSettings:
    """One engine's section of the model file."""

    entries: Mapping[str, EngineSetting] = field(default_factory=dict)
    model: str | None = None
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class ModelFile:
    path: str = ""
    name: str | None = None
    model: str | None = None
    usecase: str | None = None
    engine: str | None = None
    num_gpus: float | None = None
    num_cpus: float | None = None
    chat_template_kwargs: str | None = None
    settings: Mapping[str, Mapping[str, EngineSetting]] = field(default_factory=dict)  # by engine
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Request:
    invocation: Invocation
    env: Mapping[str, str]
    settings: Settings
    model_file: ModelFile = field(default_factory=ModelFile)
