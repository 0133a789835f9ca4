"""Read llama.cpp's own config.ini, whose settings rank below its variables and its flags."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

from entrypoint.core import codes
from entrypoint.core.finding import Finding, info, warning
from entrypoint.engines.llama.arguments.grammar import (
    ON_WORDS,
    LlamaDraft,
    LlamaGrammar,
    grammar_of,
)
from entrypoint.engines.llama.install.features import build_of
from entrypoint.model.facts import Gguf
from entrypoint.planning.draft import ReadResult
from entrypoint.request.arguments import Option
from entrypoint.util import pipes
from entrypoint.util.units import MIB

SYSTEM_FILE = "/etc/llama.cpp/config.ini"
MAX_BYTES = MIB
# These sections apply in this order. The others are presets for a router.
SECTIONS = ("*", "default")

_HEADER = re.compile(r"\[[ \t]*([^\]]+)\]")
_SETTING = re.compile(r"([a-zA-Z_][\w.-]*)[ \t]*=(.*)", re.A | re.S)


def read_config(draft: LlamaDraft) -> Iterator[Finding | ReadResult[Gguf]]:
    draft.files.require_readable()
    if not build_of(draft).reads_config:
        return
    options: list[Option] = []
    for path in filter(os.path.exists, _paths(draft.env)):
        try:
            found = list(_options(grammar_of(draft), _text(path), path))
        except (OSError, ValueError, pipes.NotAFile) as problem:
            message = f"llama-server reads {path}, and may not start with it: {problem}"
            yield warning(codes.ARGS_CONFIG_FILE, message, "correct the file, or remove it")
            continue
        options += found
        if found:
            names = ", ".join(dict.fromkeys(option.name for option in found))
            yield info(codes.CONFIG_ENGINE, f"llama-server takes {names} from {path}")
    in_variables = {option.name for option in draft.args.background}
    yield ReadResult(options=tuple(option for option in options if option.name not in in_variables))


def _paths(env: Mapping[str, str]) -> list[str]:
    home = f"{env['HOME']}/.config" if env.get("HOME") else os.path.expanduser("~/.config")
    return [SYSTEM_FILE, os.path.join(env.get("XDG_CONFIG_HOME") or home, "llama.cpp/config.ini")]


def _text(path: str) -> str:
    pipes.require_file(path)
    content = pipes.read_bytes(path, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is larger than the {MAX_BYTES // MIB} MiB that the launcher reads")
    return os.fsdecode(content)


def _sections(text: str) -> dict[str, dict[str, tuple[str, int]]]:
    """Return each section's keys, each with its value and its line number.

    As in llama-server, a repeated header empties its section.
    """
    sections: dict[str, dict[str, tuple[str, int]]] = {"default": {}}
    current = sections["default"]
    for number, whole in enumerate(re.split(r"\r\n|\n|\r", text), 1):
        line = re.split("[;#]", whole, maxsplit=1)[0].rstrip(" \t")
        if header := _HEADER.fullmatch(line):
            current = sections[header[1]] = {}
        elif setting := _SETTING.fullmatch(line):
            current[setting[1]] = (setting[2].lstrip(" \t"), number)
        elif line:
            raise ValueError(f"line {number} is neither `key = value` nor `[section]`")
    return sections


def _options(grammar: LlamaGrammar, text: str, path: str) -> Iterator[Option]:
    """Yield the options that the file sets.

    A key is a flag without its dashes, or the flag's variable. llama-server ignores other keys.
    """
    flags = {synopsis.variable: synopsis.flag for synopsis in grammar.synopses.values()}
    flags |= {spelling.lstrip("-"): flag for spelling, flag in grammar.flags.items()}
    sections = _sections(text)
    for section in SECTIONS:
        for key, (value, line) in sorted(sections.get(section, {}).items()):
            if (flag := flags.get(key)) is None:
                continue
            if flag.arity == 0 and grammar.has_twin(flag) and value not in ON_WORDS:
                flag = replace(flag, negated=not flag.negated)
            values = () if flag.arity == 0 else (value,)
            yield Option(flag.name, values, flag, origin=f"{path}:{line}")
