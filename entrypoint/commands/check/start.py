"""Which engine a container starts, and with which arguments."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from entrypoint.commands.check.engine_command import (
    LAUNCHER,
    CommandSearch,
    Found,
    is_launcher,
    runs_a_program,
)
from entrypoint.commands.check.images import (
    doubt_of_image,
    engine_by_flags,
    engine_by_name,
    implied_engine,
    server_arguments,
    variant_of,
)
from entrypoint.commands.check.manifests.container import HIDDEN, Container
from entrypoint.commands.check.manifests.known_engines import WORDS, any_of
from entrypoint.commands.check.manifests.shell import Command
from entrypoint.engines.recognition import ENGINES, LINKED, read_invocation
from entrypoint.machine.gpu.visibility import CUDA_VISIBLE
from entrypoint.request.model_file import invalid_model_file, parse_model_file
from entrypoint.request.request import Invocation, ModelFile
from entrypoint.util.documents import DocumentError, parse

INSTALLS_FIRST = "the script installs packages first"
# A rule may read the variables whose names start with these.
_OF_THE_ENGINE = any_of(
    "PREFLIGHT_|CUDA_VISIBLE", *(words.variable_pattern for words in WORDS.values())
)
_NEVER_JUDGED = re.compile(r"_(KEY|TOKEN|IP|HOST|PORT|LEVEL|ALIAS)$")


@dataclass(frozen=True)
class Start:
    container: Container
    engine: str
    invocation: Invocation | None  # None where another program runs; its words may hold HIDDEN
    env: Mapping[str, str] = field(default_factory=dict)  # those that are known
    model_file: ModelFile = field(default_factory=ModelFile)
    bypasses: bool = False
    in_script: bool = False
    starts_ray: bool = False
    variant: str | None = None  # why its flags and models may be other than its release's
    hidden_settings: tuple[str, ...] = ()  # variables and files of the engine's that are not here
    guess: str | None = None  # why the engine may not start as we read it
    launcher_went_to: Container | None = None  # another of its pod, which is no engine's


def start_of(container: Container) -> Start | None:
    """None where it is no LLM container."""
    search = CommandSearch(container)
    commands = search.commands()
    is_implied = not (commands or container.command or runs_a_program(container.words))
    if is_implied and (given := server_arguments(container)) is not None:
        commands = [Found(Command((LAUNCHER, *given), container.env, container.env, ()))]
    readable = [found for found in commands if found.engine is None]
    if not readable:
        engine = commands[0].engine if commands else implied_engine(container, False)
        return Start(container, engine, None) if engine else _only_named(container)
    found, words = readable[0], readable[0].command.words
    invocation = read_invocation(words[1:] if is_launcher(words) else words)
    env, hidden = _known_variables(found.command.env)
    model_file = _model_file(container, env.get("PREFLIGHT_CONFIG", ""))
    if model_file is None:
        model_file = ModelFile()
        hidden.append(f"the model file {env.pop('PREFLIGHT_CONFIG')}")
    named = None if is_implied and words[1:2] == ("serve",) else invocation.engine
    engine = named or model_file.engine or implied_engine(container, is_launcher(words))
    if engine is None:
        return _only_named(container) if is_implied else None
    guess = doubt_of_image(container, engine) if is_implied else _doubt_of_script(commands)
    # Our images put links of the engines' names first on PATH.
    is_linked = is_launcher(words) or words[0].partition(" ")[0] in LINKED
    return Start(
        container,
        engine,
        replace(invocation, engine=engine),
        env,
        model_file,
        bypasses=not is_linked and bool(container.command or found.in_script),
        in_script=found.in_script,
        hidden_settings=tuple(hidden),
        guess=guess,
        variant=INSTALLS_FIRST if search.has_seen_install else variant_of(container),
        starts_ray=search.has_seen_ray,
    )


def _only_named(container: Container) -> Start | None:
    engine = engine_by_name(container) or engine_by_flags(container)
    return Start(container, engine, None) if engine else None


def _doubt_of_script(commands: Sequence[Found]) -> str | None:
    if commands[0].wrapper:
        return f"{commands[0].wrapper} runs first, and is not in the input"
    if len({found.command.words for found in commands}) > 1:
        return "the script has several starts, and only the first is checked"
    return None


def _known_variables(given: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """With the names of those that matter and are unknown."""
    env = {name: value for name, value in given.items() if HIDDEN not in value}
    if env.get(CUDA_VISIBLE, "").startswith(("GPU-", "MIG-")):  # only the node can tell which it is
        del env[CUDA_VISIBLE]
    unknown = (name for name in given if name not in env and _OF_THE_ENGINE.match(name))
    return env, [name for name in unknown if not _NEVER_JUDGED.search(name)]


def _model_file(container: Container, path: str) -> ModelFile | None:
    """None where it is named, and is not in the input."""
    if path not in container.files:
        return None if path else ModelFile()
    try:
        document = next(iter(parse(container.files[path], path)), None)
        return parse_model_file(document, path, ENGINES.values())
    except DocumentError as problem:
        return invalid_model_file(path, problem)
