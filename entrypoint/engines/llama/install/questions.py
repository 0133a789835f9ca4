"""Questions for the installed llama-server that only a suspect start needs. This runs it."""

import glob
import mmap
import os
import re
from collections.abc import Iterable, Mapping, Sequence

from entrypoint.core.certainty import Known, fact, unknown
from entrypoint.engines.llama.arguments.grammar import LlamaDraft
from entrypoint.engines.llama.install.probe import PROBE_SECONDS, without_settings
from entrypoint.machine import programs
from entrypoint.request.arguments import Option
from entrypoint.util.deadline import running

LIBRARY_FOLDERS = (".", "../lib", "../lib/*/llama")  # the image's, conda's and Debian's
_LOADED = re.compile(r"(?m)=> (/.*) \(0x")


def _program(draft: LlamaDraft) -> str:
    return programs.executable(draft.program[0], draft.env, is_engine=True)


def _run(draft: LlamaDraft, words: Sequence[str], extra: Mapping[str, str]) -> str:
    argv = [_program(draft), *draft.program[1:], *words]
    try:
        with running(argv, {**without_settings(draft.env), **extra}, PROBE_SECONDS) as output:
            return output()
    except OSError:
        return ""


def parser_rejects(draft: LlamaDraft, option: Option) -> Known:
    """--version ends the run as soon as the parser reaches it."""
    said = _run(draft, (option.name, *option.values, "--version"), {})
    is_rejected = "error while handling argument" in said
    if is_rejected or re.search(r"(?m)^version: ", said):
        return fact("llama-server's own parser", is_rejected)
    return unknown("llama-server's parser gave no answer")


def listed_tools(draft: LlamaDraft) -> list[str] | None:
    listed = re.search(r"available tools: (\w+(?:,\s+\w+)*)", _run(draft, ("--help",), {}))
    return re.findall(r"\w+", listed[1]) if listed else None


def library_lacks(draft: LlamaDraft, library: str, name: str, always: Sequence[str]) -> bool:
    """Only where the names that every build has are found, which shows that the search works."""
    program = os.path.realpath(_program(draft))
    folder = glob.escape(os.path.dirname(program))
    nearby = (glob.glob(f"{folder}/{at}/{library}.so*") for at in LIBRARY_FOLDERS)
    try:
        if _finds([path for paths in nearby for path in paths[:1]], [name]):
            return False
        # The loader says which it really loads. A static build holds the names itself.
        loaded = _LOADED.findall(_run(draft, ("--version",), {"LD_TRACE_LOADED_OBJECTS": "1"}))
        paths = [path for path in loaded if os.path.basename(path).startswith(f"{library}.")]
        return _finds(paths or [program], always) and not _finds(paths or [program], [name])
    except (OSError, ValueError):
        return False


def _finds(paths: Iterable[str], names: Sequence[str]) -> bool:
    def holds(path: str) -> bool:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return all(content.find(name.encode() + b"\0") >= 0 for name in names)

    return any(map(holds, paths))
