"""Which engine a container starts, and with which arguments."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from entrypoint.documents import DocumentError, parse
from entrypoint.engines.recognition import ENGINES, read_invocation
from entrypoint.request.invocation import Invocation
from entrypoint.request.manifests.container import HIDDEN, Container
from entrypoint.request.model_file import invalid_model_file, parse_model_file
from entrypoint.request.request import ModelFile
from entrypoint.request.splitting import split_words, substitute

LAUNCHER = "llm-entrypoint"
SHELLS = ("sh", "bash", "dash", "ash", "zsh")
WRAPPERS = ("exec", "env", "eval", "nohup", "tini", "dumb-init", "-s", "-g", "--")
BESIDE_AN_ENGINE = re.compile(r"router|exporter|proxy|operator|sidecar|scheduler|bench|webui")
_OPERATOR = re.compile(r"&&?|\|\|?|;|\d?[<>].*")


@dataclass(frozen=True)
class Start:
    container: Container
    engine: str
    invocation: Invocation | None  # None where another program runs
    env: Mapping[str, str]
    model_file: ModelFile
    bypasses: bool
    unseen: tuple[str, ...]  # settings whose values are not in the manifest


def start_of(container: Container) -> Start | None:
    """None where it is no LLM container."""
    words = _program(container) if container.command else (LAUNCHER, *container.args)
    is_launcher = bool(words) and posixpath.basename(words[0]) == LAUNCHER
    invocation = read_invocation(words[1:] if is_launcher else words)
    env = {name: value for name, value in container.env.items() if HIDDEN not in value}
    model_file, unseen = _model_file(container, env)
    engine = invocation.engine or model_file.engine or _implied_engine(container, is_launcher)
    if engine is None or not (invocation.engine or container.command or _takes(invocation)):
        return None
    if unseen:
        del env["PREFLIGHT_CONFIG"]
    seen, hidden = _without_hidden(invocation.words)
    runs_engine = is_launcher or invocation.engine is not None
    return Start(
        container,
        engine,
        replace(invocation, engine=engine, words=seen) if runs_engine else None,
        env,
        model_file,
        # Our images put links of these names first on PATH.
        bypasses=not is_launcher and not set(words[:1]) & set(ENGINES),
        unseen=(*unseen, *hidden, *filter(None, [container.lacks])),
    )


def _takes(invocation: Invocation) -> bool:
    """Arguments such as `sleep infinity` run another program."""
    return not invocation.words or invocation.words[0] not in (*SHELLS, "sleep", "tail", "ray")


def _implied_engine(container: Container, is_launcher: bool) -> str | None:
    image = (container.image or "").lower()
    if BESIDE_AN_ENGINE.search(image.rpartition("/")[2]):
        return None
    settings = " ".join((*container.args, *container.env)) if is_launcher else ""
    in_names = {name: engine.image_sign for name, engine in ENGINES.items()}
    in_settings = {name: engine.settings_sign for name, engine in ENGINES.items()}
    evidence = (
        (in_names, image),
        (in_names, (container.format or "").lower()),
        (in_settings, settings),
    )
    shown = (name for signs, text in evidence for name in signs if re.search(signs[name], text))
    is_ours = LAUNCHER in " ".join((image, *container.command))
    is_ours = is_ours or re.search(r"\bPREFLIGHT_", settings) is not None
    return next(shown, next(iter(ENGINES)) if is_ours else None)


def _program(container: Container) -> tuple[str, ...]:
    words = _unwrapped((*container.command, *container.args))
    is_script = len(words) > 2 and re.fullmatch(r"-\w*c", words[1])
    if not is_script or posixpath.basename(words[0]) not in SHELLS:
        return words
    script = substitute(words[2], container.env, HIDDEN).replace("\\\n", " ")
    script = re.sub(r"\$\([^)]*\)", HIDDEN, script)
    for line in script.splitlines():
        for command in _commands(split_words(line.replace("; ", " ; ")), words[4:]):
            if command and (read_invocation(command).engine or command[0].endswith(LAUNCHER)):
                return command
    return words


def _commands(words: Sequence[str], parameters: Sequence[str]) -> list[tuple[str, ...]]:
    commands: list[list[str]] = [[]]
    for word in words:
        if word.startswith("#"):
            break
        if _OPERATOR.fullmatch(word):
            commands.append([])
        else:
            commands[-1] += parameters if word == "$@" else [word]
    return [_unwrapped(command) for command in commands]


def _unwrapped(words: Sequence[str]) -> tuple[str, ...]:
    for index, word in enumerate(words):
        if posixpath.basename(word) not in WRAPPERS and not re.match(r"\w+=", word):
            return tuple(words[index:])
    return ()


def _without_hidden(words: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
    """The words that can be judged, and the flags whose values cannot."""
    seen: list[str] = []
    hidden = []
    for word in words:
        if HIDDEN not in word:
            seen.append(word)
        elif word.startswith("-"):
            hidden.append(word.partition(HIDDEN)[0].rstrip("= "))
        else:
            follows_flag = seen and seen[-1].startswith("-") and "=" not in seen[-1]
            hidden.append(seen.pop() if follows_flag else "an argument")
    return tuple(seen), hidden


def _model_file(container: Container, env: Mapping[str, str]) -> tuple[ModelFile, list[str]]:
    path = env.get("PREFLIGHT_CONFIG", "")
    if path not in container.files:
        return ModelFile(), [f"the model file {path}"] if path else []
    try:
        document = next(iter(parse(container.files[path], path)), None)
        return parse_model_file(document, path, ENGINES.values()), []
    except DocumentError as problem:
        return invalid_model_file(path, problem), []
